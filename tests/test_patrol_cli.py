"""`station-gateway patrol`, against a running gateway."""

import asyncio
import json
import os
import pty
import signal
import sys

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from gateway.simulator import queries
from gateway.simulator.station import results
from gateway.simulator.station.executions import Execution
from tests.client.test_runs import with_one_alarm
from tests.processes import ROOT
from tests.rules.test_lockouts import lock

pytestmark = pytest.mark.real_time


@pytest.fixture
async def site(start_site, monkeypatch):
    for module in ("calls", "run"):  # With --timeout 0, that is all the time that an answer gets.
        monkeypatch.setattr(f"gateway.client.{module}._GRACE", 60)
    return await start_site(sim={"patrol_seconds": 0, "file_bytes": 100})


def environment(site, caller="service"):
    return {"STATION_GATEWAY_URL": site.url, "STATION_GATEWAY_TOKEN": site.tokens.get(caller, "wrong")}


async def patrol(site, *options, template="TM-001", key="round 8", caller="service"):
    arguments = ["patrol", template, "--key", key, *map(str, options)]
    invoke = CliRunner().invoke
    return await asyncio.to_thread(
        invoke, app, arguments, env=environment(site, caller), catch_exceptions=False
    )


async def test_cron_gets_plain_lines_and_one_patrol_for_one_key(site, tmp_path):
    template = with_one_alarm(site)
    started = await patrol(site, template=template)
    waited = await patrol(site, "--wait", template=template, key="\ufeff round 8\r")
    options = ("--alarms-only", "--fail-on-alarm", "--json", "--download", tmp_path / "new")
    alarmed = await patrol(site, *options, template=template)
    [run] = site.sim.patrols(template)
    assert (started.exit_code, started.stdout, started.stderr) == (0, f"{run.code}\n", "")
    summary, _, *rows = waited.stdout.splitlines()
    assert (waited.exit_code, waited.stderr, len(rows)) == (0, "", len(run.template.points))
    assert summary.startswith(f"{run.code} finished: robot DOG-001") and "\x1b" not in waited.stdout
    [result] = json.loads(alarmed.stdout)["results"]
    assert [row.split()[0] for row in rows if "ALARM 2" in row] == [result["devicePointCode"]]
    assert (alarmed.exit_code, sorted(result["saved"])) == (8, sorted(map(str, (tmp_path / "new").iterdir())))


async def test_what_starts_nothing_exits_1_2_or_3(site):
    await lock(site)
    refusals = [
        (await patrol(site, "--wait"), 1, "locked out"),
        (await patrol(site, caller="nobody"), 2, "token"),
        (await patrol(site, caller="reader"), 2, "FORBIDDEN"),
        (await patrol(site, template=" ", key="blank"), 2, "must not be blank"),
        (await patrol(site, key=""), 2, "--key needs"),
        (await patrol(site, key="--wait"), 2, "--key needs"),
        (await patrol(site, "--download", "--wait"), 2, "--download needs"),
    ]
    await site.stop()
    refusals.append((await patrol(site, "--timeout", 0), 3, "cannot be reached"))
    for result, code, words in refusals:
        assert (result.exit_code, result.stdout) == (code, "") and words in result.stderr
    assert site.sim.arrivals("issue") == []


async def test_an_unknown_start_exits_4_and_names_the_key(site):
    await site.lose("drop_before", "issue", {"taskCode": "TM-001"}, key="round 8")
    result = await patrol(site, "--timeout", 0)
    assert result.exit_code == 4 and result.stderr.endswith("Run it again with --key 'round 8'\n")


async def test_a_run_that_fails_exits_5_and_one_that_goes_on_6(site):
    site.sim.options.patrol_seconds = float("inf")
    code = (await patrol(site)).stdout.strip()
    late = await patrol(site, "--wait", "--timeout", 0)
    assert late.exit_code == 6 and "The time is up" in late.stderr
    site.sim.station.stop(code)
    stopped = await patrol(site, "--wait")
    assert stopped.exit_code == 5 and "was terminated" in stopped.stderr


async def test_a_file_that_fails_exits_7_and_the_next_try_fetches_it(site, tmp_path):
    site.fault("refuse", "result/resource")
    first = await patrol(site, "--download", folder := tmp_path / "pictures")
    count = len([*folder.iterdir()])
    assert first.exit_code == 7 and "P-001-1.jpg was not saved" in first.stderr
    assert (await patrol(site, "--download", folder)).exit_code == 0
    assert len([*folder.iterdir()]) == count + 1 > 2


async def test_a_schedule_has_no_run_to_wait_for_or_to_ask_for_again(site):
    result = await patrol(site, "--wait", "--timeout", 60, template="TM-PERIODIC")
    assert result.exit_code == 6 and "has a schedule" in result.stderr and "again" not in result.stderr


@pytest.mark.parametrize("options", [["--wait"], ["--alarms-only"], ["--wait", "--json"]])
async def test_a_finished_run_says_what_it_did_not_inspect(site, monkeypatch, options):
    monkeypatch.setattr("gateway.client.run._SETTLING", 0)  # The result that is lacking will not come.
    record, result = Execution.record, results.result_record
    flaws = [{"valid": 0}, {"valid": 2}, {"valid": 0}, {}]
    monkeypatch.setattr(
        Execution, "record", lambda run: record(run) | {"pointCount": 7, "allCount": 7, "missCount": 2}
    )
    monkeypatch.setattr(queries, "result_record", lambda run, index: result(run, index) | flaws[index])
    done = await patrol(site, *options)
    gaps = "2 missed, 1 without a result, 2 whose capture failed, 1 whose analysis failed"
    assert done.exit_code == 0 and done.stderr.endswith(f"Not every point was inspected: {gaps}.\n")


@pytest.mark.parametrize(("output", "code"), [("/dev/null", 0), ("/dev/full", 7), ("a closed pipe", 7)])
async def test_output_that_cannot_be_encoded_or_written_does_not_read_as_a_refusal(site, output, code):
    if output.startswith("/"):
        stdout = os.open(output, os.O_WRONLY)
    else:
        reader, stdout = os.pipe()
        os.close(reader)
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "gateway", "patrol", "TM-001", "--key", "k", "--wait"),
        stdout=stdout,
        cwd=ROOT,
        env=os.environ | environment(site) | {"PYTHONIOENCODING": "ascii"},
    )
    os.close(stdout)
    assert await child.wait() == code


async def test_a_terminal_sees_progress_and_ctrl_c_exits_130(site):
    def read_until(words, shown=b""):
        while words not in shown:
            shown += os.read(screen, 4096)

    site.sim.options.patrol_seconds = float("inf")
    site.fault("hold", "issue", hold="before")
    screen, terminal = pty.openpty()
    start = "import signal, gateway.__main__ as cli; signal.signal(2, signal.default_int_handler); cli.main()"
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", start, "patrol", "TM-001", "--key", "k", "--wait"),
        stderr=terminal,
        cwd=ROOT,
        env=os.environ | environment(site) | {"TERM": "xterm", "TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1"},
    )
    os.close(terminal)
    try:
        await asyncio.to_thread(read_until, b"Starting")
        await site.sim.arrived("issue", timeout=90)
        site.sim.release()
        await asyncio.to_thread(read_until, b"running: robot DOG-001")
        child.send_signal(signal.SIGINT)
        await asyncio.to_thread(read_until, b"Run it again with --key k")
        assert await child.wait() == 130
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
        os.close(screen)
