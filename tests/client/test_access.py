"""The client's lockouts and drives."""

import asyncio

import pytest
from aiohttp import web

from gateway.client import BusinessError, DriveEnded, InUse, LockedOut, ResultUnknown, TransportError
from tests.client.test_commands import client_of, scripted
from tests.events.support import Cutter
from tests.rules.support import activity, ledger_away, sent
from tests.rules.test_drives import LONG_STEPS
from tests.rules.test_lockouts import in_force, lock
from tests.site import FORWARD, HALT

pytestmark = pytest.mark.virtual_time


@pytest.fixture
async def site(start_site):
    return await start_site(sim=LONG_STEPS)


@pytest.fixture
async def cutter(site):
    async with Cutter(site) as cutter:
        yield cutter


@pytest.fixture
async def client(site, cutter):
    async with client_of(site, cutter.url) as client:
        yield client


async def lose_answers(cutter, count):
    """The next calls reach the gateway, and their answers break off."""
    cutter.budget = lambda cuts=[10] * count: cuts.pop() if cuts else None
    cutter.cut()
    await asyncio.sleep(0.01)


def problem(status, code):
    return lambda: web.json_response({"code": code, "detail": "No.", "resultUnknown": False}, status=status)


async def test_a_lockout_holds_for_the_length_of_its_block(site, client):
    async with client.lockout("dog-001", "Work in bay 3", stop=True) as lockout:
        assert (lockout["robot"], sent(site, HALT)) == ("DOG-001", 1)
        assert [each["id"] for each in await client.lockouts()] == [lockout["id"]]
        with pytest.raises(LockedOut, match="Work in bay 3") as refused:
            await client.command(*FORWARD)
        assert isinstance(refused.value, BusinessError) and refused.value.ledger_id
        with pytest.raises(LockedOut):
            await client.begin_drive("DOG-001")
    assert await client.lockouts() == []
    assert [each["releasedBy"] for each in await client.lockouts(released=True)] == ["service"]


@pytest.mark.parametrize("error", [RuntimeError, asyncio.CancelledError, KeyboardInterrupt])
async def test_no_exception_releases_a_lockout_and_only_its_key_takes_it_over(site, client, error):
    with pytest.raises(error):
        async with client.lockout(None, "Fire drill", key="drill") as lockout:
            raise error
    async with client.lockout(None, "Fire drill"):
        pass
    assert await in_force(site) == [lockout["id"]]
    async with client.lockout(None, "Fire drill", key="drill") as again:
        assert again["id"] == lockout["id"]
    assert await in_force(site) == []


async def test_two_blocks_with_one_reason_hold_a_lockout_each(site, client):
    async with client.lockout("DOG-001", "Work") as lockout:
        async with client.lockout("DOG-001", "Work"):
            assert len(await in_force(site)) == 2
        assert await in_force(site) == [lockout["id"]]


async def test_an_unknown_lockout_is_found_with_the_errors_key(site, client, cutter):
    await lose_answers(cutter, 99)
    with pytest.raises(ResultUnknown) as unknown:
        await client.place_lockout("DOG-001", "Work", timeout=1)
    cutter.budget = None
    lockout = await client.place_lockout("DOG-001", "Work", key=unknown.value.key)
    assert await in_force(site) == [lockout["id"]]


async def test_lost_answers_make_one_lockout_and_one_drive(site, client, cutter):
    await lose_answers(cutter, 2)
    lockout = await client.place_lockout("DOG-001", "Work")
    assert await in_force(site) == [lockout["id"]]
    await lose_answers(cutter, 3)
    await client.release_lockout(lockout["id"])
    await lose_answers(cutter, 2)
    drive = await client.begin_drive("DOG-001")
    assert [each["id"] for each in await client.drives()] == [drive.id]


async def test_a_lockout_that_may_hold_is_unknown_and_one_that_cannot_is_refused(site, client):
    with pytest.raises(BusinessError, match="must be a robot's code"):
        await client.place_lockout("DOG-01", "Work")
    with pytest.raises(BusinessError, match="or an operator"):
        await client.release_lockout((await lock(site))["id"])
    async with ledger_away(site):
        with pytest.raises(ResultUnknown, match="may not hold"):
            await client.place_lockout("DOG-001", "Work", timeout=1)
    async with client_of(site) as direct:
        await site.stop()
        with pytest.raises(TransportError):
            await direct.place_lockout("DOG-001", "Work", timeout=1)


async def test_a_refused_token_says_nothing_of_an_earlier_try():
    async with scripted(lambda: web.Response(status=502), problem(401, "TOKEN_INVALID")) as (client, _):
        with pytest.raises(ResultUnknown):
            await client.place_lockout("DOG-001", "Work")
    async with scripted(problem(503, "LEDGER_UNAVAILABLE"), problem(409, "IN_USE")) as (client, _):
        with pytest.raises(InUse):
            await client.begin_drive("DOG-001")


