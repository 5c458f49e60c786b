"""Lockouts: those in force with what they cannot hold, placing and releasing one, and the record."""

import re
import secrets
from collections.abc import Collection

from aiohttp import web

from gateway.api.lockouts import LockoutBody
from gateway.commands.ports import LedgerUnavailable
from gateway.console.visit import HOME, LIMITED, Visit, go_to
from gateway.store import tables
from gateway.store.access import IN_FORCE, read_lockouts
from policies import access_views as views
from policies import rights
from policies.access_views import LockoutDetail
from policies.entry import Entry
from policies.fields import BLANK, MAX_NOTE
from policies.lockouts import Lockout
from policies.pasted import ENTRY_ID
from policies.problems import Problem
from policies.validation import Invalid, validate

_LIST = f"{HOME}/lockouts"
_RELEASED_SHOWN = 50
_COMMANDS_SHOWN = 10
_OF_EVERY_LOCKOUT = (views.NOT_PHYSICAL, views.GOES_ON, views.MAY_MOVE)
_OF_PLACING = (*views.BY_LISTING.values(), views.NOT_STOPPED)


def _may_lock_out(visit: Visit, robot: str | None) -> bool:
    token = visit.exchange.caller
    return rights.may_lock_out(token.role, token.limits, robot) is None


def _may_release(visit: Visit, lockout: Lockout) -> bool:
    token = visit.exchange.caller
    return not rights.may_release(token.role, token.limits, lockout.robot, lockout.placed_by == token.caller)


def _may_place_any(visit: Visit) -> bool:
    return _may_lock_out(visit, next(iter(visit.exchange.caller.limits.robots), None))


async def show(visit: Visit) -> web.Response:
    gateway, state = visit.gateway, visit.gateway.commands.ledger.state
    held = await read_lockouts(gateway.database, IN_FORCE)
    # While the platform is down, no person waits for it: the page's script asks.
    if visit.is_refresh or gateway.links["platform"].status == "connected":
        await visit.surveys.renew(held)
    surveys = dict(visit.surveys.by_id)
    commands = {
        id_: [*filter(None, (state.get(each.id) for each in not_held.commands[::-1][:_COMMANDS_SHOWN]))]
        for id_, survey in surveys.items()
        if (not_held := survey.detail.not_held)
    }
    await visit.inventory.learn(entry.command for each in commands.values() for entry in each)
    return visit.page(
        "lockouts.html",
        held=sorted(held, key=lambda lockout: not lockout.breaches),
        surveys=surveys,
        commands=commands,
        general=_OF_EVERY_LOCKOUT,
        told=(*_OF_EVERY_LOCKOUT, *_OF_PLACING),
        released=await read_lockouts(gateway.database, ~IN_FORCE, limit=_RELEASED_SHOWN),
        by_listing=views.BY_LISTING,
        most_released=_RELEASED_SHOWN,
        may_place=_may_place_any(visit),
        may_lock_out=lambda robot: _may_lock_out(visit, robot),
        may_release=lambda lockout: _may_release(visit, lockout),
    )


async def ask(visit: Visit) -> web.Response:
    """The form, with only what the token may lock out. Nothing is chosen unless the link chose it."""
    if not _may_place_any(visit):
        return go_to(_LIST)
    await visit.inventory.learn([])
    robots = {code: name for code, name in visit.inventory.robots().items() if _may_lock_out(visit, code)}
    return visit.page(
        "lockout_form.html",
        robots=sorted(robots, key=robots.__getitem__),
        key=secrets.token_hex(16),
        offers_site=_may_lock_out(visit, None),
        general=_OF_EVERY_LOCKOUT,
    )


