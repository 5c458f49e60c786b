"""A drive gives one caller a robot: its newest step wins, and the robot stops when the steps do."""

import asyncio
import itertools

import pytest

from policies.rights import Role
from tests.rules.support import (
    CHARGE,
    FAR,
    activity,
    all_alerts,
    control,
    ledger_away,
    on_run,
    sent,
    standby_of,
)
from tests.site import FORWARD, HALT, ISSUE, PAN, PAN_STOP, eventually

LONG_STEPS = {"move_seconds": 20}
"""A robot that is still walking long after its last step, unless it is stopped."""


class Joystick:
    def __init__(self, site, drive):
        self.site, self.id, self._numbers = site, drive["id"], itertools.count(1)

    @classmethod
    async def of(cls, site):
        reply = await site.post("/v1/drives", {"robot": "DOG-001"}, caller="service")
        assert reply.status == 201, reply.body
        return cls(site, reply.json)

    async def step(self, command=FORWARD, number=None, **options):
        number = number or next(self._numbers)
        headers = {"Drive-Id": self.id, "Drive-Sequence": str(number), "X-Request-Id": str(number)}
        return await self.site.call(*command, headers=headers, **options)

    async def hold(self, steps):
        """Ten steps a second, whether or not the last is answered. Gives the answers and the times of asking."""
        calls, asked_at = [], {}
        for _ in range(steps):
            asked_at[number := next(self._numbers)] = self.site.sim.options.clock()
            calls.append(asyncio.create_task(self.step(number=number)))
            await asyncio.sleep(0.1)
        return await asyncio.gather(*calls), asked_at

    async def ending(self):
        return (await self.site.get(f"/v1/drives/{self.id}")).json["ending"]


def arrivals(site):
    """What has reached the platform: each step's number, or "stop"."""
    calls = site.sim.arrivals("controlDog")
    return [int(each.request_id) if each.fields["command"] else "stop" for each in calls]


@pytest.fixture
async def site(start_site):
    return await start_site(sim=LONG_STEPS)


@pytest.fixture
async def joystick(site):
    return await Joystick.of(site)


async def test_others_cannot_move_the_robot_while_it_is_driven(site):
    run = (await site.call(*ISSUE)).data
    await site.call(*on_run(run, 2), caller="other")
    joystick = await Joystick.of(site)
    for command in (FORWARD, FAR, CHARGE, control(15), ISSUE, on_run(run, 3)):
        reply = await site.call(*command, caller="other")
        assert (reply.status, reply.code) == (409, "IN_USE"), command
        assert "service is driving DOG-001" in reply.json["detail"]
    assert (await joystick.step(caller="other")).code == "IN_USE"
    assert (await site.post("/v1/drives", {"robot": "dog-001"}, caller="other")).code == "IN_USE"
    for command in (PAN, PAN_STOP, ("issue", {"taskCode": "TM-002"})):
        assert (await site.call(*command, caller="other")).outcome == "succeeded"
    assert (await joystick.step()).outcome == "succeeded"
    ends = [
        await site.request("DELETE", f"/v1/drives/{joystick.id}", caller=who) for who in ("other", "operator")
    ]
    assert ([reply.status for reply in ends], await joystick.ending()) == ([403, 204], "ended")
    late = await joystick.step()
    assert (late.code, "operator ended it" in late.json["detail"]) == ("DRIVE_ENDED", True)
    assert (await site.call(*FAR, caller="other")).outcome == "succeeded"
    await asyncio.sleep(5)
    assert activity(site) == "point"


@pytest.mark.parametrize(("delay", "least"), [(0, 30), (0.05, 30), (0.2, 14)])
async def test_steps_leave_in_order_and_within_a_round_trip(site, joystick, delay, least):
    site.fault("hold", "controlDog", seconds=delay, count=None)
    replies, asked_at = await joystick.hold(30)
    went = site.sim.arrivals("controlDog")
    assert len(went) >= least
    assert arrivals(site) == sorted(arrivals(site))
    assert arrivals(site)[-1] == 30
    assert max(each.time - asked_at[int(each.request_id)] for each in went) <= delay + 0.05
    assert all(later.time >= each.acted_at for each, later in itertools.pairwise(went))
    assert [reply.status == 200 or reply.code for reply in replies] == [
        number in arrivals(site) or "SUPERSEDED" for number in asked_at
    ]
    assert [entry["drive"] for entry in await site.entries()] == [joystick.id] * 30
    assert not site.sim.arrivals("dogPos")


async def test_an_older_step_is_superseded_and_a_repeated_one_is_replayed(site, joystick):
    first = await joystick.step(number=5)
    assert (await joystick.step(number=4)).code == "SUPERSEDED"
    assert (await joystick.step(number=5, key="ignored")).id == first.id
    await joystick.step(HALT, number=8)
    assert (await joystick.step(number=7)).code == "SUPERSEDED"
    site.fault("outage")
    await asyncio.sleep(0.01)
    assert (await joystick.step(number=9)).code == "NOT_SENT"
    site.sim.end_outage()
    assert (await joystick.step(number=9)).code == "SUPERSEDED"
    assert (arrivals(site), await joystick.ending()) == ([5, "stop"], None)


