"""The retry policy by itself. What reaches the platform's socket is counted in `tests/test_attempts.py`."""

import asyncio

import pytest

from gateway.platform import retries
from gateway.platform.errors import ConnectionLost, HttpError, TimedOut, Unreachable, Unreadable
from gateway.platform.retries import with_retries
from policies.catalogue import OPERATIONS, Kind

QUERY = OPERATIONS["time"]


def attempts(outcomes):
    """An attempt that takes the next of `outcomes` off the list, and raises it if it is an error."""

    async def attempt():
        if isinstance(outcome := outcomes.pop(0), BaseException):
            raise outcome
        return outcome

    return attempt


async def test_a_first_attempt_that_succeeds_never_enters_tenacity(monkeypatch):
    monkeypatch.delattr(retries, "AsyncRetrying")
    assert await with_retries(QUERY, attempts(["answer"]), retry=True) == "answer"


@pytest.mark.parametrize("second", [TimedOut(), HttpError(500), Unreadable()])
async def test_the_second_failure_is_the_one_that_is_raised(second):
    with pytest.raises(type(second)):
        await with_retries(QUERY, attempts([ConnectionLost(), second, "answer"]), retry=True)


async def test_a_command_gets_no_second_attempt_even_from_the_policy():
    for operation in (each for each in OPERATIONS.values() if each.kind is Kind.COMMAND):
        with pytest.raises(Unreachable):
            await with_retries(operation, attempts([Unreachable(), "answer"]), retry=True)


@pytest.mark.parametrize("before", [[], [TimedOut()]], ids=["first", "second"])
async def test_a_cancelled_attempt_is_the_last(before):
    with pytest.raises(asyncio.CancelledError):
        await with_retries(QUERY, attempts([*before, asyncio.CancelledError(), "answer"]), retry=True)