async def place(visit: Visit) -> web.Response:
    """Place the form's lockout. A form that is sent twice places one, by its key."""
    language, form = visit.language, visit.form
    kind, _, code = form.get("for", "").partition(":")
    robot = None if kind == "site" else form.get("typed", "") if kind == "typed" else code
    if robot is not None and not robot.strip(BLANK):
        return _refuse(visit, language.say("Choose a robot, or the whole site."))
    try:
        body = validate(
            LockoutBody, {"robot": robot, "reason": form.get("reason", ""), "stop": "stop" in form}
        )
        detail = await visit.gateway.access.place(
            visit.exchange.caller,
            body.robot,
            body.reason,
            stop=body.stop,
            request_id=visit.exchange.request_id,
            key=key if re.fullmatch("[0-9a-f]{32}", key := form.get("key", "")) else None,
        )
    except Invalid as invalid:
        if invalid.faults[0].field == "reason":
            return _refuse(visit, language.say("Say why, in at most {count} characters.", count=MAX_NOTE))
        return _refuse(
            visit, language.say("That is not the code or name of one robot. Choose from the list.")
        )
    except LedgerUnavailable:
        text = language.say("The ledger cannot be used, so the lockout may not hold. Place it again shortly.")
        return _refuse(visit, text)
    except Problem:
        return _refuse(visit, language.say(LIMITED))
    visit.exchange.logged["lockout"] = detail.id
    visit.surveys.placed(detail)
    _tell_placed(visit, detail)
    return go_to(_LIST)


def _refuse(visit: Visit, text: str) -> web.Response:
    visit.tell("bad", text)
    visit.keep_form()
    return go_to(f"{_LIST}/new")


def _tell_placed(visit: Visit, detail: LockoutDetail) -> None:
    language = visit.language
    visit.forget_note("lockout")
    visit.tell("good", language.say("Locked out: {what}.", what=visit.words.robot(detail.robot)))
    for warning in _OF_PLACING:
        if warning in detail.warnings:
            visit.tell("bad", language.say(warning))
    if detail.stops and views.NOT_STOPPED not in detail.warnings:
        visit.tell("plain", language.say("The platform has accepted the stops. Check that nothing moves."))


async def _in_force(visit: Visit) -> Lockout | None:
    """The lockout that the path names. None, with a notice, if it is not in force."""
    named, language = tables.lockouts.c.id == visit.exchange.path_id, visit.language
    match await read_lockouts(visit.gateway.database, named):
        case [Lockout(released_at=float(at), released_by=by)]:
            text = language.say("{who} had released it at {time}.", who=by, time=language.time(at))
            visit.tell("plain", text)
        case [lockout]:
            return lockout
        case _:
            visit.tell("bad", language.say("There is no such lockout."))
    return None


async def ask_release(visit: Visit) -> web.Response:
    if not ((lockout := await _in_force(visit)) and _may_release(visit, lockout)):
        return go_to(_LIST)
    robots = (lockout.robot,) if lockout.robot else None
    held = await read_lockouts(visit.gateway.database, IN_FORCE)
    others = [other for other in held if other.id != lockout.id and other.covers(robots)]
    await visit.inventory.learn([])
    return visit.page("lockout_release.html", lockout=lockout, others=others)


async def release(visit: Visit) -> web.Response:
    language = visit.language
    if lockout := await _in_force(visit):
        try:
            await visit.gateway.access.release(visit.exchange.caller, lockout.id)
        except Problem:
            visit.tell("bad", language.say(LIMITED))
        else:
            visit.exchange.logged["lockout"] = lockout.id
            visit.tell("good", language.say("The lockout of {who} is released.", who=lockout.placed_by))
    return go_to(_LIST)


async def refusing(visit: Visit, entry: Entry, details: Collection[str | None]) -> list[Lockout]:
    """The lockouts that kept an entry from being sent. Its history's `details` name at most one of them."""
    if entry.code != "LOCKED_OUT":
        return []
    c, robots = tables.lockouts.c, tuple(visit.inventory.robots_of(entry.command))
    meanwhile = (c.placed_at <= entry.changed_at) & (IN_FORCE | (c.released_at > entry.first_try_at))
    found = await read_lockouts(visit.gateway.database, meanwhile)
    return [lockout for lockout in found if lockout.id in details or lockout.covers(robots)]


_ONE = f"/lockouts/{{id:{ENTRY_ID}}}"
ROUTES = [
    ("GET", "/lockouts", show),
    ("GET", "/lockouts/new", ask),
    ("POST", "/lockouts/new", place),
    ("GET", f"{_ONE}/release", ask_release),
    ("POST", f"{_ONE}/release", release),
]
