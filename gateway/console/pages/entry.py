"""One entry: all that is known of it, a look, and a verdict."""

import asyncio
import re
from contextlib import suppress
from itertools import takewhile

from aiohttp import web

from gateway.api.ledger import VerdictBody
from gateway.commands.ledger import NoSuchEntry
from gateway.console import drawings, evidence, runs, urgency
from gateway.console.pages.lockouts import refusing
from gateway.console.pages.repeat import obstacle_to
from gateway.console.units import Units
from gateway.console.visit import Visit, go_to, path_of
from gateway.tasks import giving_way
from policies.alerts import calls_for_stop, stop_for
from policies.entry import Entry
from policies.fields import MAX_CODE, MAX_NOTE
from policies.judgement import Evidence
from policies.looks import can_be_looked_at
from policies.pasted import ENTRY_ID
from policies.readings import found_codes
from policies.robots import named_by
from policies.states import IN_DOUBT, State
from policies.validation import Invalid, validate
from policies.verdicts import VERDICTS, VerdictRefused, clearable_at, why_not

_CHAIN = 10
"""How many repeats are shown on either side of an entry."""


async def show(visit: Visit) -> web.Response:
    gateway, entry = visit.gateway, await visit.entry()
    detail, alerts = await gateway.review.detail(entry), await gateway.review.open_alerts(entry.id)
    history, command, now = detail.history, entry.command, gateway.clock.now()
    await visit.inventory.learn([command])
    units = Units(gateway.settings.confirm, visit.language)
    latest = detail.reading.evidence if detail.reading else Evidence()

    def table(shown: Evidence | None) -> str | None:
        """Evidence as HTML. A batch's has a row for each of up to 10,000 codes."""
        rows = evidence.rows(shown, command, visit.words, units) if shown else []
        return visit.part("evidence.html", rows=rows) if rows else None

    def evidence_tables() -> list[str | None]:
        """The latest reading's, and that of each step with other evidence."""
        return [
            table(latest),
            *(None if step.evidence == latest else table(step.evidence) for step in history),
        ]

    latest_table, *tables = await asyncio.to_thread(giving_way, evidence_tables)
    road_map = None
    if named_by(command) and drawings.has_positions(latest):
        road_map = drawings.positions(latest, await visit.inventory.road_map(command.codes[0]), units)
    in_this_state = takewhile(lambda step: step.state is entry.state, reversed(history))
    found = found_codes(detail) if command.makes else []
    taken = await runs.owners(visit, entry, found) if found else {}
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
        finding=next((step for step in reversed(history) if not step.by.startswith("operator:")), None),
        reading=detail.reading,
        last_look=detail.last_look,
        candidates=[code for code in found if code not in taken],
        road_map=road_map,
        aim=drawings.aim(latest),
        latest_table=latest_table,
        tables=tables,
        ids_in=lambda step: re.findall(ENTRY_ID, step.detail) if step.by == "gateway" else [],
        verdicts={verdict: why_not(entry, verdict, now) for verdict in VERDICTS},
        clearable_at=clearable_at(gateway.commands.ledger.state, entry, now),
        alerts=alerts,
        lockouts=await refusing(visit, entry, [step.detail for step in history]),
        stop=stop_for(command) if calls_for_stop(entry, [raised.alert for raised in alerts]) else None,
        offers_runs=command.action == "issue"
        and (any(step.alert for step in history) or bool(found and not entry.took_effect)),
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
    confirmation, language, entry = visit.gateway.commands.confirmation, visit.language, await visit.entry()
    earlier = confirmation.latest.get(entry.id)
    await confirmation.look_now(entry.id)
    latest = confirmation.latest.get(entry.id)
    if not visit.exchange.is_present():  # Its notice would turn up on some later page.
        return go_to(path_of(entry.id))
    if latest is None or latest is earlier:
        visit.tell("plain", language.say("The entry is settled, so the gateway did not look."))
    elif latest.look.failed:
        visit.tell(
            "warn", language.say("The look got no reading. {why}", why=language.say(latest.look.summary))
        )
    else:
        visit.tell("plain", language.say(latest.look.summary))
    return go_to(path_of(entry.id))


async def give_verdict(visit: Visit) -> web.Response:
    entry = await visit.entry()
    if body := verdict_in(visit, visit.form.get("verdict", "")):
        try:
            entry = await visit.gateway.review.give_verdict(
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
    """The form's verdict, or None, with a notice, if it is not valid. A code counts only beside `applied`."""
    note = visit.form.get("note", "")
    code = visit.form.get("found") or visit.form.get("result")
    result = code if verdict == State.APPLIED else None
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
        return language.say("Your verdict was not recorded. {why}", why=language.say(refused.reason))
    return language.say(
        "Your verdict was not recorded: {who} had settled it as “{state}” at {time}.",
        who=visit.words.actor(entry.changed_by),
        state=visit.words.state(entry.state),
        time=language.time(entry.changed_at),
    )
