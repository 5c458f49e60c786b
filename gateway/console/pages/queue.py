"""The queue, and what can be done to many entries at once."""

import re
from itertools import groupby

from aiohttp import web

from gateway.console import urgency
from gateway.console.pages.entry import refusal_of, verdict_in
from gateway.console.visit import HOME, Visit, go_to
from gateway.store.webhooks import read_webhooks
from policies.pasted import ENTRY_ID
from policies.states import State
from policies.verdicts import VerdictRefused
from policies.webhooks import WebhookStatus

_SHOWN = 100
_MOST_TICKED = 1000


async def show(visit: Visit) -> web.Response:
    shown, counts = await urgency.top(visit.gateway, _SHOWN), await urgency.counts(visit.gateway)
    alerts = await urgency.recent_alerts(visit.gateway)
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
        halted=sum(
            hook.status is not WebhookStatus.READY for hook in await read_webhooks(visit.gateway.database)
        ),
    )


async def look_at_all(visit: Visit) -> web.Response:
    visit.gateway.commands.ledger.require_open()
    count = visit.gateway.commands.confirmation.look_at_all()
    visit.tell("plain", visit.language.say("Looking again at every entry in doubt ({count}).", count=count))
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
            await visit.gateway.commands.give_verdict(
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
    await visit.gateway.commands.resume_clearing(visit.operator)
    visit.tell("good", visit.language.say("Automatic clearing is on again."))
    return go_to(HOME)
