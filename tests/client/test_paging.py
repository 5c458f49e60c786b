"""Paged queries as iterators, over lists that change meanwhile."""

import random

import pytest

from gateway.client import TransportError
from gateway.client.paging import walk
from tests.client.test_commands import client_of


class Pages:
    """A platform's list. `change` is called before each read."""

    def __init__(self, rows, change=lambda rows: None, *, limit=100, total=len):
        self.rows, self.reads = [*rows], 0
        self._change, self._limit, self._total = change, limit, total

    async def read(self, number, size):
        self._change(self.rows)
        self.reads, size = self.reads + 1, min(size, self._limit)
        assert self.reads < 1000
        records = [{"code": row} for row in self.rows[(number - 1) * size : number * size]]
        return {"records": records, "total": self._total(self.rows)}

    async def walked(self, keys=("code",)):
        return [row["code"] async for row in walk(self.read, keys)]


@pytest.mark.parametrize(("count", "reads"), [(0, 1), (1, 1), (100, 1), (101, 2), (250, 3), (5000, 58)])
async def test_a_list_at_rest_is_read_once_and_in_order(count, reads):
    pages = Pages(range(1, count + 1))
    assert await pages.walked() == pages.rows and pages.reads <= reads


@pytest.mark.parametrize(
    "platform", [{"limit": 20}, {"total": lambda _: None}, {"total": lambda _: 0}, {"total": lambda _: "999"}]
)
@pytest.mark.parametrize("count", [100, 250])
async def test_smaller_pages_and_a_wrong_total_lose_nothing(platform, count):
    pages = Pages(range(1, count + 1), **platform)
    assert await pages.walked() == pages.rows


async def test_rows_that_are_alike_all_count():
    assert len(await Pages([7] * 250).walked(keys=())) == 250


@pytest.mark.parametrize("seed", range(30))
async def test_a_row_that_stays_comes_once_whatever_is_added_and_removed(seed):
    dice, new = random.Random(seed), iter(range(1000, 10**6))
    added, removed = dice.choice([(0, 1), (5, 0), (1, 1), (7, 7), (0, 60)])

    def change(rows):
        for _ in range(min(removed, len(rows))):
            rows.pop(dice.randrange(len(rows)))
        for _ in range(added):
            rows.insert(dice.choice([0, len(rows)]), next(new))

    pages = Pages(range(1, 600), change)
    found = await pages.walked()
    assert len(found) == len(set(found)) and {row for row in pages.rows if row < 1000} <= set(found)


async def test_a_list_without_an_order_is_whole_or_says_that_it_is_not():
    assert sorted(await Pages(range(1, 251), random.Random(1).shuffle).walked()) == [*range(1, 251)]

    def hide_the_last(rows):
        rows[:100] = reversed(rows[:100])
        rows[100:] = rows[:50]

    with pytest.raises(TransportError, match="not complete"):
        await Pages(range(1, 151), hide_the_last).walked()


async def test_a_list_that_changes_faster_than_it_is_read_is_given_up():
    new = iter(range(1000, 10**6))

    def replace_many(rows):
        rows[:] = [*rows[150:], *(next(new) for _ in range(150))]

    with pytest.raises(TransportError, match="not complete"):
        await Pages(range(1, 600), replace_many).walked()


async def test_each_row_can_be_deleted_as_it_comes(site):
    made = {site.sim.station.add_template(f"Old {number}") for number in range(250)}
    async with client_of(site) as client:
        async for template in client.page_templates(task_name="Old"):
            site.sim.station.delete_template(template.task_code)
            made.remove(template.task_code)
    assert not made
