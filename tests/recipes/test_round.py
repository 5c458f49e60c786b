"""The recipe "Schedule a round"."""

import re

import pytest

from gateway.simulator.station.executions import Execution
from tests.recipes.reader import Shell, blocks, swapped
from tests.site import FORWARD

TOKEN, SCRIPT, CRONTAB = blocks("Schedule a round")


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path / "my home")
    (shell.home / "round.sh").write_text(SCRIPT)
    shell.install("sleep", "")
    shell.install("date", 'exec /bin/date -d "$(cat ~/now)" "$@"')
    return shell


async def cron(shell, at, crontab=CRONTAB):
    """Run its job as crontab(5) says: with only the table's variables, and up to the first bare `%`."""
    (shell.home / "now").write_text(at)
    *settings, job = swapped(crontab, "/opt/station-gateway/bin", str(shell.bin)).splitlines()
    command = re.split(r"(?<!\\)%", job.split(maxsplit=5)[5])[0].replace(r"\%", "%")
    return await shell.run(command, dict(line.split("=", 1) for line in settings))


@pytest.mark.real_time
async def test_a_slot_has_one_patrol_through_a_lost_reply_and_a_retry(
    start_site, shell, database_url, monkeypatch
):
    site = await start_site(sim={"patrol_seconds": 0, "file_bytes": 100})
    monkeypatch.setattr(Execution, "alarmed", lambda _, index: index == 1)
    await shell.beside(site, database_url).output(TOKEN)
    await site.gateway.tokens.refresh()
    crontab = swapped(CRONTAB, "http://127.0.0.1:8080", site.url)
    site.fault("drop_after", "issue")
    site.fault("refuse", "result/resource")

    mail = await cron(shell, "2026-03-02 08:00", crontab)

    [run] = site.sim.patrols("TM-001")
    assert (mail.returncode, mail.stderr, run.status) == (8, "", "1")
    assert f"{run.code} finished" in mail.stdout and mail.stdout.count("ALARM 2") == 1
    assert len([*(shell.home / "rounds" / "TM-001-2026-03-02-0800").iterdir()]) == 2
    token = shell.home / "round.token"
    site.tokens["rounds"] = token.read_text().strip()
    assert token.stat().st_mode & 0o077 == 0
    assert (await site.call(*FORWARD, caller="rounds")).code == "FORBIDDEN"


@pytest.mark.parametrize(
    ("codes", "tries"),
    [("0", 1), ("1", 1), ("2", 1), ("5", 1), ("8", 1), ("3 4 0", 3), ("6 7 8", 3), ("4 4 4 0", 3)],
)
async def test_only_what_is_not_over_is_retried_with_its_key_and_only_a_failure_is_mailed(
    shell, codes, tries
):
    """tests/test_patrol_cli.py shows when the real command exits with each code."""
    (shell.home / "round.token").write_text("secret\n")
    stand_in = f'echo "$4 $STATION_GATEWAY_TOKEN" >>tries; echo why >&2; set -- {codes}; shift $(($(wc -l <tries) - 1))'
    shell.install("station-gateway", f"{stand_in}; exit $1")

    mail = await cron(shell, "2026-03-02 20:00")

    code, key = int(codes.split()[tries - 1]), "TM-001-2026-03-02-2000"
    assert (shell.home / "tries").read_text() == f"{key} secret\n" * tries
    assert (mail.returncode, mail.stderr) == (code, "")
    assert mail.stdout == (f"Round {key} ended with exit code {code}\nwhy\n" if code else "")
