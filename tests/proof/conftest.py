import contextlib
import sqlite3
from collections import Counter

import pytest

from tests.processes import Deployment
from tests.proof.record import UNRESOLVED, read_claims

BRIEF = {"wait": 5, "reply_timeout": 2, "settle": 0.2}
"""After a kill, nothing is cleared before `reply_timeout` and `settle` have passed."""


@pytest.fixture
async def deployment(tmp_path, database_url):
    async with Deployment(tmp_path, database_url, forked=True, commands=BRIEF) as deployment:
        yield deployment


async def assert_whole(database_url, arrivals):
    """The file is sound, each entry agrees with its history, and each of `arrivals` has an entry of its own."""
    if database_url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as file:
            assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert file.execute("PRAGMA foreign_key_check").fetchall() == []
            holders = {entry_id for (entry_id,) in file.execute("SELECT entry_id FROM holds")}
            states = dict(file.execute("SELECT id, state FROM entries WHERE operation = 'issue'"))
            assert holders == {entry_id for entry_id, state in states.items() if state in UNRESOLVED}
    claims = (await read_claims(database_url)).values()
    for claim in claims:
        assert [step.version for step in claim.steps] == list(range(1, claim.row.version + 1))
        assert claim.steps[-1].state == claim.row.state
    recorded = Counter(claim.row.request_id for claim in claims)
    assert Counter(arrival["request_id"] for arrival in arrivals) <= recorded
