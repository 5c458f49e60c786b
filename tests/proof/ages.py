"""How old a command is: at most, by its caller's own tries, and at least, by what a gateway could know."""

PATIENCE = 0.25 + 0.01
"""Seconds that the gateway may keep a stop, as the docs state them, and a moment for its own work."""
_AGE_ROUNDING = 0.001
"""`First-Try-Age` is sent in whole milliseconds."""


def first_asked(evidence, intent):
    """When its caller first asked. Without a key, a twin that it had not heard of may pass for the same."""
    since = intent.tries[0].sent_at
    if intent.key and not intent.repeat_of:
        return since
    for twin in reversed(evidence.twins_of(intent)):
        if twin.tries and twin.tries[0].sent_at < since and _may_be_open(evidence, twin, since):
            since = twin.tries[0].sent_at
    return since


def _may_be_open(evidence, twin, at):
    heard = any(this.is_definite and this.ended_at < at for this in twin.tries)
    has_ghost = any(not this.direct or this.by_operator for this in twin.tries)
    return has_ghost or not heard or bool(evidence.during(twin.tries[0].sent_at, at, "kill", "ledger_outage"))


def heard_at(this):
    """The first try that one call tells a gateway of: itself, or the one that its `First-Try-Age` names."""
    return this.received_at - float(this.headers.get("First-Try-Age", 0))


def first_known(evidence, arrival):
    """The earliest try that its sender must have known of: from that try itself, or from the ledger."""
    intent, sent = evidence.intent(arrival.request_id), evidence.tries[arrival.request_id]
    known = (
        this
        for this in (intent.tries if intent.key else [sent])
        if this.received_at and this.received_at <= sent.received_at
        if this.instance == arrival.sender or evidence.was_recorded(this.request_id, arrival.left_at)
    )
    return min(map(heard_at, known)) + _AGE_ROUNDING


def last_heard(evidence, intent, until):
    """The latest moment before `until` at which a gateway may have taken up one of its tries; 0 if none."""
    ghost = 1 + evidence.timing.wait * 4  # A real request may be read long after its caller has given up.
    sees_gateways = bool(evidence.round.terms)
    times = (this.received_at if sees_gateways else this.sent_at for this in intent.tries)
    slack = PATIENCE * intent.is_stop if sees_gateways else ghost  # A stop is as new as its leaving.
    return max((at + slack for at in times if at and at <= until), default=0)


def on_clocks_apart(evidence, until, *intents):
    """Whether their tries were timed by several processes, on a site where a clock had been set wrong."""
    takers = {this.instance for intent in intents for this in intent.tries if this.instance}
    apart = len(takers) > 1 and bool(evidence.during(0, until, "clock_step"))
    return evidence.excuses(apart, "two calls were timed by clocks that had been set apart")
