"""One entry: all that is known of it, a look, and a verdict."""

import asyncio
import re
from contextlib import suppress
from itertools import takewhile

from aiohttp import web

from gateway.api.ledger import VerdictBody
from gateway.commands.ledger import NoSuchEntry
from gateway.console import drawings, evidence, urgency
from gateway.console.pages.repeat import obstacle_to
from gateway.console.visit import Visit, go_to, path_of
from gateway.tasks import giving_way
from policies.entry import Entry
from policies.fields import MAX_CODE, MAX_NOTE
from policies.judgement import Evidence
from policies.looks import can_be_looked_at
from policies.pasted import ENTRY_ID
from policies.states import IN_DOUBT, State
from policies.validation import Invalid, validate
from policies.verdicts import VERDICTS, VerdictRefused, why_not

_CHAIN = 10
"""How many repeats are shown on either side of an entry."""


async def show(visit: Visit) -> web.Response:
    gateway, entry = visit.gateway, await visit.entry()
    detail = await gateway.entries.detail(entry)
    history, command, now = detail.history, entry.command, gateway.clock.now()
    await visit.inventory.learn([command])

    def evidence_tables() -> list[str | None]:
        """Each step's. A batch's has a row for each of up to 10,000 codes."""
        rows = (step.evidence and evidence.rows(step.evidence, command, visit.words) for step in history)
        return [None if each is None else visit.part("evidence.html", rows=each) for each in rows]

    tables = await asyncio.to_thread(giving_way, evidence_tables)
    seen = next((step for step in reversed(history) if step.evidence), None)
    latest = seen.evidence if seen and seen.evidence else Evidence()
    road_map = None
    if command.targets[0].startswith("robot:") and drawings.has_positions(latest):
        road_map = drawings.positions(latest, await visit.inventory.road_map(command.codes[0]))
    in_this_state = takewhile(lambda step: step.state is entry.state, reversed(history))
    return visit.page(
        "entry.html",
        entry=entry,
        history=history,
        waiting=detail.waiting,
        in_doubt=entry.state in IN_DOUBT,
        can_be_looked_at=can_be_looked_at(entry),
        may_be_moving=urgency.may_be_moving(command),
        lost=next((step for step in history if step.state in IN_DOUBT), None),
        entered=min(in_this_state, key=lambda step: step.at, default=None),
        seen=seen,
        candidates=evidence.candidates(latest),
        road_map=road_map,
        aim=drawings.aim(latest),
        tables=tables,
        ids_in=lambda step: re.findall(ENTRY_ID, step.detail) if step.by == "gateway" else [],
        verdicts={verdict: why_not(entry, verdict, now) for verdict in VERDICTS},
        obstacle=await obstacle_to(visit, entry),
        chain=await _chain(visit, entry),
        following=await urgency.following(gateway, entry.id),
    )


async def _chain(visit: Visit, entry: Entry) -> list[Entry]:
    ledger, earlier, later = visit.gateway.commands.ledger, [entry], [entry]
    with suppress(NoSuchEntry):  # Old entries are removed.
        while len(earlier) <= _CHAIN and (entry_id := earlier[-1].repeat_of):
            earlier.append(await ledger.get(entry_id))
    with suppress(NoSuchEntry):
        while len(later) <= _CHAIN and (entry_id := later[-1].repeated_by):
            later.append(await ledger.get(entry_id))
    return earlier[::-1] + later[1:]


async def look(visit: Visit) -> web.Response:
    entry = await visit.gateway.commands.confirmation.look_now((await visit.entry()).id)
    state = visit.words.state(entry.state)
    visit.tell("plain", visit.language.say("The gateway has looked. The entry is now: {state}.", state=state))
    return go_to(path_of(entry.id))


async def give_verdict(visit: Visit) -> web.Response:
    entry = await visit.entry()
    if body := verdict_in(visit, visit.form.get("verdict", "")):
        try:
            entry = await visit.gateway.commands.give_verdict(
                entry.id, State(body.verdict), operator=visit.operator, note=body.note, result=body.result
            )
        except VerdictRefused as refused:
            visit.tell("bad", refusal_of(visit, refused))
            visit.keep_form()
        else:
            state = visit.words.state(entry.state)
            visit.tell("good", visit.language.say("Your verdict is recorded: {state}.", state=state))
            visit.forget_note(entry.id)
    return go_to(path_of(entry.id))


def verdict_in(visit: Visit, verdict: str) -> VerdictBody | None:
    """None, with a notice, if the form is not valid. Its field for a code shows only beside `applied`."""
    note = visit.form.get("note", "").replace("\r\n", "\n")
    result = visit.form.get("result") if verdict == State.APPLIED else None
    try:
        return validate(VerdictBody, {"verdict": str(verdict), "note": note, "result": result})
    except Invalid as invalid:
        language = visit.language
        messages = {
            "verdict": language.say("Choose a verdict."),
            "note": language.say("Write what you checked, in at most {count} characters.", count=MAX_NOTE),
            "result": language.say("A code has at most {count} characters.", count=MAX_CODE),
        }
        for fault in invalid.faults:
            visit.tell("bad", messages[fault.field])
        visit.keep_form()
        return None


def refusal_of(visit: Visit, refused: VerdictRefused) -> str:
    entry, language = refused.entry, visit.language
    if entry.is_unresolved:
        return language.say(refused.reason)
    return language.say(
        "Your verdict was not recorded: {who} had settled it as “{state}” at {time}.",
        who=visit.words.actor(entry.changed_by),
        state=visit.words.state(entry.state),
        time=language.time(entry.changed_at),
    )