async def test_a_step_that_a_slow_ledger_has_delayed_never_leaves(site, joystick, monkeypatch):
    commit = site.gateway.writer._commit

    async def slowly(batch):
        await asyncio.sleep(0.2)
        await commit(batch)

    monkeypatch.setattr(site.gateway.writer, "_commit", slowly)
    assert ((await joystick.step()).code, arrivals(site)) == ("SUPERSEDED", [])


@pytest.mark.parametrize("fault", ["hang_before", "slow_reply", "drop_before", "drop_after", "502_after"])
async def test_a_lost_step_is_replaced_by_a_stop_and_the_drive_goes_on(site, joystick, fault):
    site.fault(fault, "controlDog", request_id="3")
    replies, asked_at = await joystick.hold(20)
    went = arrivals(site)
    assert (went[:4], went[-5:], went.count(3)) == ([1, 2, 3, "stop"], [16, 17, 18, 19, 20], 1)
    assert site.sim.arrivals("controlDog")[3].time - asked_at[3] < 1.05
    assert (replies[2].code, replies[2].outcome) == ("SUPERSEDED", "moot")
    await asyncio.sleep(120)
    assert (activity(site), await all_alerts(site)) == ("rest", [])
    assert not await site.entries(state="unknown,needs_review")


async def test_a_lost_step_blocks_nothing_even_if_its_stop_is_lost_too(site, joystick):
    site.fault("hang_before", "controlDog", count=2)
    await joystick.hold(30)
    assert arrivals(site)[-5:] == [26, 27, 28, 29, 30]


async def test_a_lost_step_that_lands_after_the_drive_is_stopped(site, joystick):
    site.fault("act_late", "controlDog", seconds=40)
    await joystick.step()
    await eventually(lambda: activity(site) == "move")
    await eventually(lambda: activity(site) == "rest", 10)


async def test_a_second_of_silence_stops_the_robot_and_thirty_end_the_drive(site, joystick):
    site.fault("hang_before", "taskPage", count=None)
    await joystick.hold(15)
    await asyncio.sleep(0.85)
    assert (activity(site), sent(site, HALT)) == ("move", 0)
    await asyncio.sleep(0.1)
    assert (activity(site), sent(site, HALT)) == ("rest", 1)
    await asyncio.sleep(25)
    assert (await joystick.step()).outcome == "succeeded"
    await asyncio.sleep(29)
    assert (await joystick.ending(), sent(site, HALT)) == (None, 2)
    await asyncio.sleep(2)
    assert (await joystick.ending(), (await joystick.step()).code) == ("silence", "DRIVE_ENDED")
    assert (await site.call(*FORWARD, caller="other")).outcome == "succeeded"
    kinds = [each["type"] for each in (await site.get("/v1/events?type=drive.*")).json["items"]]
    assert kinds == ["drive.began", "drive.ended"]


async def test_the_stop_is_pursued_and_needs_no_ledger(site, joystick):
    await joystick.step()
    site.fault("drop_before", "controlDog", count=2)
    async with ledger_away(site):
        await eventually(lambda: activity(site) == "rest", 10)
    await eventually(site.gateway.commands.ledger.is_open.is_set)
    assert (await joystick.step()).code == "DRIVE_ENDED"
    assert await eventually(joystick.ending) == "restart"


@pytest.mark.parametrize("by", ["lockout", "stop", "a run's stop", "a standby's stop", "another drive"])
async def test_what_ends_a_drive(site, by):
    run = (await site.call(*ISSUE)).data
    await site.call(*on_run(run, 2))
    joystick = await Joystick.of(site)
    await joystick.step()
    if by == "lockout":
        await site.post("/v1/lockouts", {"reason": "Fire"})
        assert (await site.post("/v1/drives", {"robot": "DOG-001"})).code == "LOCKED_OUT"
    elif by == "another drive":
        await Joystick.of(site)
    elif by == "a standby's stop":
        async with standby_of(site) as standby:
            await standby.call(*HALT, caller="other")
    else:
        await site.call(*(HALT if by == "stop" else on_run(run, 4)), caller="other")
        await asyncio.sleep(0.1)
    assert (await joystick.step()).code == ("LOCKED_OUT" if by == "lockout" else "DRIVE_ENDED")
    assert await eventually(joystick.ending, 5) == by.split()[-1].replace("drive", "replaced")
    await asyncio.sleep(1.05)
    assert activity(site) == "rest"


