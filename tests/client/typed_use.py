"""What an editor knows of the client. `make lint` has mypy check this, and a needless `ignore` fails too."""

from collections.abc import AsyncIterator, Iterator
from datetime import date
from pathlib import Path
from typing import assert_type

from gateway.client import Client, Outcome, Run, Step, SyncClient, SyncRun
from gateway.client.records import Execution, Position, Robot
from gateway.client.views import ResultFile, RunStatus


def blocking(site: SyncClient) -> None:
    run = assert_type(site.patrol("TM-001", key="round"), SyncRun)
    assert_type(run.wait(timeout=60).status, RunStatus)
    for result in run.results():
        for file in assert_type(result.files, list[ResultFile]):
            assert_type(site.download(file, "pictures/"), Path)
    assert_type(site.page_tasks(patrol_start_time=date(2026, 3, 2)), Iterator[Execution])
    assert_type(site.get_template("TM-001").point_count, int | None)
    assert_type(site.control_task("TE-1", 2, key="pause"), Outcome)
    with site.drive("DOG-001") as drive, site.lockout("DOG-002", "Work") as lockout:
        assert_type(drive.step(1, 0.3), Step)
        assert_type(lockout.warnings, list[str])
    site.page_dogs(name="North")  # type: ignore[call-arg]
    site.control_dog("DOG-001", "motion", 1)  # type: ignore[arg-type]
    site.issue_task()  # type: ignore[call-arg]
    print(run.results()[0].fiels)  # type: ignore[attr-defined]


async def awaited(site: Client) -> None:
    run = assert_type(await site.patrol("TM-001"), Run)
    assert_type((await run.results())[0].alarmed, bool)
    assert_type(site.page_dogs(dog_name="North"), AsyncIterator[Robot])
    assert_type(await site.get_dog_position("DOG-001", max_age=2), Position | None)
    await site.switch_template("TM-001", enabled=True)  # type: ignore[call-arg]
