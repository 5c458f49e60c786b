"""Sending a command again: whether it can be, the question, and the send."""

from dataclasses import dataclass

from aiohttp import web

from gateway.commands.ports import LedgerUnavailable
from gateway.console import runs
from gateway.console.consequences import consequence
from gateway.console.visit import LIMITED, Visit, go_to, path_of
from gateway.store.search import Filter
from policies import refusals
from policies.call import Answer, AskPlatform, Call, Preview, Send, Wait, Withhold
from policies.entry import Entry, say
from policies.problems import Problem
from policies.states import State
from policies.verdicts import VerdictRefused

_LATER_SHOWN = 5
_HELD = say("Another command for the same equipment is unresolved. Settle that one first.")
_STOPPED = say("A stop came after it, and sending it again would undo that stop.")
_REPLACED = say("A newer command came after it, and sending it again would undo that command.")
_APPLIED = say("Nothing was sent: a last look found that it took effect after all.")
_UNREAD = "?"
"""Among the runs that an operator sends it despite, this stands for a list that could not be read."""
_REFUSALS = {
    "BLOCKED": _HELD,
    "FORBIDDEN": LIMITED,
    "EXPIRED": say("Its caller set a Not-After time, which has passed."),
    "LOCKED_OUT": say(
        "Nothing was sent: the robot is locked out, or was after this command was first tried."
    ),
    "IN_USE": say("Nothing was sent: someone is driving the robot."),
    "SUPERSEDED": say("Nothing was sent: a stop came after it, or it no longer applies."),
    "ALREADY_APPLIED": say("The same command has taken effect since."),
    "PARTLY_APPLIED": say("Nothing was sent: part of it has taken effect after all."),
}


@dataclass(frozen=True, slots=True)
class Obstacle:
    text: str
    link: str | None = None
    """The id of the entry that is in the way."""


async def obstacle_to(visit: Visit, entry: Entry) -> Obstacle | None:
    """Why a repeat is not offered: what the engine would decide now. It decides afresh when asked to send."""
    if entry.repeated_by:
        return await _already_repeated(visit, entry.repeated_by)
    try:
        call = await _repeat_call(visit, entry)
        if reason := visit.why_read_only:
            return Obstacle(visit.language.say(reason))
        return _in_words(visit, await visit.gateway.commands.preview(call))
    except VerdictRefused as refused:
        return Obstacle(visit.language.say(refused.reason))
    except LedgerUnavailable as error:
        return _in_words(visit, refusals.ledger_unavailable(str(error)))


async def _repeat_call(visit: Visit, entry: Entry) -> Call:
    commands, request_id = visit.gateway.commands, visit.exchange.request_id
    call = await commands.operators.repeat_call(entry.id, operator=visit.operator, request_id=request_id)
    call.permit = visit.gateway.permits.of(visit.exchange.caller)
    return call


def _in_words(visit: Visit, decision: Preview) -> Obstacle | None:
    language = visit.language
    match decision:
        case Send() | Wait() | AskPlatform():
            return None
        case Withhold(by=Entry() as newer):
            return Obstacle(language.say(_STOPPED if newer.command.is_stop else _REPLACED), newer.id)
        case Withhold(code=code):
            return Obstacle(language.say(_REFUSALS[code]))
        case Answer():
            return Obstacle(language.say(_APPLIED))
        case Problem(code=code, entry=other) if code in _REFUSALS:
            return Obstacle(language.say(_REFUSALS[code]), other.id if other else None)
    if decision.detail == refusals.held_after_restore().detail:
        return Obstacle(language.say("Commands are held until the restore is acknowledged."))
    return Obstacle(
        language.say(
            "Nothing was sent: the gateway could not make sure that it is safe ({code}).", code=decision.code
        )
    )


async def _already_repeated(visit: Visit, repeat_id: str) -> Obstacle:
    repeat = await visit.gateway.commands.ledger.get(repeat_id)
    history = (await visit.gateway.entries.detail(repeat)).history
    who = visit.words.actor(history[0].by if history else repeat.changed_by)
    text = visit.language.say(
        "It was already sent again by {who} at {time}.", who=who, time=visit.language.time(repeat.created_at)
    )
    return Obstacle(text, repeat.id)


async def sent_since(visit: Visit, entry: Entry) -> list[Entry]:
    """The latest entries for the same target, with their names learnt."""
    since = Filter(target=entry.command.codes[0], since=entry.created_at)
    later = [other for other in await visit.gateway.entries.page(since, _LATER_SHOWN) if other.id != entry.id]
    await visit.inventory.learn(other.command for other in (entry, *later))
    return later


async def _doubles(visit: Visit, entry: Entry) -> list[runs.Run] | None:
    """The runs that a cleared issue may have made after all. None if they cannot be read."""
    if entry.command.action != "issue" or entry.state is State.NOT_SENT:
        return []
    listed = await runs.since(visit, entry)
    return listed and [run for run in listed if run.owner in (None, entry.id)]


async def ask(visit: Visit) -> web.Response:
    entry = await visit.entry()
    if obstacle := await obstacle_to(visit, entry):
        return _refuse(visit, entry, obstacle)
    later, doubles = await sent_since(visit, entry), await _doubles(visit, entry)
    despite = _UNREAD if doubles is None else ",".join(run.code for run in doubles)
    effect = consequence(visit.words, entry.command, entry.baseline)
    return visit.page(
        "repeat.html", entry=entry, later=later, doubles=doubles, despite=despite, effect=effect
    )


async def send(visit: Visit) -> web.Response:
    gateway, language, entry = visit.gateway, visit.language, await visit.entry()
    if obstacle := await obstacle_to(visit, entry):
        return _refuse(visit, entry, obstacle)
    doubles = await _doubles(visit, entry)
    risks = {_UNREAD} if doubles is None else {run.code for run in doubles}
    if not risks <= set(visit.form.get("despite", "").split(",")):
        entry = await visit.entry()  # The new run may be that of a colleague's repeat.
        if obstacle := await obstacle_to(visit, entry):
            return _refuse(visit, entry, obstacle)
        visit.tell("bad", language.say("Nothing was sent: it could double a patrol. Read the warning."))
        return go_to(f"{path_of(entry.id)}/repeat")
    try:
        call = await _repeat_call(visit, entry)
    except VerdictRefused as refused:
        return _refuse(visit, entry, Obstacle(language.say(refused.reason)))
    call.is_present, call.traceparent = visit.exchange.is_present, gateway.tracing.traceparent()
    outcome = await gateway.commands.submit(call)

    made = outcome.entry
    if made and made.id == call.opened:
        visit.exchange.logged |= {"ledgerId": made.id, "outcome": made.state}
        text = language.say("This is the repeat. It is now: {state}.", state=visit.words.state(made.state))
        visit.tell("good" if made.took_effect else "bad", text)
        return go_to(path_of(made.id))
    entry = await gateway.commands.ledger.get(entry.id)
    obstacle = (
        await _already_repeated(visit, entry.repeated_by) if entry.repeated_by else _in_words(visit, outcome)
    )
    assert obstacle is not None
    return _refuse(visit, entry, obstacle)


def _refuse(visit: Visit, entry: Entry, obstacle: Obstacle) -> web.Response:
    visit.tell("bad", obstacle.text, obstacle.link)
    return go_to(path_of(entry.id))
