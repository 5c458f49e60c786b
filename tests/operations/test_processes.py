"""What only real processes show: signals, takeover, and the commands of the CLI."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.databases import postgres_only, psql
from tests.forks import fork
from tests.processes import CLI, ROOT, Deployment, run_cli
from tests.site import ENABLE, HALT, ISSUE, eventually

PATIENT = {"wait": 60, "reply_timeout": 60}


@pytest.fixture
async def site(tmp_path, database_url):
    async with Deployment(tmp_path, database_url, forked=True, commands=PATIENT) as site:
        yield site


async def started(site):
    gateway = site.gateway()
    await gateway.start()
    return gateway


async def cli(site, *arguments):
    streams = {name: site.folder / name for name in ("stdout", "stderr")}
    for file in streams.values():
        file.write_text("")
    child = await fork(
        "gateway", *arguments, "--config", site.config, **streams, cwd=ROOT, env={**os.environ}
    )
    return subprocess.CompletedProcess(arguments, await child.wait(), *map(Path.read_text, streams.values()))


async def test_sighup_reloads_under_load_without_dropping_a_call_and_a_standby_too(site, tmp_path):
    (token := tmp_path / "token").write_text("sim-token")
    site.configure(commands=PATIENT, platform={"access_token": "overridden"})
    named = {"STATION_GATEWAY_PLATFORM__ACCESS_TOKEN_FILE": str(token)}
    for gateway in (active := site.gateway(), standby := site.gateway()):
        await gateway.start(env=named)
    await site.sim.fault("hold", "issue", hold="after")
    in_flight = asyncio.create_task(active.call(*ISSUE))
    await site.sim.arrived("issue")
    is_reloading = True

    async def keep_calling(call, **options):
        while is_reloading:
            reply = await active.call(*call, **options)
            assert reply.json["success"], reply.body

    async with asyncio.TaskGroup() as load:
        for call in (
            ("taskPage", {}),
            ("dogPage", {}),
            HALT,
            (ENABLE[0], ENABLE[1] | {"taskCode": "TM-002"}),
        ):
            load.create_task(keep_calling(call))
        load.create_task(keep_calling(("time", {}), headers={"Connection": "close"}))
        for number in range(1, 7):
            sizes = dict.fromkeys(("query_connections", "command_connections"), 2 if number % 2 else 50)
            site.configure(commands=PATIENT, platform={"access_token": "overridden"}, limits=sizes)
            active.child.send_signal(signal.SIGHUP)
            await eventually(
                lambda n=number: sum("settings reloaded" in line for line in active.lines()) == n
            )
        is_reloading = False
    await site.sim.release()
    assert (await in_flight).outcome == "succeeded"

    await site.sim.control("POST", "/options", {"access_token": "renewed-token"})
    token.write_text("renewed-token\n")
    for gateway in (active, standby):
        gateway.child.send_signal(signal.SIGHUP)
        await gateway.printed('"platform.access_token"')
        assert (await gateway.call(*HALT)).outcome == "succeeded"
    assert [await active.is_ready(), await standby.is_ready()] == [True, False]


async def test_no_sighup_from_its_imports_to_its_exit_ends_it(site):
    await (gateway := site.gateway()).launch((sys.executable, "-X", "importtime", "-m", "gateway"))
    await gateway.printed("typer")
    gateway.child.send_signal(signal.SIGHUP)
    await gateway.printed("settings reloaded")
    gateway.child.terminate()

    def has_ended():
        if gateway.is_running:
            os.kill(gateway.child.pid, signal.SIGHUP)
        return not gateway.is_running

    with contextlib.suppress(ProcessLookupError):
        await eventually(has_ended)
    assert await gateway.child.wait() == 0


async def test_sigterm_lets_a_command_end_takes_stops_meanwhile_and_hands_over(site):
    active = await started(site)
    standby = await started(site)
    await site.sim.fault("hold", "issue")
    in_flight = asyncio.create_task(active.call(*ISSUE, key="k"))
    await site.sim.arrived("issue")
    active.child.terminate()
    await active.printed('"draining"')
    active.child.send_signal(signal.SIGHUP)

    assert (await active.call(*ENABLE)).code == "LEDGER_UNAVAILABLE"
    assert (await active.call(*HALT, headers={"Connection": "close"})).outcome == "succeeded"
    assert not await standby.is_ready()
    await site.sim.release()
    answer = await in_flight
    assert await active.child.wait() == 0
    assert '"stopped"' in active.lines()[-1]

    await eventually(standby.is_ready)
    assert {step["state"] for step in (await standby.entry(answer.id))["history"]} == {"sending", "succeeded"}
    assert await site.sim.arrivals("switchTaskModelStatus") == []


@postgres_only
async def test_a_frozen_instance_is_replaced_and_on_waking_writes_nothing_and_sends_only_stops(site):
    frozen, successor = await started(site), await started(site)
    await site.sim.fault("hold", "taskPage")  # Its baseline: the command is admitted, and not yet recorded.
    admitted = asyncio.create_task(frozen.call(*ISSUE, key="k"))
    await site.sim.arrived("taskPage")
    frozen.freeze()
    queued = asyncio.create_task(frozen.call(*ENABLE))
    await site.sim.release()
    await eventually(successor.is_ready)
    assert (await successor.call(*ISSUE, key="k")).outcome == "succeeded"

    ledger = "SELECT epoch, (SELECT count(*) FROM entries) FROM meta"
    before = psql(site.database_url, ledger)
    frozen.thaw()
    assert [(await call).code for call in (admitted, queued)] == ["LEDGER_UNAVAILABLE"] * 2

    async def stands_by():
        return (await frozen.get("/readyz")).status == 503

    await eventually(stands_by)
    assert psql(site.database_url, ledger) == before == "2|1"
    assert (await frozen.call(*HALT)).outcome == "succeeded"
    await eventually(lambda: psql(site.database_url, ledger) == "2|2")  # The successor records the stop.
    assert [len(await site.sim.arrivals(path)) for path in ("issue", "switchTaskModelStatus")] == [1, 0]


async def test_after_kill_9_the_standby_finds_out_what_the_command_did(site):
    active, standby = await started(site), await started(site)
    await site.sim.fault("slow_reply", "issue")
    await active.call(*ISSUE, key="k", headers={"Prefer": "respond-async"})
    await site.sim.arrived("issue")
    await active.kill()
    assert (await standby.until_definite(*ISSUE, key="k")).outcome == "applied"
    assert len(await site.sim.patrols("TM-001")) == 1


async def test_backup_and_restore_from_the_command_line(site, tmp_path):
    gateway, file = await started(site), tmp_path / "backup.db"
    assert (await run_cli("backup", file, "--config", site.config)).exit_code == 0
    refused = await cli(site, "restore", file)
    assert (refused.returncode, refused.stderr.count("\n"), "stop it" in refused.stderr) == (2, 1, True)
    await gateway.terminate()
    restored = await cli(site, "restore", file)
    assert restored.returncode == 0
    assert ".before-restore-" in restored.stdout
    assert "/v1/restore/acknowledge" in restored.stdout


async def test_a_log_that_nobody_reads_holds_nothing_back(site, tmp_path):
    gateway, pipe = site.gateway(), tmp_path / "pipe"
    os.mkfifo(pipe)
    # Only the lines up to "listening" are read. Then the pipe fills.
    script = f'exec 3<>{pipe}; sed -u /listening/q <&3 & exec "$@" 2>&3'
    await gateway.start(("sh", "-c", script, "sh", *CLI))
    for _ in range(600):
        await gateway.get("/v1/none", headers={"X-Request-Id": "x" * 100})
    assert (await gateway.call(*HALT)).outcome == "succeeded"
    assert await gateway.terminate() == 0
