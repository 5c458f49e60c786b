"""A round, indexed for the oracles, and the limits of the promise as the world's own times show them."""

from collections import Counter, defaultdict
from typing import NamedTuple

RESTARTS = ("kill", "freeze", "terminate", "ledger_outage")
"""The disruptions that can end an instance's time as the active one."""
_ORDERING = 0.1
"""Seconds that the order for an outage may take to reach a real simulator."""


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
        self.stops_on = defaultdict(list)
        for intent in round_.intents:
            for target in intent.targets if intent.is_stop else ():
                self.stops_on[target].append(intent)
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
        return [
            each for each in self.round.intents if (each.caller, each.body) == (intent.caller, intent.body)
        ]

    def shares_key(self, intent):
        return any(each.key == intent.key and each is not intent for each in self.round.intents)

    def is_late(self, arrival):
        """Whether the platform acted more than `settle` after the connection had ended."""
        return arrival.took_effect and arrival.acted_at > self.ended_at(arrival) + self.timing.settle

    def ended_at(self, arrival):
        """When its connection ended: dropped at once, broken by an outage, or given up by the gateway."""
        if arrival.ended_at is not None:
            return arrival.ended_at
        claim = self.claim.get(arrival.request_id)
        listened = claim.row.created_at + self.timing.reply_timeout if claim else arrival.time
        outages = [span.since + _ORDERING for span in self.round.spans if span.kind == "outage"]
        dropped = [arrival.time] if arrival.fault == "act_late" else []
        return min([listened, *dropped, *(began for began in outages if began >= arrival.time)])

    def clock_jumped(self, since, until):
        """Whether an instance took over in this time, on a site where a clock had been set wrong.

        One that is ahead cuts `repeat_window` and `watch_for` short. A running instance follows a step slowly.
        """
        return bool(self.during(0, until, "clock_step") and self.during(since, until, *RESTARTS))

    def during(self, since, until, *kinds):
        return [s for s in self.round.spans if s.kind in kinds and s.since <= until and s.until >= since]
