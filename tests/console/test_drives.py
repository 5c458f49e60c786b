"""Drives in the console: those under way, and each as one row of the history."""

import asyncio
import re

import pytest
from sqlalchemy import insert

from gateway.clock import new_id
from gateway.console import folding, search
from gateway.store import tables
from policies.rights import Role
from tests.console.support import add_history
from tests.rules.test_drives import Joystick


async def add_drive(database, times, robot="DOG-001"):
    row = {"id": new_id(times[0] - 0.5), "robot": robot, "driver": "service", "began_at": times[0] - 0.5}
    async with database.transaction() as connection:
        await connection.execute(insert(tables.drives), row | {"ended_at": times[-1], "ending": "silence"})
    await add_history(database, times, robot=robot, drive=row["id"])
    return row["id"]


def rows_of(page):
    return re.findall(r'<td><a href="/console/(?:entries/|history\?drive=)(\w{20})"', page.source)


async def pages_from(console, path):
    pages = []
    while path:
        pages.append(page := await console.get(path))
        older = re.search(r'rel="next" href="/console([^"]+)"', page.source)
        path = older and older[1].replace("&amp;", "&")
    return pages


async def test_an_operator_sees_a_drive_and_ends_it_within_its_limits(site, console, visit):
    await site.add_token("south", Role.OPERATOR, robots=("DOG-002",))
    joystick, limited = await Joystick.of(site), await visit(site, "south")
    steps = [(await joystick.step()).id for _ in range(3)]
    page = await limited.post(f"/drives/{joystick.id}/end")
    assert "Your token is limited" in page.text and "End the drive" not in page.text
    assert re.search(
        r"Drive of North yard \(DOG-001\) by service .* End the drive", (await console.get("/drives")).text
    )
    assert "No drive is under way" in (await console.post(f"/drives/{joystick.id}/end")).text
    assert await joystick.ending() == "ended"
    assert "no such drive" in (await console.post(f"/drives/{'0' * 20}/end")).text

    await asyncio.sleep(2)
    history = await console.get("/history")
    assert rows_of(history) == [joystick.id]
    assert "Steps and stops: 4 Succeeded 4 service Ended by operator" in history.text
    assert (await console.get("/history", drive=joystick.id.upper())).ids[1:] == steps[::-1]
    assert f"history?drive={joystick.id}" in (await console.get(f"/entries/{steps[0]}")).source
    assert len((await console.get("/history.csv", drive=joystick.id)).source.splitlines()) == 5


@pytest.mark.parametrize("query", ["", "?robot=DOG-001", "?caller=service"])
async def test_a_drive_longer_than_a_window_is_one_row_and_hides_nothing(site, console, monkeypatch, query):
    monkeypatch.setattr(search, "WINDOW", 100)
    database = site.gateway.database
    drive = await add_drive(database, range(2000, 2350))
    others = await add_history(database, [*range(1000, 1030), *(2000.25 + 5 * n for n in range(75))])
    pages = await pages_from(console, f"/history{query}")
    assert [rows_of(page) for page in pages] == [
        sorted([*others, drive], reverse=True)[first : first + 50] for first in (0, 50, 100)
    ]
    assert "Steps and stops: 350 Succeeded 350" in pages[1].text


async def test_a_search_finds_the_drives_of_its_robot_caller_and_days(site, console):
    database, day = site.gateway.database, 86400
    overnight = await add_drive(database, [2 * day - 1, 2 * day + 1])
    south = await add_drive(database, [3 * day + 9], "DOG-002")
    for query, found in {
        "robot=South yard": [south],
        "caller=other": [],
        "from=1970-01-03&to=1970-01-03&zone=UTC": [overnight],
        "from=1970-01-04&zone=UTC": [south],
    }.items():
        assert rows_of(await console.get(f"/history?{query}")) == found, query
    assert len((await console.get("/history", state="succeeded")).ids) == 3


async def test_a_page_counts_only_so_many_steps_and_examines_only_so_many_drives(site, console, monkeypatch):
    monkeypatch.setattr(folding, "COUNTED", 250)
    monkeypatch.setattr(search, "WINDOW", 2)
    drives = [await add_drive(site.gateway.database, range(n * 1000, n * 1000 + 250)) for n in (1, 2, 3)]
    first, second = await pages_from(console, "/history")
    assert (rows_of(first), rows_of(second)) == (drives[:0:-1], drives[:1])
    assert re.findall(r"Steps and stops: (\D*\d+)", first.text) == ["250", "more than 200"]
