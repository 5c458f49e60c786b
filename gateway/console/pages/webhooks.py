"""How each webhook stands, and making, testing, mending and deleting one."""

import json
import re
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web

from gateway.console.language import Language
from gateway.console.visit import HOME, Handler, Visit, go_to
from gateway.events.webhooks import MAX_WEBHOOKS
from policies.chats import SERVICES
from policies.entry import say
from policies.events import TYPES
from policies.jwks import public_jwk
from policies.notices import CHAT_TYPES
from policies.problems import Problem
from policies.sealing import IS_PRIVATE
from policies.subscriptions import KeyBody, MendBody, WebhookBody
from policies.validation import Fault, Invalid, validate
from policies.webhooks import (
    CONTESTED,
    KEY_CHANGED,
    KEY_MEMORY,
    OVERRUN,
    REFUSALS,
    CreatedWebhook,
    Format,
    WebhookStatus,
    WebhookView,
)


class Condition(NamedTuple):
    name: str
    tone: str
    """The class of its badge."""
    advice: str | None = None


_LIST = f"{HOME}/webhooks"
_FORMATS = {
    Format.WECOM: say("WeCom"),
    Format.DINGTALK: say("DingTalk"),
    Format.FEISHU: say("Feishu"),
    Format.SLACK: say("Slack"),
    Format.STANDARD: say("A program"),
}
_RETRIED = say("The gateway keeps trying. Mend what is wrong, then test it.")
_HALTED = {
    WebhookStatus.UNREACHABLE: (
        say("Unreachable"),
        say("Its receiver failed every attempt. Mend that, then recover it."),
    ),
    WebhookStatus.DISABLED: (say("Disabled"), say("Its receiver answered that it wants no more events.")),
    WebhookStatus.OVERRUN: (say("Events lost"), OVERRUN),
    WebhookStatus.KEY_CHANGED: (
        say("Key changed"),
        say(
            "The key that its secret came from is missing or has changed. Put the old key file back and recover "
            "it, or mend it by entering its address again. What waits for it is kept."
        ),
    ),
}
_ERRORS = {
    "No answer": say("The receiver did not answer in time."),
    "The answer is not": say("The answer is not valid HTTP."),
    "ClientConnectorDNS": say("The receiver's host name was not found."),
    "ClientConnector(Certificate|SSL)": say("The receiver's certificate or encryption was not accepted."),
    "ClientConnector": say("No connection to the receiver could be made."),
    "HTTP|Code": say("The receiver refused it."),
    "": say("The connection broke."),
}
"""By how an error's text begins."""
_REFUSALS = {
    "NOT_FOUND": say("That webhook has been deleted."),
    "CURSOR_GONE": OVERRUN,
    "WEBHOOK_KEY_UNUSABLE": say(
        "The key file is missing, has changed or cannot be made. Put it back, or mend the webhook with its address."
    ),
    "INVALID_REQUEST": say("There are {most} webhooks already. Delete one."),
}
_FAULTS = {
    "url": say("Enter the whole address, starting with http:// or https://, and without a login."),
    "format": say("That address belongs to another kind of receiver."),
    "language": say("Choose a language."),
    "signingSecret": say("Enter the bot's signing secret, on one line. Only DingTalk and Feishu have one."),
    "types": say("Enter only event types from the list, or none."),
    "publicKey": say(
        "Paste the program's whole public key as a JWK: one for encryption, on X25519, P-256, P-384 or P-521. "
        "A chat cannot have one."
    ),
}
_IS_PRIVATE = say(
    "That is a private key, and it was not saved. Make a new pair, and paste only its public key."
)


def _condition(hook: WebhookView) -> Condition:
    """Green is for one that is known to work."""
    if hook.status is not WebhookStatus.READY:
        name, advice = _HALTED[hook.status]
        is_retried = hook.format.is_chat and hook.status is WebhookStatus.UNREACHABLE
        return Condition(name, "unreachable", _RETRIED if is_retried else advice)
    if hook.last_error:
        return Condition(say("Failing"), "unreachable", _RETRIED if hook.failures else None)
    if hook.pending_count:
        return Condition(say("Delivering"), "sending")
    return (
        Condition(say("Ready"), "ready") if hook.delivered_at else Condition(say("Not tried yet"), "untried")
    )


def _is_contested(hook: WebhookView, now: float) -> bool:
    at = hook.key_replaced_at
    return at is not None and hook.key_replacements >= CONTESTED and now - at.timestamp() < KEY_MEMORY


def _explained(language: Language, error: str) -> str:
    """Why an attempt failed, with the receiver's status or code."""
    code, _, cause = error.partition(": ")
    cause = cause or next(sentence for start, sentence in _ERRORS.items() if re.match(start, error))
    if number := re.match(r"HTTP \d+|Code .*", code):
        return f"{language.say(cause)} ({number[0].removeprefix('Code ')})"
    return language.say(cause)


def _hook_id(visit: Visit) -> str:
    visit.exchange.logged["webhook"] = hook_id = visit.request.match_info["hook"]
    return hook_id


async def _show(visit: Visit) -> web.Response:
    return visit.page(
        "webhooks.html",
        hooks=await visit.gateway.webhooks.all(),
        formats=_FORMATS,
        condition=_condition,
        is_contested=_is_contested,
        reasons=REFUSALS,
        explained=partial(_explained, visit.language),
        unexplained=(OVERRUN, KEY_CHANGED),
    )


def _fault_text(fault: Fault) -> str:
    return _IS_PRIVATE if fault.message == IS_PRIVATE else _FAULTS[fault.field.partition(".")[0]]


