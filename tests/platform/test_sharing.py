"""Which queries share a read, and how long they wait for it."""

import asyncio

import pytest

from gateway.platform.errors import TimedOut
from gateway.platform.sharing import SharedReads
from gateway.telemetry import Metrics
from tests.virtual_time import Stopwatch

pytestmark = pytest.mark.virtual_time
KEY = ("dogPos", b"{}")


class Reader:
    """Its reads take the given seconds in turn, then 1 s each. Each gives its number."""

    def __init__(self, *seconds, turn=None):
        self.shared = SharedReads(5, Metrics().reads_saved.labels("test"), turn)
        self.seconds, self.count, self.error = list(seconds), 0, None

    async def _read(self, _):
        number = self.count = self.count + 1
        await asyncio.sleep(self.seconds.pop(0) if self.seconds else 1)
        if self.error:
            raise self.error
        return number

    def ask(self, after=0, key=KEY):
        async def ask():
            await asyncio.sleep(after)
            return await self.shared.get(key, self._read)

        return asyncio.create_task(ask())


async def test_a_query_shares_only_a_read_that_begins_after_it():
    reader = Reader(0.2, 0.2)
    asked = [reader.ask(after) for after in (0, 0.05, 0.1, 0.19, 0.21, 0.25)]
    assert await asyncio.gather(*asked) == [1, 2, 2, 2, 3, 3]


async def test_a_lone_query_and_an_unequal_one_wait_for_nothing():
    reader = Reader()
    with Stopwatch() as took:
        assert await asyncio.gather(reader.ask(), reader.ask(key=("dogPos", b"other"))) == [1, 2]
        assert await reader.ask() == 3
    assert took.seconds == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize("usual", [0.05, 2])
async def test_a_hung_read_holds_later_queries_for_less_than_their_own_would_take(usual):
    reader = Reader(usual, 1000, usual, usual)
    await reader.ask()
    hung = reader.ask()
    with Stopwatch() as took:
        assert await asyncio.gather(reader.ask(0.001), reader.ask(0.002)) == [3, 3]
    assert took.seconds < 1.6 * usual
    with Stopwatch() as took:
        await reader.ask()
    assert (took.seconds, hung.done()) == (pytest.approx(usual, abs=0.005), False)
    hung.cancel()


@pytest.mark.parametrize("at", [0.15, 0.5], ids=["waiting", "reading"])
@pytest.mark.parametrize("leaver", [0, 1])
async def test_leaving_harms_no_other(leaver, at):
    reader = Reader()
    asked = [reader.ask(after) for after in (0, 0.1, 0.11)]
    await asyncio.sleep(at)
    asked[leaver].cancel()
    assert await asked[2] == 2


async def test_a_failure_reaches_those_that_shared_it_and_no_later_query():
    reader = Reader()
    reader.error = TimedOut()
    asked = [reader.ask(after) for after in (0, 0.1, 0.11)]
    assert await asyncio.gather(*asked, return_exceptions=True) == [reader.error] * 3
    reader.error = None
    assert await reader.ask() == 3


async def test_queries_join_a_read_that_waits_for_its_turn_and_none_is_made_for_those_that_left():
    turn = asyncio.Lock()
    reader = Reader(turn=lambda: turn)
    async with turn:
        left, asked = reader.ask(key=("time",)), [reader.ask(), reader.ask(50)]
        await asyncio.sleep(60)
        left.cancel()
    assert (await asyncio.gather(*asked), reader.count) == ([1, 1], 1)
