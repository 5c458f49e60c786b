"""A drive goes on, and its robot still stops, beside other commands and on a platform that is slow or refuses."""

import asyncio

import pytest

from tests.proof.site import confirm_settings
from tests.rules.support import (
    activity,
    control,
    sent,
)
from tests.rules.test_drives import LONG_STEPS, Joystick, arrivals
from tests.site import FORWARD, HALT, eventually


@pytest.fixture
async def site(start_site):
    return await start_site(sim=LONG_STEPS)


@pytest.fixture
async def joystick(site):
    return await Joystick.of(site)


async def test_only_a_run_that_is_seen_to_steer_the_robot_withholds_the_stop(site, joystick):
    plan = {
        "taskName": "Later",
        "pointCodes": "P-001-1",
        "executeType": 2,
        "fixedStartTime": "2099-01-01 00:00:00",
    }
    for template, then in (((await site.call("onlySaveTaskModel", plan)).data, "rest"), ("TM-001", "patrol")):
        await joystick.step()
        await site.call("issue", {"taskCode": template})
        await asyncio.sleep(1.1)
        assert (activity(site), sent(site, HALT)) == (then, 1)


async def test_a_stop_after_silence_that_hangs_is_soon_sent_again(site, joystick):
    await joystick.step()
    site.fault("hang_before", "controlDog")
    await asyncio.sleep(3)
    assert activity(site) == "rest"


async def test_steps_that_never_leave_do_not_put_off_the_stop(site, joystick, monkeypatch):
    await joystick.step()
    send = site.gateway.platform.send

    async def slowly(*arguments, **options):
        await asyncio.sleep(0.11)
        return await send(*arguments, **options)

    monkeypatch.setattr(site.gateway.platform, "send", slowly)
    await joystick.hold(13)
    assert (arrivals(site), activity(site)) == ([1, "stop"], "rest")


@pytest.mark.parametrize("command", [control(16), control(6, 1, "1")])
async def test_a_lost_posture_or_mode_of_a_drive_is_a_lost_step(site, joystick, command):
    site.fault("drop_before", "controlDog")
    assert (await joystick.step(command)).outcome == "moot"
    assert [reply.status for reply in (await joystick.hold(3))[0]] == [200] * 3
    await asyncio.sleep(400)
    assert not await site.entries(state="unknown,needs_review")


async def test_a_move_that_was_lost_before_the_drive_is_stopped_and_blocks_no_step(site):
    lost = await site.lose("drop_before", *FORWARD, caller="other")
    assert (await (await Joystick.of(site)).step()).outcome == "succeeded"
    assert ((await site.entry(lost))["state"], sent(site, HALT)) == ("moot", 1)


async def test_a_lost_turn_that_lands_late_is_stopped(site, joystick):
    site.fault("act_late", "controlDog", seconds=40)
    await joystick.step(control(3, value="0.3"))
    await eventually(lambda: activity(site) == "move")
    await eventually(lambda: activity(site) == "rest", 10)


async def test_a_stop_that_is_slow_to_connect_does_not_halt_a_drive_that_has_gone_on(
    site, joystick, monkeypatch
):
    send = site.gateway.platform.send

    async def stops_slowly(command, *arguments, **options):
        await asyncio.sleep(2 if command.is_stop else 0)
        return await send(command, *arguments, **options)

    monkeypatch.setattr(site.gateway.platform, "send", stops_slowly)
    await joystick.step()
    await asyncio.sleep(2.1)
    await joystick.hold(15)
    assert arrivals(site) == list(range(1, 17))


async def test_a_held_joystick_does_not_starve_its_drivers_other_commands(start_site):
    site = await start_site(
        sim={"extra_state_keys": True}, confirm=confirm_settings(1)
    )  # So it has a baseline.
    joystick = await Joystick.of(site)
    site.fault("hold", "*", seconds=0.2, count=None)
    holding = asyncio.create_task(joystick.hold(40))
    await asyncio.sleep(0.55)
    assert (await asyncio.wait_for(site.call(*control(15)), 1)).outcome == "succeeded"
    await holding


async def test_a_step_is_told_of_an_expired_credential_and_the_drive_goes_on_after_it(start_site):
    site = await start_site(sim={"bad_credential": "envelope"})
    joystick, token = await Joystick.of(site), site.sim.options.access_token
    site.sim.options.access_token = "renewed"
    assert [(await joystick.step()).code for _ in range(2)] == ["NOT_SENT"] * 2
    site.sim.options.access_token = token
    assert (await joystick.step()).outcome == "succeeded"


async def test_an_instance_that_may_be_deposed_does_not_call_a_drive_ended(site, monkeypatch):
    monkeypatch.setattr(site.gateway.instance, "is_held", lambda: False)
    reply = await site.call(*FORWARD, headers={"Drive-Id": "0abc", "Drive-Sequence": "1"})
    assert reply.code == "LEDGER_UNAVAILABLE"


async def test_a_follow_up_stop_that_hangs_holds_up_the_drive_for_a_second_at_most(site, joystick):
    site.fault("slow_reply", "controlDog", seconds=2, request_id="1")
    site.fault("hang_before", "controlDog", match={"command": 0}, skip=1)
    await joystick.step()
    await asyncio.sleep(2.2)
    assert ((await joystick.step()).status, arrivals(site)) == (200, [1, "stop", "stop", 2])
