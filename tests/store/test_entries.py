import pytest
from sqlalchemy import event

from gateway.store.database import Database
from gateway.store.entries import Entries
from gateway.store.search import Filter
from policies.states import State


@pytest.mark.parametrize(
    ("where", "index"),
    [
        (Filter(caller="a", request_id="r"), "entries_by_request_id requests_by_id"),
        (Filter(caller="a", robots=["DOG-1"]), "targets_by_code robots_by_code"),
        (Filter(caller="a", drive="d", states=[State.MOOT], robots=["DOG-1"]), "entries_by_drive"),
        (Filter(caller="a", key="k", operation="issue"), "entries_by_key"),
        (Filter(caller="a", states=[State.UNKNOWN], target="TM-1"), "entries_by_state"),
        (Filter(caller="a", states=[State.SUCCEEDED], target="TM-1"), "targets_by_code"),
        (Filter(caller="a", states=[State.SUCCEEDED]), "entries_by_caller"),
    ],
)
async def test_a_page_walks_the_index_of_its_most_telling_filter(database, writer, where, index):
    if database.file is None:
        pytest.skip("it reads SQLite's plan")
    asked = []
    async with database.reading() as connection:
        event.listen(connection.sync_engine, "before_cursor_execute", lambda *call: asked.append(call[2:4]))
        await Entries(database, writer).page(where, 50)
        plans = [
            (await connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values)).all()
            for sql, values in [*asked]
        ]
        assert [plan[0][-1].split("INDEX ")[1].split()[0] for plan in plans] == index.split()


async def test_closing_the_database_closes_a_connection_that_is_still_in_use(database_url):
    database = Database(database_url)
    if database.file is None:
        pytest.skip("it looks at SQLite's driver")
    async with database.reading() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        await database.close()
        with pytest.raises(ValueError, match="no active connection"):
            await driver.execute("SELECT 1")
        await connection.invalidate()
