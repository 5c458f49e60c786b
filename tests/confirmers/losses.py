"""Losing a command on purpose, and reading what the gateway makes of it."""

import asyncio
import inspect

from tests.site import eventually, without_pursuit

REPLY_LOST, NEVER_ARRIVED = "drop_after", "drop_before"
BOTH_LOSSES = [(REPLY_LOST, "applied"), (NEVER_ARRIVED, "not_applied")]
PERSON = "needs_review"
OPEN = "unknown"


async def lose(site, loss, operation, body, meanwhile=None):
    """Send a command into `loss`, and run `meanwhile` before any confirmer can look. Returns the entry's id."""
    sim, before = site.sim, len(site.sim.arrivals(operation))
    fault = site.fault(loss, operation, hold="before" if loss == NEVER_ARRIVED else "after")
    call = asyncio.create_task(site.call(operation, body, headers=without_pursuit(operation, body)))
    await sim.arrived(operation, before + 1)
    await eventually(lambda: loss == NEVER_ARRIVED or sim.arrivals(operation)[before].acted)
    if meanwhile and inspect.isawaitable(doing := meanwhile()):
        await doing
    sim.release(fault)
    reply = await call

    async def has_left_sending():
        return (await site.entry(reply.id))["state"] != "sending"

    await eventually(has_left_sending)
    return reply.id


async def judged(site, entry_id):
    """The entry after quiet, and more looks, far enough apart, than any verdict needs."""
    timing = site.settings.commands
    await asyncio.sleep(timing.reply_timeout + 1.1 * timing.settle)
    for _ in range(3):
        await asyncio.sleep(timing.settle / 9)
        assert (await site.post(f"/v1/ledger/{entry_id}/confirm")).status == 200
    return await site.entry(entry_id)


async def outcome(site, loss, operation, body, meanwhile=None):
    return await judged(site, await lose(site, loss, operation, body, meanwhile))


def last_look(entry):
    return [step for step in entry["history"] if step["by"].startswith("confirmer:")][-1]


def told(entry, words):
    """Whether the entry waits for a person, who has been told `words`."""
    return entry["state"] == PERSON and words in last_look(entry)["reason"]
