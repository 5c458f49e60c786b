"""The queue, and what can be done to many entries at once."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from itertools import groupby

from aiohttp import web

from gateway.commands.ledger import NoSuchEntry
from gateway.commands.ports import LedgerUnavailable
from gateway.console import urgency
from gateway.console.pages.entry import refusal_of, verdict_in
from gateway.console.visit import HOME, Visit, go_to
from gateway.store.alerts import count_open_alerts, open_alerts
from gateway.store.webhooks import read_webhooks
from policies.ledger import PastLooks
from policies.pasted import ENTRY_ID
from policies.states import IN_DOUBT, State
from policies.verdicts import VerdictRefused

_SHOWN = 100
_ALERTS_SHOWN = 20
_MOST_TICKED = 1000
_LOOKS_AWAITED = 20
_LOOK_PATIENCE = 6.0


async def show(visit: Visit) -> web.Response:
    shown, counts = await urgency.top(visit.gateway, _SHOWN), await urgency.counts(visit.gateway)
    alerts = await open_alerts(visit.gateway.database, _ALERTS_SHOWN)
    await visit.inventory.learn(
        [*(row.entry.command for row in shown), *(row.entry.command for row in alerts)]
    )
    return visit.page(
        "queue.html",
        groups=[
            (level.name.lower(), counts[level], list(rows))
            for level, rows in groupby(shown, lambda row: row.urgency)
        ],
        reasons=await urgency.last_reasons(visit.gateway, [row.entry.id for row in shown]),
        count=counts.total(),
        shown=len(shown),
        alerts=alerts,
        open_alerts=sum((await count_open_alerts(visit.gateway.database)).values()),
        halted=sum(bool(hook.last_error) for hook in await read_webhooks(visit.gateway.database)),
    )


async def look_at_all(visit: Visit) -> web.Response:
    """Look at every entry in doubt, and wait for the most urgent, so that the next page has their findings.

    The others take their turns in the background, which spares a platform that has only just come back.
    """
    commands, language = visit.gateway.commands, visit.language
    commands.ledger.require_open()
    urgent = await urgency.top(visit.gateway, _LOOKS_AWAITED)
    count, began_at = commands.confirmation.look_at_all(), visit.gateway.clock.now()
    found: Counter[str] = Counter()

    async def look(entry_id: str) -> None:
        with suppress(LedgerUnavailable, NoSuchEntry):
            entry = await commands.confirmation.look_now(entry_id)
            failed = commands.ledger.state.looks.get(entry_id, PastLooks()).failed_at >= began_at
            found["settled" if entry.state not in IN_DOUBT else "unread" if failed else "left"] += 1

    with suppress(TimeoutError):
        async with asyncio.timeout(_LOOK_PATIENCE), asyncio.TaskGroup() as looks:
            for row in urgent:
                looks.create_task(look(row.entry.id))
    settled = found["settled"]
    if (read := settled + found["left"]) or not count:
        text = language.say(
            "Entries looked at: {count}. Of those, now settled: {settled}.", count=read, settled=settled
        )
        visit.tell("good" if settled else "plain", text)
    if unread := found["unread"]:
        visit.tell("bad", language.say("Entries for which nothing could be read: {count}.", count=unread))
    if (rest := count - found.total()) > 0:
        visit.tell(
            "plain", language.say("Entries left to be looked at in the background: {count}.", count=rest)
        )
    return go_to(HOME)


async def mark_moot(visit: Visit) -> web.Response:
    language = visit.language
    chosen = [id_ for id_ in dict.fromkeys(visit.form.getall("entry", [])) if re.fullmatch(ENTRY_ID, id_)]
    if not 0 < len(chosen) <= _MOST_TICKED:
        visit.tell("bad", language.say("Tick the entries that no longer matter."))
        visit.keep_form()
        return go_to(HOME)
    if (body := verdict_in(visit, State.MOOT)) is None:
        return go_to(HOME)
    marked = 0
    for entry_id in chosen:
        try:
            await visit.gateway.commands.operators.give_verdict(
                entry_id, State.MOOT, operator=visit.operator, note=body.note
            )
        except VerdictRefused as refused:
            what = visit.words.command(refused.entry.command)
            visit.tell(
                "bad", language.say("{what}: {why}", what=what, why=refusal_of(visit, refused)), entry_id
            )
        else:
            marked += 1
    if marked:
        visit.tell("good", language.say("Entries marked moot: {count}.", count=marked))
        visit.forget_note("queue")
    else:
        visit.keep_form()
    return go_to(HOME)


async def acknowledge_restore(visit: Visit) -> web.Response:
    await visit.gateway.instance.acknowledge_restore()
    visit.tell("good", visit.language.say("The restore is acknowledged. Commands are sent again."))
    return go_to(HOME)


async def resume_clearing(visit: Visit) -> web.Response:
    await visit.gateway.commands.operators.resume_clearing(visit.operator)
    visit.tell("good", visit.language.say("Automatic clearing is on again."))
    return go_to(HOME)
