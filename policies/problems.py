"""The gateway's own errors, and which one an entry's state calls for."""

import re
from collections.abc import Sequence

from policies.definite import is_definite
from policies.delivery import NOT_SENT_REASONS
from policies.entry import Entry
from policies.states import TOOK_EFFECT, UNRESOLVED, State
from policies.validation import Fault, Invalid

PROBLEMS = {
    "INVALID_REQUEST": (400, "The request is not valid"),
    "TOKEN_INVALID": (401, "The token is missing, unknown, expired or revoked"),
    "FORBIDDEN": (403, "The token's role or limits do not allow this"),
    "NOT_FOUND": (404, "There is no such thing"),
    "METHOD_NOT_ALLOWED": (405, "The path does not take that method"),
    "BLOCKED": (409, "An earlier command is unresolved"),
    "ALREADY_APPLIED": (409, "The same command already took effect"),
    "LOCKED_OUT": (409, "The robot is locked out"),
    "IN_USE": (409, "Another caller is driving the robot"),
    "DRIVE_ENDED": (409, "The drive has ended"),
    "SUPERSEDED": (409, "The command no longer applies"),
    "PARTLY_APPLIED": (409, "Part of the batch took effect"),
    "PLATFORM_REFUSED": (409, "The platform refuses the command"),
    "EXPIRED": (409, "The command's Not-After time has passed"),
    "VERDICT_REFUSED": (409, "That cannot be done to the entry now"),
    "WEBHOOK_KEY_UNUSABLE": (409, "The key of webhooks' secrets is missing or has changed"),
    "CURSOR_GONE": (410, "The cursor is outside the event log"),
    "PAYLOAD_TOO_LARGE": (413, "The body is too large"),
    "IDEMPOTENCY_KEY_REUSED": (422, "The key belongs to another command"),
    "IDEMPOTENCY_KEY_EXPIRED": (422, "The key belongs to a command that is no longer kept"),
    "RATE_LIMITED": (429, "Too many requests"),
    "INTERNAL_ERROR": (500, "The gateway failed"),
    "PLATFORM_ERROR": (502, "The platform answered with an error"),
    "PLATFORM_UNREACHABLE": (502, "The platform cannot be reached"),
    "NOT_SENT": (503, "The command had no effect"),
    "LEDGER_UNAVAILABLE": (503, "The ledger is unavailable"),
    "OVERLOADED": (503, "The gateway has no room for the call"),
    "PLATFORM_TIMEOUT": (504, "The platform did not answer in time"),
    "RESULT_UNKNOWN": (504, "The command's result is not known yet"),
}
RETRY = "Retry with the same Idempotency-Key."
_WITHOUT_HEADERS = {
    re.escape(RETRY): "Retry the same call.",
    "Retry, with the same key if any": "Retry the same call",
    "Use a new key to start again": "Send it again if you mean to",
    ", with a new key": "",
    " and with a new key": "",
    r"on purpose, send Repeat-Of: \w+": "on purpose, send it after the gateway's repeat_window has passed.",
    r"Then send Repeat-Of: \w+": "Then send it again.",
    "Send a gateway token as X-Access-Token or Authorization: Bearer": (
        "Set the SDK's access token to a gateway token, in place of any app key"
    ),
}
"""Each piece of advice that needs a header, and what stands in for it."""


class Problem(Exception):
    """An RFC 9457 answer. `detail` gives the cause and what to do."""

    def __init__(
        self,
        code: str,
        detail: str,
        entry: Entry | None = None,
        *,
        result_unknown: bool = False,
        faults: Sequence[Fault] = (),
        platform_status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.status, self.title = PROBLEMS[code]
        self.code = code
        self.detail = detail
        self.entry = entry
        self.result_unknown = result_unknown
        self.faults = faults
        self.platform_status = platform_status
        self.retry_after = retry_after

    @property
    def is_definite(self) -> bool:
        return is_definite(self.status, self.code)

    @property
    def detail_without_headers(self) -> str:
        """The same for the vendor's SDK, which cannot send a key or any other header of ours."""
        detail = self.detail
        for advice, instead in _WITHOUT_HEADERS.items():
            detail = re.sub(advice, instead, detail)
        return detail


def invalid_request(*faults: Fault) -> Problem:
    return Problem("INVALID_REQUEST", str(Invalid(*faults)), faults=faults)


def platform_refuses(entry: Entry | None = None) -> Problem:
    detail = f"The platform refuses every call. Check the gateway's platform credentials. {RETRY}"
    return Problem("NOT_SENT", detail, entry, retry_after=1)


def problem_of(entry: Entry) -> Problem | None:
    """The answer that `entry` calls for, or None where that is a platform envelope."""
    state = entry.state
    if state in TOOK_EFFECT or entry.is_refused:
        return None
    if state in UNRESOLVED:
        pause = None if entry.command.is_stop else 1
        status = entry.platform_status if entry.code == "PLATFORM_ERROR" else None
        hint = (
            " If this goes on, the gateway's platform token may have expired."
            if status in (401, 403, 500)
            else ""
        )
        detail = (
            f"The command may or may not have taken effect ({entry.code or 'no reply yet'}).{hint} {RETRY}"
        )
        return Problem(
            "RESULT_UNKNOWN", detail, entry, result_unknown=True, platform_status=status, retry_after=pause
        )
    if state is State.MOOT and not entry.may_have_acted:
        return Problem("SUPERSEDED", f"{NOT_SENT_REASONS['SUPERSEDED']} Use a new key to start again.", entry)
    if state is State.MOOT and entry.is_step:
        detail = "The step may have moved the robot, and a stop replaces it. Go on with the next."
        return Problem("SUPERSEDED", detail, entry)
    if state is State.MOOT:
        detail = (
            "It may have taken effect, but no longer matters. Check the equipment before sending it anew."
        )
        return Problem("SUPERSEDED", detail, entry)
    if state is State.PARTIAL:
        return Problem("PARTLY_APPLIED", "Read `items` in the ledger entry, and send the rest anew.", entry)
    if state is State.REJECTED:
        return platform_refuses(entry)
    if entry.is_forbidden:
        detail = (
            f"It twice met an HTTP error ({entry.platform_status}) and had no effect. Check the gateway's rights on"
            f" the platform, and any proxy in between. Then send Repeat-Of: {entry.id}"
        )
        return Problem("PLATFORM_REFUSED", detail, entry, platform_status=entry.platform_status)
    if state is State.NOT_APPLIED:
        return Problem("NOT_SENT", f"The command was found to have had no effect. {RETRY}", entry)
    reason = NOT_SENT_REASONS[entry.code or "CALLER_LEFT"]
    if entry.code in ("EXPIRED", "LOCKED_OUT", "IN_USE", "DRIVE_ENDED", "TOO_LATE"):
        return Problem("SUPERSEDED" if entry.code == "TOO_LATE" else entry.code, reason, entry)
    code = "LEDGER_UNAVAILABLE" if entry.code == "LEDGER_UNAVAILABLE" else "NOT_SENT"
    return Problem(code, f"{reason} {RETRY}", entry, retry_after=1)
