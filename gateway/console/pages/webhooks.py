"""How each webhook stands, and making one ready again."""

from aiohttp import web

from gateway.console.visit import HOME, Visit, go_to
from policies.entry import say
from policies.problems import Problem
from policies.webhooks import WebhookStatus

_STATUSES = {
    WebhookStatus.READY: (say("Ready"), None),
    WebhookStatus.UNREACHABLE: (
        say("Unreachable"),
        say("Its receiver failed every attempt. Mend that, then recover it."),
    ),
    WebhookStatus.DISABLED: (say("Disabled"), say("Its receiver answered that it wants no more events.")),
    WebhookStatus.OVERRUN: (say("Events lost"), say("Events that it waited for are no longer in the log.")),
    WebhookStatus.KEY_CHANGED: (
        say("Key changed"),
        say("The key that its secret came from is missing or has changed."),
    ),
}
_REFUSALS = {
    "CURSOR_GONE": _STATUSES[WebhookStatus.OVERRUN][1],
    "WEBHOOK_KEY_UNUSABLE": _STATUSES[WebhookStatus.KEY_CHANGED][1],
}


async def show(visit: Visit) -> web.Response:
    return visit.page("webhooks.html", hooks=await visit.gateway.webhooks.all(), statuses=_STATUSES)


async def recover(visit: Visit) -> web.Response:
    hook_id, language = visit.request.match_info["hook"], visit.language
    try:
        hook = await visit.gateway.webhooks.recover(hook_id, accept_gap="gap" in visit.form)
    except Problem as problem:
        visit.tell("bad", language.say(_REFUSALS.get(problem.code) or say("That webhook has been deleted.")))
    else:
        visit.tell(
            "good",
            language.say("The webhook is ready. Events to deliver: {count}.", count=hook.pending_count),
        )
    return go_to(f"{HOME}/webhooks")
