"""`kill -9` at each step of a command and of recovery. The simulator's log says what really happened."""

import asyncio
import contextlib
import os
import signal
import sqlite3
import sys

import aiohttp
import pytest

from tests.databases import sqlite_only
from tests.proof.conftest import assert_whole
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, eventually

BASELINE = "gateway.commands.confirmation:Confirmation.baseline"
OPEN = "gateway.commands.ledger:Ledger.open"
CONNECT = "gateway.platform.connections:GatedConnector.connect"
SEND = "gateway.platform.client:Platform.send"
RECORD = "gateway.commands.sender:Sender.write"
JUDGE = "gateway.plugins:Plugin.judge"
WEIGH = "gateway.commands.confirmation:Confirmation._record"
ANSWERED = "gateway.commands.service:CommandService.delivered"
LAST_LOOK = "gateway.commands.confirmation:Confirmation.last_look"
EPOCH = "gateway.store.writer:Writer.begin_epoch"
LOAD = "policies.ledger:LedgerState.recall"
TAKE_OVER = "gateway.commands.ledger:Ledger.recover"
RECOVER = "gateway.commands.service:CommandService.recover"


def step(name, *values, always=False):
    """Each costs two or three starts of a process, so most run only with TEST_EVERY_KILL=1."""
    wanted = always or os.getenv("TEST_EVERY_KILL")
    return pytest.param(*values, id=name, marks=pytest.mark.skipif(not wanted, reason="TEST_EVERY_KILL=1"))


def killed(when, place):
    return sys.executable, "-m", "tests.proof.killer", when, place


async def call_until_it_dies(gateway, *call, **options):
    async with asyncio.timeout(60):
        with pytest.raises(aiohttp.ClientError):
            while True:
                await gateway.call(*call, **options)
        assert await gateway.child.wait() == -signal.SIGKILL


async def assert_one_patrol_after_a_retry(deployment, gateway, key="k"):
    await assert_whole(deployment.database_url, await deployment.sim.arrivals("issue"))
    await gateway.start()
    reply = await gateway.until_definite(*ISSUE, key=key)
    assert [run["taskExecuteCode"] for run in await deployment.sim.patrols("TM-001")] == [reply.data]
    await assert_whole(deployment.database_url, await deployment.sim.arrivals("issue"))


@pytest.mark.parametrize(
    ("when", "place", "fault", "arrivals"),
    [
        step("before the baseline", "before", BASELINE, None, 0),
        step("after the baseline", "after", BASELINE, None, 0),
        step("with the entry in memory only", "after", OPEN, None, 0),
        step("committed, before connecting", "before", SEND, None, 0, always=True),
        step("connected, before the first byte", "after", CONNECT, None, 0),
        step("with the reply heard", "after", SEND, None, 1),
        step("with the reply recorded", "after", RECORD, None, 1),
        step("with the caller answered", "before", ANSWERED, None, 1),
        step("with the loss recorded", "after", RECORD, "drop_after", 1),
        step("with the effect found", "after", JUDGE, "drop_after", 1),
        step("with the verdict recorded", "after", WEIGH, "drop_after", 1),
        step("before the last look", "before", LAST_LOOK, "drop_before", 1),
        step("after the last look", "after", LAST_LOOK, "drop_before", 1),
        step("with the repeat committed", "before:2", SEND, "drop_before", 1),
        step("with the repeat's reply heard", "after:2", SEND, "drop_before", 2),
    ],
)
async def test_a_kill_at_any_step_of_a_command_then_a_retry_gives_one_patrol_and_its_code(
    deployment, when, place, fault, arrivals
):
    gateway = deployment.gateway()
    await gateway.start(killed(when, place))
    if fault:
        await deployment.sim.fault(fault, "issue")
    await call_until_it_dies(gateway, *ISSUE, key="k")
    assert len(await deployment.sim.arrivals("issue")) == arrivals
    await assert_one_patrol_after_a_retry(deployment, gateway)


