"""The pure rules under callers, stops, verdicts, late replies and restarts in any order, judged by a model world."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from policies.delivery import Delivery, on_overdue
from policies.entry import Alert
from policies.repeats import Intent
from policies.states import IN_DOUBT, State
from policies.verdicts import VerdictRefused, on_verdict
from tests.proof.model_gateway import TIMING, ModelGateway
from tests.proof.model_world import COMMANDS, SETTLE, STOP_OF, World

EXAMPLES = os.getenv("TEST_MODEL_EXAMPLES")
FATES = st.sampled_from(["on its way", "acts", "acts unseen", "lost"])
ENDINGS = st.sampled_from(["breaks", "open", "reply", "no connection"])
picks = st.integers(0, 3)


@dataclass(eq=False)
class Wish:
    """What one caller wants done once."""

    intent: Intent
    first_try_at: float
    done: bool = False


def pick(things, index):
    """Counted from the newest, so that small numbers keep working on one thing."""
    things = list(things)
    return things[-1 - index % len(things)]


class Rules(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.gateway = ModelGateway(self.world)
        self.wishes = []

    @initialize(menu=st.sampled_from(["issue", "issue disable", "enable disable", "move cancel_motion", ""]))
    def choose_commands(self, menu):
        """Most runs keep to a few commands, which then meet more often."""
        self.menu = menu.split() or list(COMMANDS)

    @rule(which=st.integers(0, 4), keyed=st.booleans(), hears=st.booleans(), fate=FATES, ending=ENDINGS)
    def new_command(self, which, keyed, **circumstances):
        key = f"key-{len(self.wishes)}" if keyed else None
        intent = Intent(command=COMMANDS[pick(self.menu, which)], caller="keyed" if key else "sdk", key=key)
        self.wishes.append(Wish(intent, self.world.tick()))
        self.retry(0, **circumstances)

    @precondition(lambda self: self.wishes)
    @rule(which=picks, hears=st.booleans(), fate=FATES, ending=ENDINGS)
    def retry(self, which, hears, fate, ending):
        wish, sent = pick(self.wishes, which), len(self.world.requests)
        if wish.done and not wish.intent.key:
            return
        entry = self.gateway.submit(wish.intent, wish)
        if len(self.world.requests) > sent and ending == "no connection":
            self.world.requests[entry.id].lost = True
            self.gateway.deliver(entry.id, Delivery(self.world.tick(), "PLATFORM_UNREACHABLE"))
        elif len(self.world.requests) > sent:
            self._befall(self.world.requests[entry.id], fate, ending)
        if entry and hears:
            wish.done = self.gateway.answer(self.gateway.entries[entry.id])

    @precondition(lambda self: self._under_way())
    @rule(which=picks, fate=FATES, ending=ENDINGS)
    def platform_gets_round_to_it(self, which, fate, ending):
        self._befall(pick(self._under_way(), which), fate, ending)

    def _under_way(self):
        requests = self.world.requests.values()
        return [each for each in requests if each.is_on_its_way or each.entry_id in self.gateway.listening]

    def _befall(self, request, fate, ending):
        if request.is_on_its_way and fate.startswith("acts"):
            self.world.act(request, shown=fate == "acts")
        request.lost |= request.is_on_its_way and fate == "lost"
        if request.entry_id not in self.gateway.listening:
            return
        if ending == "reply" and request.acted_at:
            envelope = {"success": True, "code": 200, "msg": "OK", "data": request.made}
            self.gateway.deliver(request.entry_id, Delivery(self.world.tick(), None, 200, envelope))
        elif ending == "breaks":
            self.gateway.deliver(request.entry_id, Delivery(self.world.tick(), "CONNECTION_LOST"))
        elif ending == "reply":
            self.gateway.change(request.entry_id, on_overdue(self.gateway.entries[request.entry_id]))

    @rule(seconds=st.sampled_from([0, 0.4 * SETTLE, SETTLE + 1]), looks=st.sampled_from([2, 1, 0]))
    def time_passes(self, seconds, looks):
        for request in list(self.gateway.listening.values()):
            if self.world.now + seconds > (timeout := request.sent_at + TIMING.reply_timeout):
                self.gateway.deliver(request.entry_id, Delivery(timeout, "REPLY_TIMEOUT"))
        self.world.pass_time(seconds)
        for entry in list(self.gateway.entries.values()) * looks:
            if entry.state in IN_DOUBT | {State.NOT_APPLIED}:
                self.gateway.look(entry.id)

    @precondition(lambda self: self.world.requests)
    @rule(which=picks)
    def operator_says_what_is_true_so_far(self, which):
        request = pick(self.world.requests.values(), which)
        verdict = State.APPLIED if request.acted_at else State.NOT_APPLIED
        entry, now = self.gateway.entries[request.entry_id], self.world.tick()
        with contextlib.suppress(VerdictRefused):
            change = on_verdict(
                entry, verdict, operator="", note="", result=request.made, now=now, timing=TIMING
            )
            self.gateway.change(entry.id, change)

    @precondition(lambda self: self.gateway.listening)
    @rule()
    def restart(self):
        self.gateway.restart()

    @invariant()
    def a_wish_acts_at_most_once(self):
        """Without a key, only issues are guarded."""
        wishes = (each.wish for each in self.world.requests.values() if each.acted_at)
        guarded = (
            w for w in wishes if not w.intent.command.is_stop and (w.intent.key or w.intent.command.makes)
        )
        assert set(Counter(guarded).values()) <= {1}

    @invariant()
    def no_verdict_is_wrong(self):
        for entry_id, request in self.world.requests.items():
            for at, _, entry in self.gateway.steps[entry_id]:
                acted = request.acted_at is not None and request.acted_at < at
                if entry.state is State.NOT_APPLIED:
                    assert request.lost, f"{entry_id} was cleared, yet it has acted or still can"
                elif entry.state is State.APPLIED and request.action in ("enable", "disable"):
                    assert acted or (request.action == "enable") in self.world.was_enabled(
                        request.sent_at, at
                    )
                elif entry.state in (State.APPLIED, State.SUCCEEDED):
                    assert acted and entry.result == request.made

    @invariant()
    def no_stop_is_undone(self):
        requests = list(self.world.requests.values())
        for request in requests:
            for stop in (each for each in requests if each.action == STOP_OF.get(request.action)):
                assert not request.wish.first_try_at < stop.sent_at < request.sent_at, (
                    "a retry followed a stop"
                )
                landed_after = request.sent_at < stop.sent_at and (request.acted_at or 0) > (
                    stop.acted_at or 0
                )
                if landed_after and self.gateway.entries[stop.entry_id].acknowledged:
                    alerts = [change.alert for _, change, _ in self.gateway.steps[request.entry_id]]
                    assert Alert.MAY_FOLLOW_STOP in alerts, "it landed after a stop, and nobody was told"

    def teardown(self):
        """Once faults end, every entry settles or reaches a person."""
        self.time_passes(TIMING.reply_timeout + 1, looks=0)
        self.time_passes(TIMING.review_after, looks=2)
        assert not {entry.state for entry in self.gateway.entries.values()} & {State.SENDING, State.UNKNOWN}


TestRules = Rules.TestCase
TestRules.settings = settings(
    max_examples=int(EXAMPLES or 300),
    stateful_step_count=25,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
