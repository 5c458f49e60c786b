"""Sending a command again: whether it can be, the question, and the send."""

import time
from dataclasses import dataclass

from aiohttp import web

from gateway.commands.call import Answer
from gateway.console.visit import Visit, go_to, path_of
from gateway.store.entries import Filter
from policies.entry import Entry, say
from policies.states import TOOK_EFFECT
from policies.verdicts import VerdictRefused, why_not_again

_LATER_SHOWN = 5
_HELD = say("Another command for the same equipment is unresolved. Settle that one first.")
_EXPIRED = say("Its caller set a Not-After time, which has passed.")
_STOPPED = say("A stop came after it, and sending it again would undo that stop.")
_REFUSALS = {
    "BLOCKED": _HELD,
    "EXPIRED": _EXPIRED,
    "SUPERSEDED": say("Nothing was sent: a stop came after it, or it no longer applies."),
    "ALREADY_APPLIED": say("Nothing was sent: the same command took effect a moment ago."),
    "PARTLY_APPLIED": say("Nothing was sent: part of it has taken effect after all."),
}


@dataclass(frozen=True, slots=True)
class Obstacle:
    text: str
    link: str | None = None
    """The id of the entry that is in the way."""


async def obstacle_to(visit: Visit, entry: Entry) -> Obstacle | None:
    """Why a repeat is not offered. The desk decides afresh when one is asked for."""
    gateway, language, command = visit.gateway, visit.language, entry.command
    if entry.repeated_by:
        return await _already_repeated(visit, entry.repeated_by)
    if reason := why_not_again(entry) or visit.why_read_only:
        return Obstacle(language.say(reason))
    if command.is_stop:
        return None
    for stop in await gateway.entries.stops_since(command.codes, entry.first_try_at):
        if stop.command.bears_on(command):
            return Obstacle(language.say(_STOPPED), stop.id)
    if entry.not_after is not None and time.time() > entry.not_after:
        return Obstacle(language.say(_EXPIRED))
    if holder := gateway.desk.book.live.holder(command):
        return Obstacle(language.say(_HELD), holder.id)
    if gateway.instance.restored_at is not None:
        return Obstacle(language.say("Commands are held until the restore is acknowledged."))
    return None


async def _already_repeated(visit: Visit, repeat_id: str) -> Obstacle:
    repeat = await visit.gateway.desk.book.get(repeat_id)
    history = (await visit.gateway.entries.detail(repeat)).history
    who = visit.words.actor(history[0].by if history else repeat.changed_by)
    text = visit.language.say(
        "It was already sent again by {who} at {time}.", who=who, time=visit.language.time(repeat.created_at)
    )
    return Obstacle(text, repeat.id)


async def ask(visit: Visit) -> web.Response:
    entry = await visit.entry()
    if obstacle := await obstacle_to(visit, entry):
        return _refuse(visit, entry, obstacle)
    since = Filter(target=entry.command.codes[0], since=entry.created_at)
    later = [other for other in await visit.gateway.entries.page(since, _LATER_SHOWN) if other.id != entry.id]
    await visit.inventory.learn(other.command for other in (entry, *later))
    return visit.page("repeat.html", entry=entry, later=later)


async def send(visit: Visit) -> web.Response:
    gateway, language, entry = visit.gateway, visit.language, await visit.entry()
    if obstacle := await obstacle_to(visit, entry):
        return _refuse(visit, entry, obstacle)
    try:
        call = await gateway.desk.repeat_call(
            entry.id, operator=visit.operator, request_id=visit.exchange.request_id
        )
    except VerdictRefused as refused:
        return _refuse(visit, entry, Obstacle(language.say(refused.reason)))
    call.is_present, call.traceparent = visit.exchange.is_present, gateway.tracing.traceparent()
    outcome = await gateway.desk.submit(call)

    made = outcome.entry
    if made and made.request_id == call.request_id:
        visit.exchange.logged |= {"ledgerId": made.id, "outcome": made.state}
        text = language.say("This is the repeat. It is now: {state}.", state=visit.words.state(made.state))
        visit.tell("good" if made.state in TOOK_EFFECT else "bad", text)
        return go_to(path_of(made.id))
    entry = await gateway.desk.book.get(entry.id)
    if entry.repeated_by:
        obstacle = await _already_repeated(visit, entry.repeated_by)
    elif isinstance(outcome, Answer):
        obstacle = Obstacle(
            language.say("Nothing was sent: a last look found that it took effect after all.")
        )
    elif outcome.code in _REFUSALS:
        obstacle = Obstacle(language.say(_REFUSALS[outcome.code]), made.id if made else None)
    else:
        obstacle = Obstacle(
            language.say(
                "Nothing was sent: the gateway could not make sure that it is safe ({code}).",
                code=outcome.code,
            )
        )
    return _refuse(visit, entry, obstacle)


def _refuse(visit: Visit, entry: Entry, obstacle: Obstacle) -> web.Response:
    visit.tell("bad", obstacle.text, obstacle.link)
    return go_to(path_of(entry.id))
