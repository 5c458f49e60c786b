"""`station-gateway lockout` and `drive`, against a running gateway."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from tests.events.support import Cutter
from tests.rules.support import ledger_away
from tests.rules.test_drives import Joystick
from tests.rules.test_lockouts import in_force, lock
from tests.site import FORWARD, HALT, ISSUE, PAN


@pytest.fixture
def cli(site):
    async def run(*arguments, caller="operator"):
        env = {"STATION_GATEWAY_URL": site.url, "STATION_GATEWAY_TOKEN": site.tokens[caller]}
        return await asyncio.to_thread(CliRunner().invoke, app, arguments, env=env, catch_exceptions=False)

    return run


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


async def test_place_prints_its_stops_what_it_cannot_hold_and_its_warnings(site, cli):
    run = (await site.call(*ISSUE)).data
    lost = await site.lose("drop_before", *PAN)
    await site.call("switchTaskModelStatus", {"taskCode": "TM-PERIODIC", "isEnable": 1})
    placed = await cli("lockout", "place", "--whole-site", "--reason", "Fire", "--stop")
    [lockout] = await in_force(site)
    assert (placed.exit_code, lines(placed)[0]) == (
        0,
        f"Lockout {lockout} of the whole site (Fire) is in force.",
    )
    for part in (f"succeeded pause {run}", f"command {lost} ", f"run {run} paused", "plan TM-PERIODIC"):
        assert any(part in line for line in lines(placed)), part
    assert "Warning: This is no physical lockout" in placed.stderr


async def test_place_claims_that_nothing_is_open_only_if_the_platform_was_asked(site, cli):
    await site.call("switchTaskModelStatus", {"taskCode": "TM-PERIODIC", "isEnable": 0})
    assert "no open command" in (await cli("lockout", "place", "dog-001", "--reason", "Work")).stdout
    site.fault("502_before", "taskPage", count=None)
    placed = await cli("lockout", "place", "DOG-001", "--reason", "Work")
    assert (placed.exit_code, len(lines(placed))) == (0, 1) and "could not be asked" in placed.stderr


async def test_an_unset_variable_locks_nothing_and_says_so(site, cli):
    for arguments, cause in [
        (["--reason", "Work"], "--whole-site"),
        (["", "--reason", "Work"], "--whole-site"),
        ([" ", "--reason", "Work"], "--whole-site"),
        (["", "--whole-site", "--reason", "Work"], "--whole-site"),
        (["DOG-001", "--whole-site", "--reason", "Work"], "--whole-site"),
        (["\u200b", "--reason", "Work"], "robot"),
        (["DOG-01", "--reason", "Work"], "the platform has DOG-"),
        (["DOG-001", "--reason", "--stop"], "no text before --stop"),
        (["DOG-001", "--reason", "Work", "--key", "--stop"], "--key needs"),
        (["DOG-001", "--reason", ""], "reason"),
    ]:
        result = await cli("lockout", "place", *arguments)
        assert result.exit_code == 2 and cause in result.stderr, arguments
    assert await in_force(site) == []
    for command in (("lockout", "release"), ("drive", "end")):
        assert (await cli(*command, "")).exit_code == 2


@pytest.mark.real_time  # A release pauses, and virtual time stands still while the command's thread runs.
async def test_a_lockout_is_listed_and_released_and_its_text_stays_text(site, cli):
    placed = await cli(
        "lockout", "place", "DOG-001", "--reason", "[red]检修\u202e", "--json", caller="service"
    )
    lockout = json.loads(placed.stdout)["id"]
    listed = await cli("lockout", "list", caller="reader")
    assert (
        lines(listed)[1].startswith(f"{lockout} DOG-001") and "service in force [red]检修" in lines(listed)[1]
    )
    refused = await cli("lockout", "release", lockout, caller="other")
    assert refused.exit_code == 2 and "or an operator" in refused.stderr
    released = await cli("lockout", "release", f" {lockout.upper()}")
    assert "was released by operator" in released.stdout
    assert all(line.isprintable() for line in lines(listed) + lines(released))
    assert json.loads((await cli("lockout", "list", "--json")).stdout) == []
    assert (await cli("lockout", "list")).stderr == "No lockout is in force.\n"
    assert "released by operator" in (await cli("lockout", "list", "--released")).stdout
    assert (await cli("lockout", "release", "0" * 20)).exit_code == 1


async def test_a_robot_that_could_not_be_checked_is_not_shown_as_the_only_one_held(site, cli):
    site.fault("502_before", "dogPage", count=None)
    placed = await cli("lockout", "place", "DOG-01", "--reason", "Work")
    assert "of every robot, as DOG-01" in placed.stdout and "no robot gets a command" in placed.stderr


async def test_a_list_names_a_breach(site, cli):
    await lock(site)
    [run] = site.sim.station.scheduler.issue(site.sim.station.templates.get("TM-001"), "caller")
    await asyncio.sleep(6)
    assert f"BREACHED by {run.code}" in (await cli("lockout", "list")).stdout


async def test_a_lockout_that_may_hold_exits_with_4_and_one_that_cannot_with_3(site, cli):
    place = ("lockout", "place", "DOG-001", "--reason", "Work")
    async with Cutter(site) as cutter:
        cutter.budget = lambda: 10
        lost = await cli(*place, "--url", cutter.url)
    assert lost.exit_code == 4 and "run it again with --key" in lost.stderr
    assert ((await cli(*place, *lost.stderr.split()[-2:])).exit_code, len(await in_force(site))) == (0, 1)
    async with ledger_away(site):
        assert (await cli(*place)).exit_code == 4
    await site.stop()
    assert (await cli(*place)).exit_code == 3


async def test_a_drive_is_listed_and_ended(site, cli):
    joystick = await Joystick.of(site)
    assert lines(await cli("drive", "list"))[1].startswith(f"{joystick.id} DOG-001")
    assert json.loads((await cli("drive", "list", "--json")).stdout)[0]["driver"] == "service"
    assert (await cli("drive", "end", joystick.id, caller="other")).exit_code == 2
    ended = await cli("drive", "end", joystick.id)
    assert ended.stdout == "The drive of DOG-001 by service is over (ended, by operator).\n"
    assert json.loads((await cli("drive", "end", joystick.id, "--json")).stdout)["ending"] == "ended"
    assert (await cli("drive", "list")).stderr == "No drive is under way.\n"


async def test_the_ledger_is_listed_and_exported_by_drive(site, cli):
    await (await Joystick.of(site)).step()
    joystick = await Joystick.of(site)
    own = [(await joystick.step(command)).id for command in (FORWARD, HALT)]
    await site.call(*HALT)
    listed = await cli("ledger", "list", "--drive", joystick.id.upper(), "--json")
    assert [entry["id"] for entry in json.loads(listed.stdout)] == own[::-1]
    assert len(lines(await cli("ledger", "export", "--drive", joystick.id))) == 1 + len(own)
    assert f"Drive {joystick.id}" in lines(await cli("ledger", "show", own[0]))
    assert await site.entries(drive=joystick.id, state="unknown") == []
    assert (await site.get(f"/v1/ledger?drive={joystick.id}", caller="other")).json["items"] == []
