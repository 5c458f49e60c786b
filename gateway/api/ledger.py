"""`/v1/ledger`: reading entries, and what an operator can do about them."""

from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from aiohttp import web
from pydantic import AfterValidator, BeforeValidator, Field

from gateway.api import headers, inputs
from gateway.api.answers import json_answer
from gateway.api.export import export_csv
from gateway.api.remote import COMMAND_PROBLEMS, Envelope, submit
from gateway.api.routes import Exchange, Route
from gateway.commands.ledger import NoSuchEntry
from gateway.robot_index import Found
from gateway.store.search import Filter
from gateway.tasks import map_in_slices
from policies import fields as f
from policies.catalogue import OPERATIONS, SPELLINGS, Kind
from policies.entry import Entry
from policies.moments import read_instant
from policies.pasted import ENTRY_ID
from policies.problems import Problem
from policies.requests import Request
from policies.rights import Role
from policies.states import IN_DOUBT, State
from policies.views import EntryDetail, EntryPage, EntrySummary, View

_COMMANDS = {name: path for name, path in SPELLINGS.items() if OPERATIONS[path].kind is Kind.COMMAND}


def _command_path(name: str) -> str:
    if name.lower() not in _COMMANDS:
        raise ValueError(f"must be one of {', '.join(dict.fromkeys(_COMMANDS.values()))}")
    return _COMMANDS[name.lower()]


def states_in(typed: str) -> list[State]:
    """The state that a name stands for, or those of `in_doubt`."""
    if (name := f.keyword(typed)) == "in_doubt":
        return sorted(IN_DOUBT)
    if name not in [*State]:
        raise ValueError(f"must be in_doubt or one of {', '.join(State)}")
    return [State(name)]


def _states(names: list[str]) -> list[State]:
    return [state for name in names for state in states_in(name)]


Instant = Annotated[datetime, BeforeValidator(read_instant)]


class LedgerFilter(Request):
    state: Annotated[list[State], BeforeValidator(_states)] = Field(
        default_factory=list, description="Repeatable"
    )
    operation: Annotated[f.Code, AfterValidator(_command_path)] | None = None
    target: f.Code | None = Field(None, description="A robot, camera, template or execution code")
    caller: f.Code | None = None
    request_id: f.Code | None = Field(None, description="An entry's own, or that of a call that it answered")
    idempotency_key: f.Code | None = None
    since: Instant | None = Field(None, description="Created at or after this time")
    until: Instant | None = Field(None, description="Created before this time")
    robot: f.Code | None = Field(
        None, description="A name or code. It also finds its cameras, templates and runs"
    )
    drive: Annotated[f.Code, AfterValidator(str.lower)] | None = Field(
        None, description="A drive's id. It finds its steps and stops"
    )


class LedgerQuery(LedgerFilter):
    limit: int = Field(50, ge=1, le=f.MAX_ITEMS)
    cursor: str | None = Field(None, pattern=f"^{ENTRY_ID}$", description="The last page's `nextCursor`")


class VerdictBody(Request):
    verdict: Annotated[Literal["applied", "not_applied", "moot"], BeforeValidator(f.keyword)]
    note: f.Note = Field(description="What was checked")
    result: Annotated[f.Code | None, f.Unset] = Field(
        None, description="The code of an applied issue or create. The platform must list it"
    )


class Count(View):
    count: int


async def _filter(exchange: Exchange, query: LedgerFilter) -> tuple[Filter, bool]:
    """The filter, and whether it finds all that it should."""
    token = exchange.caller
    if not token.role.reads_all and query.caller not in (None, token.caller):
        raise Problem("FORBIDDEN", "Only an operator or an auditor may read another caller's entries.")
    robots = await exchange.gateway.robots.find(query.robot) if query.robot else Found([], True)
    where = Filter(
        robots=robots.codes,
        states=query.state,
        operation=query.operation,
        target=query.target,
        caller=query.caller if token.role.reads_all else token.caller,
        request_id=query.request_id,
        key=query.idempotency_key,
        drive=query.drive,
        since=query.since.timestamp() if query.since else None,
        until=query.until.timestamp() if query.until else None,
    )
    return where, robots.is_whole


async def _detail(exchange: Exchange, entry: Entry) -> web.Response:
    return json_answer(await exchange.gateway.review.detail(entry))


async def _list(exchange: Exchange) -> web.Response:
    query = inputs.query_of(exchange, LedgerQuery)
    where, is_whole = await _filter(exchange, query)
    found = await exchange.gateway.entries.page(where, query.limit + 1, query.cursor)
    items = await map_in_slices(
        lambda entry: orjson.Fragment(EntrySummary.of(entry).model_dump_json()), found[: query.limit]
    )
    cursor = found[query.limit - 1].id if len(found) > query.limit else None
    page = EntryPage(items=[], next_cursor=cursor, incomplete=not is_whole).model_dump() | {"items": items}
    return web.Response(body=orjson.dumps(page), content_type="application/json")


async def _export(exchange: Exchange) -> web.StreamResponse:
    where, is_whole = await _filter(exchange, inputs.query_of(exchange, LedgerFilter))
    if not is_whole:  # A file cannot say that it lacks rows.
        detail = (
            "The platform could not be asked about its robots, so the export could miss entries. Try again."
        )
        raise Problem("PLATFORM_UNREACHABLE", detail, retry_after=5)
    return await export_csv(exchange, exchange.gateway.entries.scan(where))


