"""The retry policy for calls to the platform: how many attempts each gets, and after which failures."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from gateway.platform.connections import needs_fresh_connection
from gateway.platform.errors import TransportError
from policies.catalogue import ATTEMPTS, Operation

T = TypeVar("T")


async def with_retries(operation: Operation, attempt: Callable[[], Awaitable[T]], *, retry: bool) -> T:
    """The result of the first `attempt` that succeeds. If none does, the last one's error is raised.

    The limit comes from the operation's kind and `retry` can only lower it, so a command is never repeated.
    """
    try:
        return await attempt()
    except TransportError as error:
        failures = [error]

    # Tenacity would add a fifth to the cost of every query, so it starts here, from the first failure.
    async def replay_or_attempt() -> T:
        if failures:
            raise failures.pop()
        before = needs_fresh_connection.set(True)
        try:
            return await attempt()
        finally:
            needs_fresh_connection.reset(before)

    policy = AsyncRetrying(
        stop=stop_after_attempt(ATTEMPTS[operation.kind] if retry else 1),
        retry=retry_if_exception_type(TransportError),
        reraise=True,
    )
    return await policy(replay_or_attempt)
