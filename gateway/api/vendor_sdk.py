"""Callers that use the vendor's SDK, which can send none of the gateway's headers."""

from contextlib import suppress

from aiohttp import web

from gateway.api.routes import Exchange
from gateway.commands.ports import LedgerUnavailable
from policies.call import Call, Outcome
from policies.entry import Entry
from policies.problems import Problem
from policies.states import State
from policies.timing import MAX_WAIT

_PRESENCE_PAUSE = 1.0
"""Seconds between checks that the caller is still there."""


def is_caller(request: web.Request) -> bool:
    return request.headers.get("User-Agent", "").startswith("station-openapi-java")


async def await_result(exchange: Exchange, call: Call, outcome: Outcome) -> Outcome:
    """Hold back "unknown" until the SDK hangs up. It cannot say how long it waits, and its timeout means the same."""
    if not isinstance(outcome, Problem) or outcome.code != "RESULT_UNKNOWN" or not (entry := outcome.entry):
        return outcome
    gateway, deadline = exchange.gateway, exchange.arrived_at + MAX_WAIT
    ledger = gateway.commands.ledger
    while not _needs_no_wait(entry) and (now := gateway.clock.now()) < deadline:
        if gateway.closing.is_set() or not exchange.is_present() or not ledger.is_open.is_set():
            break
        entry = await ledger.until(entry, _needs_no_wait, min(deadline, now + _PRESENCE_PAUSE))
    with suppress(LedgerUnavailable):
        return outcome if entry.is_unresolved else await gateway.commands.late_outcome(call, entry)
    return outcome


def _needs_no_wait(entry: Entry) -> bool:
    """Whether it is settled, or its reply is lost and it is a stop to send again or waits for a person."""
    is_lost = entry.ended_at is not None
    return not entry.is_unresolved or (
        is_lost and (entry.command.is_stop or entry.state is State.NEEDS_REVIEW)
    )
