"""A round, indexed for the oracles, and the limits of the promise as the world's own times show them."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

RESTARTS = ("kill", "freeze", "terminate", "ledger_outage")
"""The disruptions that can end an instance's time as the active one."""
_SILENCES = ("outage", "platform_freeze", "credential")
"""The times in which the platform answers no read."""
_ANSWERING = (None, "hold", "slow_reply", "freeze", "refuse", "fail_after")
"""The faults that leave a command its envelope."""


class Violation(NamedTuple):
    check: str
    text: str
    intent: object = None


class Evidence:
    def __init__(self, round_):
        self.round, self.timing = round_, round_.timing
        self.tries = {each.request_id: each for intent in round_.intents for each in intent.tries}
        self._intents = {each.request_id: intent for intent in round_.intents for each in intent.tries}
        self.arrival = {arrival.request_id: arrival for arrival in round_.arrivals}
        self.claim = {claim.row.request_id: claim for claim in round_.claims.values()}
        self.arrivals_of, self.arrivals_on = defaultdict(list), defaultdict(list)
        for arrival in round_.arrivals:
            self.arrivals_of[intent := self.intent(arrival.request_id)].append(arrival)
            for target in intent.targets:
                self.arrivals_on[target].append(arrival)
        self.intents_on, self.stops_on = defaultdict(list), defaultdict(list)
        for intent in round_.intents:
            for target in intent.targets:
                self.intents_on[target].append(intent)
                if intent.is_stop:
                    self.stops_on[target].append(intent)
        self._silences = sorted(span[1:] for span in round_.spans if span.kind in _SILENCES)
        self.hidden = set()
        """The arrivals whose failure envelope has been counted apart."""
        self.late = {arrival.made: arrival for arrival in round_.arrivals if self.is_late(arrival)}
        self.late.pop(None, None)
        self.stray_codes = self._stray_codes()
        self.seen = Counter()
        """How often each check had something to judge, and how often a stated limit applied."""

    def _stray_codes(self):
        """What was made late, and what is left without its entry because that entry took such a code."""
        codes = set(self.late)
        taken = [
            (self.claim[a.request_id].row.result, a.made)
            for a in self.round.arrivals
            if a.made and a.request_id in self.claim
        ]
        while displaced := {own for result, own in taken if result in codes} - codes:
            codes |= displaced
        return codes

    def intent(self, request_id):
        return self._intents[request_id]

    def twins_of(self, intent):
        """The intents of the same caller with the same body, this one among them."""
        near = self.intents_on[intent.targets[0]]
        return [each for each in near if (each.caller, each.body) == (intent.caller, intent.body)]

    def shares_key(self, intent):
        return any(each.key == intent.key and each is not intent for each in self.round.intents)

    def arrival_behind(self, this):
        """The arrival that the answer to a try speaks of: its own, or that of the entry which it names."""
        claim = self.round.claims.get(this.entry_id)
        return self.arrival.get(claim.row.request_id if claim else this.request_id)

    def was_recorded(self, request_id, before):
        claim = self.claim.get(request_id)
        return claim is not None and claim.committed_at < before

    def was_answered(self, arrival, before=math.inf):
        """Whether its envelope reached a sender that was still listening."""
        if arrival.fault not in _ANSWERING or not (arrival.acted or arrival.fault == "refuse"):
            return False
        ended_at = arrival.ended_at or arrival.time
        in_time = ended_at < min(before, arrival.left_at + self.timing.reply_timeout)
        return in_time and not self.during(arrival.left_at, ended_at + 1, "outage", *RESTARTS)

    def is_late(self, arrival):
        """Whether the platform acted later than quiet."""
        return arrival.took_effect and arrival.acted_at > self.quiet_at(arrival)

    def quiet_at(self, arrival):
        """When the platform has answered for `settle`, since its sender would have stopped listening.

        Only queries show a silence, and they are some seconds apart, so each counts for that much less.
        """
        timing, claim = self.timing, self.claim.get(arrival.request_id)
        sent_at = claim.row.created_at if claim and not arrival.sender else arrival.left_at
        counted = sent_at + timing.reply_timeout
        quiet_at = counted + timing.settle
        for since, until in self._silences:
            if since < quiet_at and until > counted:
                quiet_at += max(0, until - max(since, counted) - timing.settle / 4)
                counted = until
        return quiet_at

    def excuses(self, applies, limit):
        """Count a stated limit apart if it applies, and return whether it does."""
        if applies:
            self.seen[f"limit: {limit}"] += 1
        return bool(applies)

    def clock_jumped(self, since, until):
        """Whether an instance took over in this time, on a site where a clock had been set wrong.

        One that is ahead cuts `repeat_window` and `watch_for` short. A running instance follows a step slowly.
        """
        return bool(self.during(0, until, "clock_step") and self.during(since, until, *RESTARTS))

    def during(self, since, until, *kinds):
        """The disruptions of these kinds, or of any, that touch this time."""
        spans = (span for span in self.round.spans if span.since <= until and span.until >= since)
        return [span for span in spans if span.kind in kinds or not kinds]
