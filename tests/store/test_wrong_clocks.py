"""A machine that starts with its clock years out."""

import asyncio
import time
from datetime import datetime

import pytest

from policies.elapsed import DAY, cutoff
from tests.databases import sqlite_only
from tests.site import HALT, ISSUE
from tests.test_clock import shift

YEARS = 5 * 365 * DAY
HOURS = [3600.0 * hour for hour in range(1000, 1100)]


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        (HOURS, HOURS[-25]),
        (HOURS[:24], 0),
        ([*HOURS, HOURS[-1] + YEARS], HOURS[-25]),
        ([*HOURS, *(HOURS[-1] + n * YEARS for n in range(1, 99))], HOURS[-25]),
        ([*HOURS, *(at + YEARS for at in HOURS[:11])], HOURS[-15]),
        ([*(at - YEARS for at in HOURS[:5]), *HOURS[:5]], 0),
    ],
)
def test_only_time_that_was_seen_to_pass_counts(readings, expected):
    assert cutoff(readings, DAY) == expected


async def clock_warning(site):
    return (await site.get("/health")).json["clockWarning"]


@pytest.mark.parametrize("is_upgrade", [False, pytest.param(True, marks=sqlite_only)])
async def test_a_clock_that_is_years_ahead_removes_nothing_and_dates_nothing(
    site, monkeypatch, logs, is_upgrade
):
    first = await site.call(*ISSUE, key="k")
    await asyncio.sleep(65)
    await site.stop()
    if is_upgrade:
        site.settings.state_file("clock").unlink()
    shift(monkeypatch, YEARS)
    await site.restart()
    stop = await site.call(*HALT)
    await asyncio.sleep(65)
    assert (
        "this machine's clock says" in await clock_warning(site) and b"clock is in doubt" in logs.getvalue()
    )
    assert (await site.call(*ISSUE, key="k")).data == first.data

    shift(monkeypatch, 0)
    await site.restart()
    assert await clock_warning(site) is None
    assert datetime.fromisoformat((await site.entry(stop.id))["createdAt"]).timestamp() < time.time() + 5


async def test_a_jump_that_the_platform_shares_dates_entries_but_removes_none(site, monkeypatch):
    first = await site.call(*ISSUE, key="k")
    await asyncio.sleep(65)
    shift(monkeypatch, YEARS)
    site.sim.options.clock_offset_seconds = YEARS
    await site.restart()
    await asyncio.sleep(65)
    assert "1825.0 days that the gateway did not see pass" in await clock_warning(site)
    assert (await site.call(*ISSUE, key="k")).data == first.data


@pytest.mark.parametrize("was_used", [False, True])
async def test_a_clock_that_was_years_behind_and_is_corrected_removes_nothing(
    start_site, monkeypatch, was_used
):
    shift(monkeypatch, 0 if was_used else -YEARS)
    site = await start_site()
    await site.call(*HALT)
    shift(monkeypatch, -YEARS)
    await site.restart()
    first = await site.call(*ISSUE, key="k")
    await asyncio.sleep(65)
    assert bool(await clock_warning(site)) == was_used

    shift(monkeypatch, 0)
    await site.restart()
    await asyncio.sleep(65)
    assert (await site.call(*ISSUE, key="k")).data == first.data
    assert bool(await clock_warning(site)) != was_used


async def test_after_a_long_rest_the_clock_catches_up_once_the_platform_is_back(site, monkeypatch):
    await asyncio.sleep(1)
    shift(monkeypatch, YEARS)
    site.sim.options.clock_offset_seconds = YEARS
    site.fault("502_before", "time", count=3)
    await site.restart()
    assert "this machine's clock says" in await clock_warning(site)
    await asyncio.sleep(30)
    assert await clock_warning(site) is None
