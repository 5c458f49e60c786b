"""What a caller is told when its command is not sent."""

from policies.command import Command
from policies.delivery import NOT_SENT_REASONS
from policies.entry import Entry
from policies.problems import RETRY, Problem
from policies.validation import Fault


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


def bad_repeat_of() -> Problem:
    fault = Fault(
        "Repeat-Of", "must be the id of one of your ledger entries, with the same operation and body"
    )
    return Problem("INVALID_REQUEST", " ".join(fault), faults=[fault])
