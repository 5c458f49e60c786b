"""What a caller is told when its command is not sent."""

from collections.abc import Sequence

from policies.command import Command
from policies.delivery import NOT_SENT_REASONS
from policies.drives import Drive
from policies.entry import Entry
from policies.fields import MAX_CODE
from policies.lockouts import Lockout
from policies.problems import RETRY, Problem, invalid_request
from policies.validation import Fault

_MAX_NAMED = 5
_ENDINGS = {
    "ended": "{by} ended it",
    "replaced": "you began another",
    "silence": "it was silent for too long",
    "lockout": "{by} placed a lockout",
    "stop": "{by} sent a stop",
    "restart": "the gateway restarted or lost its ledger",
}


def key_reused(prior: Entry) -> Problem:
    detail = "This Idempotency-Key was used with another operation or body. Use a new key for each command."
    return Problem("IDEMPOTENCY_KEY_REUSED", detail, prior)


def key_expired() -> Problem:
    detail = (
        "Nothing was sent: this Idempotency-Key was used for a command that the ledger no longer keeps, and"
        " that may have taken effect. Use a new key for each command."
    )
    return Problem("IDEMPOTENCY_KEY_EXPIRED", detail)


def already_applied(twin: Entry, caller: str) -> Problem:
    made = f", as {twin.result}" if twin.result else ""
    if twin.caller != caller:
        detail = f"Another caller's twin took effect a moment ago{made}. Send it later, with a new key."
    else:
        detail = f"It took effect a moment ago{made}. To do it again on purpose, send Repeat-Of: {twin.id}"
    return Problem("ALREADY_APPLIED", detail, twin)


def undone_since(prior: Entry) -> Problem:
    detail = "Your earlier try took effect, and a later command undid it. Send it again if you mean to."
    return Problem("SUPERSEDED", detail, prior)


def expired() -> Problem:
    return Problem("EXPIRED", NOT_SENT_REASONS["EXPIRED"])


def ledger_unavailable(cause: str) -> Problem:
    return Problem("LEDGER_UNAVAILABLE", f"This call sent nothing: {cause}. {RETRY}", retry_after=1)


def blocked(command: Command, holder: Entry) -> Problem:
    standing = (
        f"is still {holder.state}"
        if holder.is_unresolved
        else f"is {holder.state}, but could still take effect"
    )
    detail = f"Nothing was sent: entry {holder.id} for the same target {standing}. {RETRY}"
    twin = holder.command.is_twin_of(command)
    return Problem("BLOCKED", detail, holder, result_unknown=twin and holder.may_have_acted, retry_after=1)


def out_of_time() -> Problem:
    return Problem("NOT_SENT", f"Its time ran out before it could be sent. {RETRY}", retry_after=0.1)


def could_not_look(cleared: Entry) -> Problem:
    detail = (
        f"Nothing was sent: the platform could not be asked once more whether entry {cleared.id} ran. {RETRY}"
    )
    return Problem("NOT_SENT", detail, cleared, retry_after=1)


def held_after_restore() -> Problem:
    detail = (
        f"The ledger was restored from a backup. Commands wait until an operator acknowledges that. {RETRY}"
    )
    return Problem("LEDGER_UNAVAILABLE", detail, retry_after=5)


def locked_out(lockouts: Sequence[Lockout], entry: Entry | None, *, is_sure: bool = True) -> Problem:
    named = "; ".join(
        f"{each.placed_by} {'has' if each.released_at is None else 'had'} locked out"
        f" {each.robot or 'the site'} ({each.reason[:MAX_CODE]})"
        for each in lockouts[:_MAX_NAMED]
    )
    more = f"; and {len(lockouts) - _MAX_NAMED} more" if len(lockouts) > _MAX_NAMED else ""
    doubt = "" if is_sure else " The platform did not tell which robot this command is for."
    advice = "Ask again after the release and with a new key."
    return Problem("LOCKED_OUT", f"Nothing was sent: {named}{more}.{doubt} {advice}", entry)


def robots_unread() -> Problem:
    detail = f"Nothing was sent: the platform could not be asked whether this robot is held. {RETRY}"
    return Problem("NOT_SENT", detail, retry_after=1)


def in_use(drive: Drive, entry: Entry | None = None) -> Problem:
    return Problem("IN_USE", f"Nothing was sent: {drive.driver} is driving {drive.robot}.", entry)


def drive_ended(drive: Drive | None) -> Problem:
    why = (
        f": {_ENDINGS[drive.ending or 'silence'].format(by=drive.ended_by)}" if drive else ", or is not yours"
    )
    return Problem("DRIVE_ENDED", f"Nothing was sent. That drive has ended{why}. Begin another.")


def another_robots_drive(drive: Drive) -> Problem:
    fault = Fault("Drive-Id", f"names your drive of {drive.robot}, and this call is for another robot")
    return invalid_request(fault)


def step_not_repeated(step: Entry) -> Problem:
    return Problem("SUPERSEDED", "That step had no effect, and is never repeated. Go on with the next.", step)


def bad_repeat_of() -> Problem:
    fault = Fault(
        "Repeat-Of", "must be the id of one of your ledger entries, with the same operation and body"
    )
    return invalid_request(fault)