@sqlite_only
async def test_a_kill_during_a_commit_that_hangs_leaves_nothing_sent(deployment):
    gateway = deployment.gateway()
    await gateway.start()
    with contextlib.closing(sqlite3.connect(deployment.folder / "ledger.db", timeout=30)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert (await gateway.call(*ISSUE, key="k", wait=1)).code == "LEDGER_UNAVAILABLE"
        await gateway.kill()
    await assert_one_patrol_after_a_retry(deployment, gateway)


async def kill_between_commit_and_reply(deployment, key, side):
    gateway = deployment.gateway()
    await gateway.start()
    await deployment.sim.fault("hold", "issue", hold=side)
    call = asyncio.create_task(call_until_it_dies(gateway, *ISSUE, key=key))
    await deployment.sim.arrived("issue")
    await gateway.kill()
    await call
    await deployment.sim.release()
    return gateway


@pytest.mark.parametrize(
    ("key", "side"),
    [
        step("a key, acted", "k", "after", always=True),
        step("a key, acts after the kill", "k", "before"),
        step("no key, acted", None, "after"),
        step("no key, acts after the kill", None, "before", always=True),
    ],
)
async def test_a_kill_between_commit_and_reply_then_a_retry_gives_one_patrol_and_its_code(
    deployment, key, side
):
    gateway = await kill_between_commit_and_reply(deployment, key, side)
    await assert_one_patrol_after_a_retry(deployment, gateway, key)
    assert len(await deployment.sim.arrivals("issue")) == 1


@pytest.mark.parametrize(
    ("when", "place"),
    [
        step("with the lock taken", "before", EPOCH),
        step("with the epoch begun", "after", EPOCH),
        step("with the ledger read", "after", LOAD),
        step("with the entry made unknown", "after", TAKE_OVER, always=True),
        step("with recovery done", "after", RECOVER),
        step("with the effect found", "after", JUDGE),
        step("with the verdict recorded", "after", WEIGH),
    ],
)
async def test_a_second_kill_at_any_step_of_recovery_changes_nothing(deployment, when, place):
    gateway = await kill_between_commit_and_reply(deployment, "k", "after")
    await gateway.launch(killed(when, place))
    assert await asyncio.wait_for(gateway.child.wait(), 60) == -signal.SIGKILL
    await assert_one_patrol_after_a_retry(deployment, gateway)
    assert len(await deployment.sim.arrivals("issue")) == 1


async def not_sent(deployment, gateway, command):
    """Have the first try of the key `k` turned away by an outage that is over when this returns."""

    async def gives(status):
        return (await gateway.call("time")).status == status

    await deployment.sim.fault("outage")
    await eventually(lambda: gives(502))
    assert (await gateway.call(*command, key="k")).code == "NOT_SENT"
    await deployment.sim.release()
    await eventually(lambda: gives(200))


async def test_a_retry_after_a_kill_does_not_undo_a_stop_from_before_it(deployment):
    gateway = deployment.gateway()
    await gateway.start()
    await not_sent(deployment, gateway, ENABLE)
    assert (await gateway.call(*DISABLE)).outcome == "succeeded"
    await gateway.kill()

    await gateway.start()
    assert (await gateway.until_definite(*ENABLE, key="k")).code == "SUPERSEDED"
    assert [arrival["fields"]["isEnable"] for arrival in await deployment.sim.arrivals(ENABLE[0])] == [0]


@sqlite_only
async def test_a_retry_after_a_kill_does_not_undo_a_stop_that_went_while_the_ledger_was_locked(deployment):
    gateway = deployment.gateway()
    await gateway.start()
    await not_sent(deployment, gateway, FORWARD)
    with contextlib.closing(sqlite3.connect(deployment.folder / "ledger.db", timeout=30)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        stop = await gateway.call(*HALT)
        assert stop.outcome == "succeeded"
        await gateway.kill()
        assert rival.execute("SELECT id FROM entries WHERE id = ?", [stop.id]).fetchall() == []

    await gateway.start()
    assert (await gateway.until_definite(*FORWARD, key="k")).code == "SUPERSEDED"
    arrivals = await deployment.sim.arrivals("controlDog")
    assert [arrival["fields"]["command"] for arrival in arrivals] == [0]
    assert [entry["id"] for entry in await eventually(lambda: gateway.entries(state="succeeded"))] == [
        stop.id
    ]
    await assert_whole(deployment.database_url, arrivals)
