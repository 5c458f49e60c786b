"""The least that joins the rules in `policies` into a gateway: no I/O, one step at a time."""

from collections import defaultdict

from policies import repeats
from policies.delivery import on_delivery, on_takeover
from policies.entry import Entry
from policies.looks import NEGATIVE, Look, weigh
from policies.problems import problem_of
from policies.repeats import Situation, Verb
from policies.states import TOOK_EFFECT, UNRESOLVED, State
from policies.stops import on_stop
from policies.timing import Timing
from tests.proof.model_world import SETTLE, Request

TIMING = Timing(settle=SETTLE, reply_timeout=20, review_after=100, repeat_window=10**6)


class ModelGateway:
    def __init__(self, world):
        self._world = world
        self.entries = {}
        self.steps = defaultdict(list)
        """For each entry: the time, the change, and the entry after it."""
        self.listening = {}
        """The requests whose connection is open."""
        self._negatives = {}

    def change(self, entry_id, change):
        if change:
            now = self._world.tick()
            entry = self.entries[entry_id] = self.entries[entry_id].after(change, now)
            self.steps[entry_id].append((now, change, entry))

    def note(self, entry, **facts):
        self.entries[entry.id] = self.entries[entry.id]._replace(**facts)

    def submit(self, intent, wish):
        """The entry that the call is answered from, or None if it was refused."""
        twins = [each for each in self.entries.values() if each.command == intent.command]
        now = self._world.tick()
        if intent.key:
            prior = next((twin for twin in reversed(twins) if twin.key == intent.key), None)
        else:
            prior = repeats.keyless_retry_of(intent, twins, now, TIMING.repeat_window)
        if intent.command.is_stop:
            replayed = intent.key and prior and prior.state in TOOK_EFFECT
            return prior if replayed else self._open(intent, wish, prior)

        first_try_at = min(wish.first_try_at, prior.first_try_at if prior else now)
        on_target = self._on_target(intent.command)
        holders = (each for each in on_target if each.state in UNRESOLVED and each.command.scopes)
        situation = Situation(
            prior=prior,
            stopped=any(each.command.is_stop and each.created_at > first_try_at for each in on_target),
            holder=next(holders, None),
            applied_twin=repeats.applied_twin(intent, twins, (), now, TIMING.repeat_window),
        )
        match repeats.decide(intent, situation):
            case Verb.SEND, _:
                if cleared := repeats.cleared_twin(prior, twins):
                    self.look(cleared.id, before_repeat=True)
                    if self.entries[cleared.id].state is not State.NOT_APPLIED:
                        return self.submit(intent, wish)
                return self._open(intent, wish, prior)
            case Verb.SUPERSEDED, _:
                return self._open(intent, wish, prior, state=State.MOOT, code="SUPERSEDED", ended_at=now)
            case Verb.REPLAY | Verb.AWAIT_OUTCOME, entry:
                return entry
        return None

    def answer(self, entry):
        """Tell its caller, who is there to hear it. Returns whether that was definite."""
        problem = problem_of(entry)
        if definite := problem is None or problem.is_definite:
            self.note(entry, answered=True)
        return definite

    def _open(self, intent, wish, prior, **more):
        now, entry_id = self._world.tick(), f"{len(self.entries):04}"
        entry = self.entries[entry_id] = Entry(
            id=entry_id,
            command=intent.command,
            caller=intent.caller,
            key=intent.key,
            request_id=entry_id,
            created_at=now,
            first_try_at=wish.first_try_at,
            tried_at=now,
            changed_at=now,
            changed_by="caller",
            baseline=self._world.baseline(intent.command),
            **more,
        )
        if prior:
            self.note(prior, answered=True, repeated_by=entry_id)
        if entry.state is State.SENDING:
            request = Request(entry_id, intent.command.action, wish, now)
            self.listening[entry_id] = self._world.requests[entry_id] = request
        return entry

    def deliver(self, entry_id, delivery):
        self.listening.pop(entry_id).ended_at = delivery.ended_at
        self.change(entry_id, on_delivery(self.entries[entry_id], delivery, TIMING))
        stop = self.entries[entry_id]
        if stop.command.is_stop and stop.acknowledged:
            for other in self._on_target(stop.command):
                ended_at = self._world.requests[other.id].ended_at if other.may_have_acted else 0
                overtaken = ended_at is None or ended_at > stop.created_at
                if other.id < stop.id and (other.state in UNRESOLVED or overtaken):
                    self.change(other.id, on_stop(other, stop, SETTLE))

    def look(self, entry_id, *, before_repeat=False):
        entry, now = self.entries[entry_id], self._world.tick()
        others = [
            each for each in self._on_target(entry.command) if each.may_have_acted and each is not entry
        ]
        quiet = entry.is_quiet(now, SETTLE)
        look = Look(
            by="confirmer:model",
            seen=(seen := self._world.judge(entry, others, quiet)),
            started_at=now,
            quiet=quiet,
            neighbours=others,
            previous=self._negatives.get(entry_id),
            before_repeat=before_repeat,
        )
        if quiet:
            self._negatives[entry_id] = seen if seen.finding in NEGATIVE else None
        self.change(entry_id, weigh(entry, look, now, TIMING))

    def restart(self):
        """The old process may only be frozen, and its requests stay on their way for as long as any can."""
        for request in self.listening.values():
            request.ended_at = request.sent_at + TIMING.reply_timeout
        self.listening, self._negatives = {}, {}
        for entry in list(self.entries.values()):
            self.change(entry.id, on_takeover(entry, self._world.now, TIMING))

    def _on_target(self, command):
        return [entry for entry in self.entries.values() if entry.command.targets == command.targets]
