"""The headers that the gateway reads and writes."""

from typing import Any

from gateway.api.headers import MAX_STOP_AFTER
from gateway.api.openapi.schemas import Json
from policies.fields import MAX_CODE
from policies.states import State
from policies.timing import MAX_WAIT


def _header(description: str, **schema: Any) -> Json:
    return {"description": description, "schema": {"type": "string", **schema}}


REQUEST_HEADERS = {
    "X-Request-Id": _header(
        "Sent on, returned, logged and stored; generated if absent. It never deduplicates.",
        maxLength=MAX_CODE,
    ),
    "X-Retry-Policy": _header("`never` turns the second attempt off.", enum=["never"]),
    "Cache-Control": _header(
        "`max-age=N` accepts an answer up to N seconds old, unless a command through the gateway could have "
        "changed it. Without it, the answer is from a read that began after the call arrived."
    ),
    "Idempotency-Key": _header(
        "One for each thing that you mean to do, such as a UUID. Send the same one with every retry.",
        minLength=1,
        maxLength=MAX_CODE,
    ),
    "Prefer": _header(
        f"RFC 7240. `wait=N` waits up to N seconds (at most {MAX_WAIT:g}). "
        "For a command, `respond-async` gives a 202 once its entry is committed."
    ),
    "Not-After": _header(
        "The command is not sent after this RFC 3339 time, such as `2026-03-02T08:00:00Z`.",
    ),
    "Repeat-Of": _header(
        "One of your ledger ids: do that command again, knowingly. It passes `ALREADY_APPLIED`, never `BLOCKED`.",
        maxLength=MAX_CODE,
    ),
    "First-Try-Age": _header(
        "On a retry: the seconds since your first try, which the gateway may never have seen. "
        "A stop or a newer command since then supersedes the retry.",
        pattern=r"^[0-9]+(\.[0-9]+)?$",
    ),
    "Drive-Id": _header("Your drive of this robot, from `POST /v1/drives`. It needs `Drive-Sequence`."),
    "Drive-Sequence": _header(
        "A number that rises with each call of the drive. The two stand in for `Idempotency-Key`.",
        pattern="^[0-9]{1,19}$",
    ),
    "Stop-After": _header(
        f"For a camera start: the gateway sends the stop after this many seconds (at most {MAX_STOP_AFTER}).",
        pattern=r"^[0-9]+(\.[0-9]+)?$",
    ),
}

ANSWER_HEADERS = {
    "X-Request-Id": _header("The caller's request id, or the one generated for it.") | {"required": True},
    "X-Ledger-Id": _header("The ledger entry that this answer is about."),
    "X-Outcome": _header("That entry's state.", enum=[state.value for state in State]),
    "Location": _header("The path of an unresolved entry, or of what was created."),
    "Idempotent-Replayed": _header("This is an earlier call's answer; nothing was sent.", enum=["true"]),
    "Preference-Applied": _header("The preferences that were honoured."),
    "Age": _header(
        "For `max-age`: the whole seconds since this earlier answer's read began.", type="integer"
    ),
    "Vary": _header(
        "`Prefer`, from an operation that takes that header; `Origin`, where origins are allowed."
    ),
    "Allow": _header("The methods that the path takes."),
    "Retry-After": _header("Seconds to wait before a retry.", type="integer"),
    "WWW-Authenticate": _header("`Bearer`."),
    "Cache-Control": _header("`no-store`, for an export, and for an answer that holds a secret."),
    "Content-Disposition": _header("The file's name."),
}

DELIVERY_HEADERS = {
    "webhook-id": _header("The event's `id`, the same in every try."),
    "webhook-timestamp": _header("When this try was sent, in seconds since the epoch."),
    "webhook-signature": _header(
        "`v1,` and the base64 HMAC-SHA256 of `ID.TIMESTAMP.BODY`, or if it is sealed `v1a,` and the "
        "Ed25519 signature. After a rotation, several with spaces between."
    ),
}
