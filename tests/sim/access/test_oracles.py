"""Each oracle of lockouts and drives can fail: a true record is falsified in one place, and it objects."""

import asyncio
import copy
from types import SimpleNamespace

import pytest

from tests.sim.__main__ import judge
from tests.sim.access import drive_checks as drives
from tests.sim.access import lockout_checks as lockouts
from tests.sim.access.evidence import AccessEvidence
from tests.sim.access.oracles import ORACLES, story_of, violations_in
from tests.sim.access.run import AccessRun
from tests.sim.scripts import ISSUE, attempt, go_to, intend, play


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_seed_has_no_violation(seed):
    assert "\n\n".join(judge(seed, "access").stories) == ""


@pytest.fixture(scope="module")
def truth():
    """The round, and the request id of each try by a name."""
    names = {}

    async def script(run):
        people, dice = run.callers, run.world.dice("script")

        async def call(name, intent, *fault, pause=0.2, **how):
            names[name] = (await attempt(run, intent, *fault, **how)).request_id
            await asyncio.sleep(pause)

        await people.make_plans()
        await call("patrol", intend(run, ISSUE), pause=3)
        hold = await people.lock("fitter", "DOG-001", dice, stop=True)
        await call("refused", intend(run, ISSUE))
        await call("trip", intend(run, go_to(10)), pause=3)
        await people.release(hold, "stranger", dice)
        paused = run.record.runs[0].run
        await people.bypass("stop", "taskCtrl", {"taskExecuteCode": paused, "command": "4"}, [paused])
        await people.start_plan("DOG-001")
        await asyncio.sleep(20)
        await people.release(hold, "fitter", dice)
        await call("anew", intend(run, ISSUE))
        ride = await people.begin("pilot", "DOG-002", dice)
        await call("first", people.step(ride, 1))
        await call("rival", intend(run, go_to(50)))
        await call("second", people.step(ride, 2), pause=3)
        await call("lost", people.step(ride, 3), "act_late", seconds=20, pause=2)
        await call("last", people.step(ride, 4), pause=2)
        await people.end(ride, "pilot", dice)
        await call("ended", people.step(ride, 5))

    return play(script, kind=AccessRun, move_seconds=20, patrol_seconds=600), names


def _view(round_, names):
    it = AccessEvidence(round_)
    named = {
        name: SimpleNamespace(
            this=it.tries[each], left=it.arrival.get(each), intent=it.intent(each), claim=it.claim.get(each)
        )
        for name, each in names.items()
    }
    return SimpleNamespace(**named, round=round_, access=it.access, hold=it.holds[0], ride=it.rides[0])


def _set(thing, **values):
    for name, value in values.items():
        setattr(thing, name, value)


def _stops(it, meant):
    return [each for each in it.round.arrivals if each.request_id.startswith(f"{meant}+")]


def _lose_stops(it, meant, which=slice(None)):
    for stop in _stops(it, meant)[which]:
        it.round.arrivals.remove(stop)


def _terminate(it):
    next(each for each in _stops(it, "lock0-0") if each.path == "taskCtrl").fields["command"] = "4"


def _withhold(it):
    it.round.arrivals.remove(it.second.left)
    it.second.this.code = "SUPERSEDED"


def _block(it):
    _set(it.last.this, code="BLOCKED", entry_id=it.lost.claim.row.id)


_LIES = [
    (lockouts.nothing_leaves, lambda it: _set(it.patrol.left, left_at=it.refused.this.sent_at)),
    (lockouts.nothing_fires_on_release, lambda it: it.anew.this.headers.update({"First-Try-Age": "5"})),
    (lockouts.nothing_fires_on_release, lambda it: it.anew.intent.tries.insert(0, it.refused.this)),
    (lockouts.refused_for_a_reason, lambda it: _set(it.trip.this, code="LOCKED_OUT")),
    (lockouts.refused_for_a_reason, lambda it: _set(it.anew.this, code="LOCKED_OUT")),
    (lockouts.only_owner_or_operator, lambda it: _set(it.hold.ends[0].this, answered="204 None")),
    (lockouts.only_owner_or_operator, lambda it: _set(it.ride.ends[0].this, answered="403 FORBIDDEN")),
    (lockouts.terminates_nothing, _terminate),
    (lockouts.terminates_nothing, lambda it: _set(it.hold, stop=False)),
    (lockouts.stop_leaves_it_at_rest, lambda it: _lose_stops(it, "lock0-0")),
    (lockouts.begun_runs_are_alerted, lambda it: it.access.alerts.clear()),
    (lockouts.no_false_alert, lambda it: it.access.alerts.append(it.access.alerts[0])),
    (
        lockouts.no_false_alert,
        lambda it: it.access.alerts.append(it.access.alerts[0]._replace(run=it.patrol.left.made)),
    ),
    (drives.nobody_else_moves_it, lambda it: _set(it.trip.left, left_at=it.rival.this.sent_at)),
    (drives.in_use_for_a_reason, lambda it: _set(it.trip.this, code="IN_USE")),
    (drives.in_use_for_a_reason, lambda it: _set(it.second.this, code="IN_USE")),
    (drives.newest_step_wins, lambda it: _set(it.second.intent, sequence=1)),
    (drives.newest_step_wins, lambda it: _set(it.second.this, received_at=it.first.this.sent_at - 0.01)),
    (drives.one_on_the_wire, lambda it: _set(it.first.left, ended_at=it.second.left.left_at + 0.1)),
    (drives.steps_are_prompt, lambda it: _set(it.second.left, left_at=it.second.this.received_at + 0.1)),
    (drives.lost_steps_are_stopped, lambda it: _lose_stops(it, it.lost.this.request_id)),
    (drives.steps_block_nothing, lambda it: _set(it.lost.claim.steps[-1], state="needs_review")),
    (drives.steps_block_nothing, _block),
    (drives.the_drive_goes_on, _withhold),
    (drives.silence_stops_the_robot, lambda it: _lose_stops(it, it.second.this.request_id)),
    (
        drives.silence_stops_the_robot,
        lambda it: _set(it.lost.left, acted_at=it.round.arrivals[-1].acted_at + 1),
    ),
    (drives.ends_for_its_causes, lambda it: _set(it.last.left, left_at=it.ended.this.sent_at)),
    (drives.ends_for_its_causes, lambda it: _set(it.second.this, code="DRIVE_ENDED")),
    (drives.ends_for_its_causes, lambda it: _set(it.ride, ending="stop")),
]


def test_the_true_record_passes(truth):
    it, evidence = _view(*truth), AccessEvidence(truth[0])
    assert [story_of(evidence, violation) for violation in violations_in(evidence)] == []
    codes = [each.this.code for each in (it.refused, it.rival, it.lost, it.ended)]
    assert codes == ["LOCKED_OUT", "IN_USE", "SUPERSEDED", "DRIVE_ENDED"]


@pytest.mark.parametrize(("oracle", "lie"), _LIES, ids=[oracle.__name__ for oracle, _ in _LIES])
def test_an_oracle_objects_to_a_false_record(truth, oracle, lie):
    lie(_view(round_ := copy.deepcopy(truth[0]), truth[1]))
    assert list(oracle(AccessEvidence(round_)))


def test_every_oracle_is_shown_to_fail():
    assert {oracle for oracle, _ in _LIES} == set(ORACLES)