def _typed_key(visit: Visit) -> str | None:
    """None for no key. A form that has had one goes on needing it, so that a second try is not left unsealed."""
    typed = visit.form.get("publicKey", "").strip()
    is_sealed = "sealed" in visit.form and visit.form.get("format") == Format.STANDARD
    return typed if typed or is_sealed else None


def _shown_key(typed: str | None) -> str:
    """Only what is surely a public key goes back to the browser."""
    try:
        return json.dumps(public_jwk(typed))
    except ValueError:
        return ""


def _form(visit: Visit, hook: WebhookView | None, invalid: Invalid | None = None) -> web.Response:
    faults = [_fault_text(fault) for fault in invalid.faults] if invalid else []
    key = _typed_key(visit) if hook or visit.form.get("format") == Format.STANDARD else None
    usual = {"format": Format.WECOM, "language": visit.language.code, "types": ""}
    if hook:
        usual = {"format": hook.format, "language": hook.language, "types": ", ".join(hook.types)}
    return visit.page(
        "webhook_form.html",
        400 if faults else 200,
        hook=hook,
        typed={"url": "", **usual, **visit.form, "publicKey": _shown_key(key), "sealed": key is not None},
        faults=dict.fromkeys(faults),
        formats=_FORMATS,
        types={"chats": CHAT_TYPES, "programs": TYPES},
    )


def _fields(visit: Visit, kind: str) -> dict[str, Any]:
    """The form as the API takes it. A field that is hidden for this format may still hold something."""
    form = visit.form
    signs = any(kind == name and service.signs for name, service in SERVICES.items())
    secret = "" if "unsigned" in form else form.get("signingSecret", "").strip() or None
    return {
        "url": form.get("url", "").strip() or None,
        "language": form.get("language"),
        "signingSecret": secret if signs else None,
        "types": re.findall(r"[^\s,;，；、]+", form.get("types", "")),
    }


async def _ask_new(visit: Visit) -> web.Response:
    return _form(visit, None)


async def _create(visit: Visit) -> web.Response:
    kind = visit.form.get("format", "")
    try:
        body = validate(WebhookBody, {**_fields(visit, kind), "format": kind, "publicKey": _typed_key(visit)})
        return await _saved(visit, await visit.gateway.webhooks.create(body, visit.operator))
    except Invalid as invalid:
        return _form(visit, None, invalid)


async def _ask_mend(visit: Visit) -> web.Response:
    return _form(visit, await visit.gateway.webhooks.get(_hook_id(visit)))


async def _mend(visit: Visit) -> web.Response:
    hook = await visit.gateway.webhooks.get(_hook_id(visit))
    try:
        body = validate(MendBody, _fields(visit, hook.format))
        if key := _typed_key(visit):
            await visit.gateway.webhooks.replace_key(
                hook.id, validate(KeyBody, {"publicKey": key}).public_key
            )
        return await _saved(visit, await visit.gateway.webhooks.mend(hook.id, body))
    except Invalid as invalid:
        return _form(visit, hook, invalid)


async def _saved(visit: Visit, hook: CreatedWebhook) -> web.Response:
    """A chat is tested at once. A program may first need its secret."""
    visit.exchange.logged["webhook"] = hook.id
    if hook.secret or hook.signing_key:
        return visit.page("webhook_secret.html", hook=hook)
    visit.tell("plain", visit.language.say("The webhook is saved."))
    return await _send_sample(visit, hook.id) if hook.format.is_chat else go_to(_LIST)


async def _test(visit: Visit) -> web.Response:
    return await _send_sample(visit, _hook_id(visit))


async def _send_sample(visit: Visit, hook_id: str) -> web.Response:
    language = visit.language
    if error := (await visit.gateway.webhooks.test(hook_id)).error:
        visit.tell("bad", language.say("The test was not delivered. {why}", why=_explained(language, error)))
    else:
        visit.tell("good", language.say("The test was delivered."))
    return go_to(_LIST)


async def _recover(visit: Visit) -> web.Response:
    hook = await visit.gateway.webhooks.recover(_hook_id(visit), accept_gap="gap" in visit.form)
    text = visit.language.say(
        "It is being tried again. Events to deliver: {count}.", count=hook.pending_count
    )
    visit.tell("plain", text)
    return go_to(_LIST)


async def _ask_delete(visit: Visit) -> web.Response:
    hook = await visit.gateway.webhooks.get(_hook_id(visit))
    return visit.page("webhook_delete.html", hook=hook, formats=_FORMATS)


async def _delete(visit: Visit) -> web.Response:
    await visit.gateway.webhooks.delete(_hook_id(visit))
    visit.tell("good", visit.language.say("The webhook is deleted."))
    return go_to(_LIST)


async def _telling_refusals(handler: Handler, visit: Visit) -> web.StreamResponse:
    try:
        return await handler(visit)
    except Problem as problem:
        visit.tell("bad", visit.language.say(_REFUSALS[problem.code], most=MAX_WEBHOOKS))
        return go_to(_LIST)


ROUTES: list[tuple[str, str, Handler]] = [
    (method, f"/webhooks{path}", partial(_telling_refusals, handler))
    for method, path, handler in [
        ("GET", "", _show),
        ("GET", "/new", _ask_new),
        ("POST", "/new", _create),
        ("GET", "/{hook}/mend", _ask_mend),
        ("POST", "/{hook}/mend", _mend),
        ("POST", "/{hook}/test", _test),
        ("POST", "/{hook}/recover", _recover),
        ("GET", "/{hook}/delete", _ask_delete),
        ("POST", "/{hook}/delete", _delete),
    ]
]
