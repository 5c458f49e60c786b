"""What is done about an entry's alert: a stop, the cancelling of a run, and the acknowledgement."""

from aiohttp import web

from gateway.api.alerts import AcknowledgementBody
from gateway.console import runs
from gateway.console.consequences import consequence
from gateway.console.pages.repeat import sent_since
from gateway.console.visit import LIMITED, Visit, go_to, path_of
from policies.alerts import stop_for
from policies.call import Call, Intent
from policies.command import Command
from policies.fields import MAX_NOTE
from policies.problems import Problem
from policies.requests import ExecutionList
from policies.validation import Invalid, validate
from policies.verdicts import VerdictRefused


async def ask_stop(visit: Visit) -> web.Response:
    entry = await visit.entry()
    if (stop := stop_for(entry.command)) is None:
        return go_to(path_of(entry.id))
    later = await sent_since(visit, entry)
    return visit.page("stop.html", entry=entry, stop=stop, later=later, effect=consequence(visit.words, stop))


async def send_stop(visit: Visit) -> web.Response:
    """Send an entry's stop. Nothing may hold that back, so an entry in memory needs no ledger."""
    entry = visit.gateway.commands.ledger.state.get(visit.exchange.path_id)
    entry = entry or await visit.entry()
    if stop := stop_for(entry.command):
        await _send(visit, stop)
    return go_to(path_of(entry.id))


async def show_runs(visit: Visit) -> web.Response:
    entry = await visit.entry()
    if entry.command.action != "issue":
        return go_to(path_of(entry.id))
    await visit.inventory.learn([entry.command])
    return visit.page("runs.html", entry=entry, runs=await runs.since(visit, entry))


async def cancel_run(visit: Visit) -> web.Response:
    try:
        body = validate(ExecutionList, {"taskExecuteCodeList": [visit.form.get("run", "")]})
    except Invalid:
        visit.tell("bad", visit.language.say("Choose a run."))
    else:
        await _send(visit, Command.of("batchCancelTask", body.model_dump(by_alias=True)))
    return go_to(path_of(visit.exchange.path_id))


async def _send(visit: Visit, stop: Command) -> None:
    """Put a stop through as a new command of the operator's own, and tell what came of it."""
    gateway, exchange, language = visit.gateway, visit.exchange, visit.language
    call = Call(
        intent=Intent(stop, visit.operator),
        request_id=exchange.request_id,
        arrived_at=exchange.arrived_at,
        wait=gateway.settings.commands.wait,
        operator=visit.operator,
        permit=gateway.permits.of(exchange.caller),
        is_present=exchange.is_present,
        traceparent=gateway.tracing.traceparent(),
    )
    outcome = await gateway.commands.submit(call)
    made, what = outcome.entry, visit.words.command(stop)
    if made:
        exchange.logged |= {"ledgerId": made.id, "outcome": made.state}
    if made and made.acknowledged:
        visit.tell("good", language.say("{what}: the platform has accepted it.", what=what), made.id)
    elif isinstance(outcome, Problem) and outcome.code == "FORBIDDEN":
        visit.tell("bad", language.say(LIMITED))
    else:
        text = language.say(
            "{what}: the platform has not accepted it. The equipment may still move.", what=what
        )
        visit.tell("bad", text, made.id if made else None)


async def acknowledge(visit: Visit) -> web.Response:
    entry, language, form = await visit.entry(), visit.language, visit.form
    given = {"note": form.get("done", ""), "through": form.get("through")}
    try:
        body = validate(AcknowledgementBody, given)
        await visit.gateway.review.acknowledge(
            entry.id, operator=visit.operator, note=body.note, through=body.through
        )
    except Invalid:
        visit.tell(
            "bad", language.say("Write what you checked, in at most {count} characters.", count=MAX_NOTE)
        )
        visit.keep_form()
    except VerdictRefused as refused:
        visit.tell("bad", language.say(refused.reason))
        visit.keep_form()
    else:
        visit.tell("good", language.say("Your acknowledgement is recorded."))
        visit.forget_note(f"{entry.id}/alerts")
    return go_to(path_of(entry.id))