async def test_the_drivers_own_stops_neither_end_nor_delay_it(site, joystick):
    site.fault("hold", "controlDog", seconds=0.4)
    slow = asyncio.create_task(joystick.step())
    await asyncio.sleep(0.05)
    await site.call(*HALT)
    await joystick.step(HALT)
    assert [reply.status for reply in (await joystick.hold(5))[0]] == [200] * 5
    await slow
    assert await joystick.ending() is None


async def test_headers_that_cannot_be_meant_are_named_but_refuse_no_stop(site, joystick):
    another_robot = ("controlDog", FORWARD[1] | {"dogCode": "DOG-002"})
    for command, headers, field in (
        (FORWARD, {"Drive-Id": joystick.id}, "Drive-Sequence"),
        (FORWARD, {"Drive-Id": "", "Drive-Sequence": "1"}, "Drive-Id"),
        (FORWARD, {"Drive-Id": joystick.id, "Drive-Sequence": "-1"}, "Drive-Sequence"),
        (FORWARD, {"Drive-Id": joystick.id, "Drive-Seq": "1"}, "Drive-Seq"),
        (FAR, {"Drive-Id": joystick.id, "Drive-Sequence": "1"}, "Drive-Id"),
        (another_robot, {"Drive-Id": joystick.id, "Drive-Sequence": "1"}, "Drive-Id"),
    ):
        assert (await site.call(*command, headers=headers)).json["errors"][0]["field"] == field
        assert (await site.call(*HALT, headers=headers)).outcome == "succeeded"
    assert (
        await site.call(*FORWARD, headers={"Drive-Id": "0abc", "Drive-Sequence": "1"})
    ).code == "DRIVE_ENDED"


async def test_a_tokens_limits_cover_drives_and_lockouts(site):
    await site.add_token("service", Role.SERVICE, robots=("DOG-001",), operations=("drives",))
    await site.add_token("door", Role.GUARD, robots=("DOG-001",))
    assert (await site.post("/v1/drives", {"robot": "DOG-002"}, caller="service")).status == 403
    joystick = await Joystick.of(site)
    assert [(await call).status for call in (joystick.step(), site.call(*FORWARD))] == [200, 403]
    asked = [("service", "DOG-001"), ("door", "DOG-002"), ("door", None), ("door", "DOG-001")]
    replies = [
        await site.post("/v1/lockouts", {"robot": robot, "reason": "Open", "stop": True}, caller=caller)
        for caller, robot in asked
    ]
    assert ([reply.status for reply in replies], activity(site)) == ([403, 403, 403, 201], "rest")
    assert (await site.request("DELETE", replies[-1].headers["Location"], caller="door")).status == 403


@pytest.mark.parametrize("fault", ["drop_before", "refuse"])
async def test_steps_go_on_as_soon_as_the_stop_after_a_lost_one_has_been_tried(site, joystick, fault):
    site.fault("drop_before", "controlDog", request_id="1")
    site.fault(fault, "controlDog", match={"command": 0})
    await joystick.hold(5)
    assert arrivals(site) == [1, "stop", 2, 3, 4, 5]


@pytest.mark.parametrize("caller", ["service", "other"])
async def test_a_patrol_of_another_robot_does_not_delay_the_stop(site, joystick, caller):
    run = (await site.call("issue", {"taskCode": "TM-002"})).data
    await site.call(*on_run(run, 2))
    await joystick.step()
    await site.call(*on_run(run, 3), caller=caller)
    if caller == "other":  # Its resume was let through as another robot's, so no read is needed.
        site.fault("hang_before", "taskPage", count=None)
    await asyncio.sleep(1.05)
    assert activity(site) == "rest"


async def test_a_step_that_the_drivers_stop_has_passed_is_not_passed_by_the_next(site, joystick):
    site.fault("hold", "controlDog", request_id="1", seconds=0.8)
    slow = asyncio.create_task(joystick.step())
    await asyncio.sleep(0.05)
    await joystick.step(HALT)
    await asyncio.gather(slow, joystick.hold(8))
    first, *later = (each for each in site.sim.arrivals("controlDog") if each.fields["command"])
    assert later and all(each.time >= first.acted_at for each in later)


async def test_the_earlier_drivers_stop_does_not_end_the_next_drive(site, joystick):
    await joystick.step()
    await site.request("DELETE", f"/v1/drives/{joystick.id}", caller="service")
    other = Joystick(site, (await site.post("/v1/drives", {"robot": "DOG-001"}, caller="other")).json)
    await asyncio.sleep(1.5)
    assert (sent(site, HALT), await other.ending()) == (1, None)


async def test_no_step_overtakes_the_stop_after_a_lost_one(site, joystick):
    site.fault("drop_before", "controlDog", request_id="1")
    site.fault("hold", "controlDog", match={"command": 0}, seconds=0.35)
    await joystick.hold(8)
    _, stop, step, *_ = site.sim.arrivals("controlDog")
    assert step.time >= stop.acted_at
