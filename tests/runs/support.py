"""Asking a gateway about runs."""

import asyncio

from gateway.simulator.queries import QUERIES
from tests.site import ISSUE


def prefer(wait):
    return {} if wait is None else {"Prefer": f"wait={wait}"}


def now():
    return asyncio.get_running_loop().time()


async def issued(site):
    return (await site.call(*ISSUE)).data


async def ask(site, code, wait=None, caller="reader"):
    return await site.get(f"/v1/runs/{code}", caller=caller, headers=prefer(wait))


async def standing(site, code, wait=None, caller="reader"):
    """The run's `status` and `ended`."""
    reply = await ask(site, code, wait, caller)
    assert reply.status == 200, reply.body
    return reply.json["status"], reply.json["ended"]


def answer_with(monkeypatch, operation, change):
    """The platform's answers to a query pass through `change`, for what the simulator is not known to do."""
    usual = QUERIES[operation]
    monkeypatch.setitem(QUERIES, operation, lambda station, fields: change(usual(station, fields)))


def rows_with(**fields):
    return lambda page: page | {"records": [row | fields for row in page["records"]]}
