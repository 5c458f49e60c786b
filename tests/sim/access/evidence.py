"""When each lockout and drive surely held, and when it may have, by the times of the calls alone."""

import math
from collections import defaultdict

from tests.proof.ages import PATIENCE
from tests.proof.evidence import RESTARTS, Evidence
from tests.proof.own_stops import DRIVE, LOCKOUT, is_own
from tests.sim.access.record import PLATFORM

# Written out again, not imported: the judge must not share a misreading with the gateway.
STEP_LIFE, STEP_DELAY, SILENCE = 1, 0.05, 30
_MOVERS = {"move", "go_to", "charge", "mode", "lie_down", "stand_up", "unlisted", "issue", "resume"}
_ROBOT_STOPS, _RUN_STOPS = {"cancel_motion", "cancel_charge"}, {"pause", "stop", "cancel"}
_LONGEST_PAUSE = 15
"""Between two tries of an owed stop."""


def received(calls):
    return [each.this.received_at for each in calls if each.this.received_at]


def given(calls, status):
    return [each.this.closed_at for each in calls if each.got(status)]


def would_move(intent):
    return intent.action in _MOVERS


class AccessEvidence(Evidence):
    def __init__(self, round_):
        super().__init__(round_)
        self.access = round_.access
        self.holds, self.rides = self.access.holds, self.access.rides
        self.sent = [a for a in round_.arrivals if self.intent(a.request_id).caller != PLATFORM]
        """What gateways have sent, in the order in which it left."""
        self.sent.sort(key=lambda arrival: arrival.left_at)
        self.of_drive = defaultdict(list)
        for intent in round_.intents:
            self.of_drive[intent.drive].append(intent)
        self.of_drive.pop(None, None)

    def robots(self, intent):
        codes = intent.body["pointCodes"].split(",")[:1] if intent.action == "create" else intent.targets
        return {robot for code in codes for robot in self.access.robots[code]}

    def surely_locked(self, hold):
        """From the first 201 until a gateway took up a release."""
        return min(given(hold.begins, 201), default=math.inf), min(
            received(hold.rightful_ends), default=math.inf
        )

    def maybe_locked(self, hold):
        """From the first request until the last 204, or until the last request can have had no more effect."""
        asked = received(hold.begins)
        unanswered = received(each for each in hold.begins if not each.got(201))
        released = max(given(hold.ends, 204), default=math.inf)
        return min(asked, default=math.inf), max([released, *(at + self.timing.wait for at in unanswered)])

    def began(self, ride):
        """When the call that gave it its id was taken up, and answered."""
        return ride.begins[-1].this.received_at, ride.begins[-1].this.closed_at

    def causes(self, ride):
        """Each `(ending, from when it may have ended the drive, from when it must have)`, restarts aside."""
        asked_at, began_at = self.began(ride)
        for each in ride.rightful_ends:
            yield (
                "ended",
                each.this.received_at or math.inf,
                each.this.closed_at if each.got(204) else math.inf,
            )
        for hold in (hold for hold in self.holds if hold.covers([ride.robot])):
            for each in (each for each in hold.begins if (each.this.received_at or 0) > asked_at - 2):
                is_sure = each.got(201) and each.this.received_at > began_at
                yield "lockout", each.this.received_at, each.this.closed_at if is_sure else math.inf
        for other in (e for e in self.rides if (e.owner, e.robot) == (ride.owner, ride.robot)):
            for each in (each for each in other.begins if each is not ride.begins[-1]):
                if each.this.received_at and self._may_last_until(each.this, asked_at, STEP_LIFE):
                    is_sure = each.got(201) and each.this.received_at > began_at
                    yield "replaced", each.this.received_at, each.this.closed_at if is_sure else math.inf
        yield from self._stops_of_others(ride, asked_at, began_at)
        yield "silence", self._silent_from(ride, asked_at, -1), self._silent_from(ride, began_at, 1)

    def _may_last_until(self, this, moment, seconds):
        since = this.received_at
        return since + seconds > moment or any(
            e.until + seconds > moment for e in self.during(since, since + seconds, "freeze")
        )

    def _stops_of_others(self, ride, asked_at, began_at):
        for stop in self.round.intents:
            if stop.action not in _ROBOT_STOPS | _RUN_STOPS or stop.ordered_with:
                continue
            for this in stop.tries if ride.robot in self.robots(stop) else ():
                if stop.caller in (ride.owner, DRIVE) and not this.by_operator:
                    continue
                if this.received_at and self._may_last_until(this, asked_at, PATIENCE + this.by_operator):
                    is_sure = this.received_at > began_at and stop.caller not in (LOCKOUT, ride.owner)
                    yield "stop", this.received_at, self._known_at(ride, stop, this) if is_sure else math.inf

    def _known_at(self, ride, stop, this):
        """When the drive's own instance must know of a stop. A run's robot takes a read to tell."""
        arrival = self.arrival.get(this.request_id)
        if not arrival or arrival.sender != ride.begins[-1].this.instance:
            return (
                self.calm(arrival.left_at, 2, pause=0)
                if arrival and not self.clocks_differ(arrival.left_at)
                else math.inf
            )
        if stop.action in _ROBOT_STOPS:
            return arrival.dialled_at
        due = arrival.dialled_at + 2
        return math.inf if self.may_be_unread(stop, arrival.dialled_at, due) else due

    def _silent_from(self, ride, since, sign):
        """A clock that follows a step runs a little fast or slow, and a standby hears for nobody."""
        silence = SILENCE * (1 + sign * (0.03 if self.clocks_differ(since + 10 * SILENCE) else 0.001))
        tries = (this for intent in self.of_drive[ride.id] for this in intent.tries if not this.by_operator)
        heard = (this.received_at for this in tries if this.instance == ride.begins[-1].this.instance)
        for at in sorted(filter(None, heard)):
            since = at if since < at < since + silence else since
        return since + silence

    def restarted_at(self, ride):
        """From when on its instance may have lost the ledger."""
        asked_at, _ = self.began(ride)
        terms = (term.until for term in self.round.terms if term.since < asked_at < term.until)
        spans = self.during(asked_at, math.inf, "kill", "terminate", "ledger_outage")
        return min([*terms, *(span.since for span in spans)], default=math.inf)

    def surely_driven(self, ride):
        return self.began(ride)[1], min(self.restarted_at(ride), *(may for _, may, _ in self.causes(ride)))

    def maybe_driven(self, ride):
        """The times in which it may have held, also under an id that its driver never heard."""
        for each in (each for each in ride.begins if each.this.received_at and not each.got(409)):
            if ride.id and each is ride.begins[-1]:
                yield each.this.received_at, min(must for *_, must in self.causes(ride))
            else:
                since = each.this.received_at
                frozen = self.during(since, since + STEP_LIFE, "freeze")
                yield since, max([since, *(span.until for span in frozen)]) + STEP_LIFE + 1.03 * SILENCE

    def clocks_differ(self, until):
        return bool(self.during(0, until, "clock_step"))

    def hindrances(self):
        """Each time in which a read may have failed or lagged, or no instance was at work."""
        yield from (span[1:] for span in self.round.spans if span.kind != "clock_step")
        for arrival in self.round.arrivals:
            if arrival.fault == "lagging_reads":
                yield arrival.time, arrival.time + self.timing.settle

    def calm(self, since, seconds, *, pause=_LONGEST_PAUSE, stops_on=()):
        """The end of the first so many seconds in which nothing hindered a look, or a stop for those targets."""
        stops = (a for code in stops_on for a in self.arrivals_on[code] if self.intent(a.request_id).is_stop)
        lost = [(stop.time, stop.ended_at) for stop in stops if stop.fault]
        due = since + seconds
        for start, end in sorted([*self.hindrances(), *lost]):
            if start < due and end + pause > since:
                due = max(due, end + pause + seconds)
        return due

    def may_be_unread(self, intent, since, until):
        """Whether the platform may not have told which robot a camera, template or run belongs to."""
        if intent.targets[0].startswith("DOG"):
            return False
        if any(start < until and end + 1 > since for start, end in self.hindrances()):
            return True
        options, of_run = self.round.options, intent.operation in ("taskCtrl", "batchCancelTask")
        gone = any(code in self.access.gone for code in intent.targets)
        return gone or (of_run and options.get("hidden_runs"))

    def restarts(self, since, until):
        return self.during(since, until, *RESTARTS)

    def stops_of_lockouts(self):
        return [a for a in self.sent if is_own(a.request_id) and self.intent(a.request_id).caller == LOCKOUT]