async def test_steps_that_overlap_are_numbered_in_order_and_the_newest_wins(site, client):
    async with client.drive("DOG-001") as drive:
        site.fault("hold", "controlDog", seconds=0.3)
        calls = []
        for value in (0.1, 0.2, 0.3, 0.4):
            calls.append(asyncio.create_task(drive.step(1, value)))
            await asyncio.sleep(0.01)
        steps = await asyncio.gather(*calls)
    assert [(step.sequence, step.status) for step in steps] == [
        *((1, "accepted"), (2, "superseded"), (3, "superseded"), (4, "accepted"))
    ]
    assert [each.fields["value"] for each in site.sim.arrivals("controlDog")] == ["0.1", "0.4", "0"]
    assert len({step.ledger_id for step in steps}) == 4


async def test_a_step_has_one_try_and_a_stop_as_many_as_it_needs(site, client, cutter):
    drive = await client.begin_drive("DOG-001")
    await lose_answers(cutter, 1)
    assert (await drive.step(1, 0.3)).status == "unanswered"
    site.fault("drop_before", "controlDog", count=2)
    assert (await drive.stop()).state == "succeeded"
    assert (sent(site, FORWARD), sent(site, HALT), activity(site)) == (1, 3, "rest")
    site.fault("drop_after", "controlDog")
    assert (await drive.step(1, 0.3)).status == "superseded"
    await asyncio.sleep(0.1)
    assert (await drive.step(1, 0.3)).status == "accepted"


async def test_a_step_is_not_tried_again_even_after_a_429():
    begun = lambda: web.json_response({"id": "d", "robot": "DOG-001"}, status=201)  # noqa: E731
    async with scripted(begun, problem(429, "RATE_LIMITED")) as (client, calls):
        drive = await client.begin_drive("DOG-001")
        with pytest.raises(TransportError):
            await drive.step(1, 0.3)
        for command in (0, "0", 15):
            with pytest.raises(ValueError, match="no move"):
                await drive.step(command, 0)
        assert [call.get("Drive-Sequence") for call in calls] == [None, "1"]


@pytest.mark.parametrize("how", ["ends", "raises", "is cancelled", "cannot stop"])
async def test_however_its_block_is_left_a_drive_is_stopped_and_ended(site, client, how):
    async def steer():
        async with client.drive("DOG-001") as drive:
            await drive.step(1, 0.3)
            assert activity(site) == "move"
            if how == "raises":
                await drive.step(1, 7)
            elif how == "is cancelled":
                asyncio.current_task().cancel()
                await asyncio.sleep(1)
            elif how == "cannot stop":
                site.fault("drop_before", "controlDog", count=None)

    [left] = await asyncio.gather(steer(), return_exceptions=True)
    errors = {"raises": BusinessError, "is cancelled": asyncio.CancelledError, "cannot stop": ResultUnknown}
    assert isinstance(left, errors.get(how, type(None)))
    assert (activity(site), await client.drives()) == ("move" if how == "cannot stop" else "rest", [])


async def test_no_step_slips_in_after_the_last_stop(site, client):
    drive = await client.begin_drive("DOG-001")
    site.fault("hold", "controlDog", seconds=0.2)
    closing = asyncio.create_task(drive.close())
    await asyncio.sleep(0.1)
    with pytest.raises(DriveEnded):
        await drive.step(1, 0.3)
    await closing
    assert sent(site, FORWARD) == 0


async def test_a_drive_that_is_over_or_anothers_has_its_own_error(site, client):
    drive = await client.begin_drive("DOG-001")
    await site.call(*HALT, caller="other")
    with pytest.raises(DriveEnded, match="other sent a stop"):
        await drive.step(1, 0.3)
    await site.post("/v1/drives", {"robot": "DOG-001"}, caller="other")
    with pytest.raises(InUse, match="other is driving"):
        await client.command(*FORWARD)


@pytest.mark.parametrize("cancelled", [False, True])
async def test_closing_the_client_stops_a_block_that_is_steering_or_cancelled_as_it_stops(site, cancelled):
    async def steer():
        async with client.drive("DOG-001") as drive:
            await drive.step(1, 0.3)
            site.fault("drop_before", "controlDog")
            stepped.set()
            await (asyncio.sleep(0) if cancelled else closed.wait())

    stepped, closed = asyncio.Event(), asyncio.Event()
    async with client_of(site) as client:
        steering = asyncio.create_task(steer())
        await stepped.wait()
        if cancelled:
            await site.sim.arrived("controlDog", 2)
            steering.cancel()
    assert (activity(site), (await site.get("/v1/drives")).json["items"]) == ("rest", [])
    closed.set()
    await asyncio.wait([steering])
    assert steering.cancelled() if cancelled else steering.result() is None


async def test_a_release_that_fails_names_the_lockout(site, client, cutter):
    with pytest.raises(ResultUnknown) as unknown:
        async with client.lockout("DOG-001", "Work") as lockout:
            await lose_answers(cutter, 99)
    assert unknown.value.__notes__ == [f"Lockout {lockout.id} may still be in force."]