async def _get(exchange: Exchange) -> web.Response:
    gateway, token = exchange.gateway, exchange.caller
    entry = await gateway.commands.ledger.get(exchange.path_id)
    if not token.role.reads_all and entry.caller != token.caller:
        raise NoSuchEntry
    wait = headers.preferences(exchange.request).wait
    if wait and entry.is_unresolved:
        if token.role.acts:
            gateway.commands.confirmation.hurry(entry.id)
        deadline = exchange.arrived_at + wait
        entry = await gateway.commands.ledger.until(entry, lambda now: not now.is_unresolved, deadline)
    return await _detail(exchange, entry)


async def _confirm(exchange: Exchange) -> web.Response:
    return await _detail(exchange, await exchange.gateway.commands.confirmation.look_now(exchange.path_id))


async def _confirm_all(exchange: Exchange) -> web.Response:
    exchange.gateway.commands.ledger.require_open()
    return json_answer(Count(count=exchange.gateway.commands.confirmation.look_at_all()), 202)


async def _resume_clearing(exchange: Exchange) -> web.Response:
    return json_answer(
        Count(count=await exchange.gateway.commands.operators.resume_clearing(exchange.caller.caller))
    )


async def _verdict(exchange: Exchange) -> web.Response:
    body, operator = await inputs.body_of(exchange, VerdictBody), exchange.caller.caller
    entry = await exchange.gateway.review.give_verdict(
        exchange.path_id, State(body.verdict), operator=operator, note=body.note, result=body.result
    )
    return await _detail(exchange, entry)


async def _repeat(exchange: Exchange) -> web.Response:
    commands, operator = exchange.gateway.commands, exchange.caller.caller
    call = await commands.operators.repeat_call(
        exchange.path_id, operator=operator, request_id=exchange.request_id
    )
    return await submit(exchange, call)


async def _acknowledge_restore(exchange: Exchange) -> web.Response:
    await exchange.gateway.instance.acknowledge_restore()
    return web.Response(status=204)


_STORE = ("LEDGER_UNAVAILABLE",)
_ENTRY = ("NOT_FOUND", *_STORE)

ROUTES = [
    Route(
        method="GET",
        path="/v1/ledger",
        handler=_list,
        role=Role.SERVICE,
        also=[Role.AUDITOR],
        operation_id="listEntries",
        summary="Ledger entries, newest first",
        description="A service sees its own entries, and an operator or an auditor all.",
        tag="ledger",
        query=LedgerQuery,
        answers={200: EntryPage},
        problems=_STORE,
    ),
    Route(
        method="GET",
        path="/v1/ledger.csv",
        handler=_export,
        role=Role.SERVICE,
        also=[Role.AUDITOR],
        operation_id="exportEntries",
        summary="The same entries, for a spreadsheet",
        tag="ledger",
        query=LedgerFilter,
        answers={200: "text/csv"},
        problems=(*_STORE, "PLATFORM_UNREACHABLE"),
    ),
    Route(
        method="GET",
        path="/v1/ledger/{id}",
        handler=_get,
        role=Role.SERVICE,
        also=[Role.AUDITOR],
        operation_id="getEntry",
        summary="One entry, with its history",
        description="With `Prefer: wait=N`, it answers as soon as the entry is resolved.",
        tag="ledger",
        headers=["Prefer"],
        answers={200: EntryDetail},
        problems=_ENTRY,
    ),
    Route(
        method="POST",
        path="/v1/ledger/confirm",
        handler=_confirm_all,
        role=Role.OPERATOR,
        operation_id="confirmAll",
        summary="Look again at every unresolved entry",
        tag="ledger",
        answers={202: Count},
        problems=_STORE,
    ),
    Route(
        method="POST",
        path="/v1/ledger/resume-clearing",
        handler=_resume_clearing,
        role=Role.OPERATOR,
        operation_id="resumeClearing",
        summary="Let confirmers say `not_applied` again, after a `clearing_suspended` alert",
        tag="ledger",
        answers={200: Count},
        problems=_STORE,
    ),
    Route(
        method="POST",
        path="/v1/ledger/{id}/confirm",
        handler=_confirm,
        role=Role.OPERATOR,
        operation_id="confirmEntry",
        summary="Look now",
        tag="ledger",
        answers={200: EntryDetail},
        problems=_ENTRY,
    ),
    Route(
        method="POST",
        path="/v1/ledger/{id}/verdict",
        handler=_verdict,
        role=Role.OPERATOR,
        operation_id="giveVerdict",
        summary="Settle an entry",
        description="`not_applied` needs the entry to be quiet. Before then, `moot` keeps its scope held.",
        tag="ledger",
        body=VerdictBody,
        answers={200: EntryDetail},
        problems=("VERDICT_REFUSED", *_ENTRY),
    ),
    Route(
        method="POST",
        path="/v1/ledger/{id}/repeat",
        handler=_repeat,
        role=Role.OPERATOR,
        operation_id="repeatEntry",
        summary="Send a `not_applied` or `not_sent` command again",
        description="It is a retry in the first caller's name, and is answered as a command is.",
        tag="ledger",
        headers=["Prefer"],
        answers={200: Envelope[Any], 202: EntrySummary},
        problems=("NOT_FOUND", "VERDICT_REFUSED", *COMMAND_PROBLEMS),
        may_stop=True,
    ),
    Route(
        method="POST",
        path="/v1/restore/acknowledge",
        handler=_acknowledge_restore,
        role=Role.OPERATOR,
        operation_id="acknowledgeRestore",
        summary="Let commands through again after a restore",
        tag="ledger",
        answers={204: None},
        problems=_STORE,
    ),
]
