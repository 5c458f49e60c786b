"""What a caller is told when its command is not sent."""

from policies.command import Command
from policies.entry import Entry
from policies.problems import RETRY, Problem, problem_of
from policies.repeats import Verb
from policies.validation import Fault


def of(verb: Verb, entry: Entry | None) -> Problem:
    match verb, entry:
        case Verb.KEY_REUSED, Entry():
            detail = "This Idempotency-Key was used with another operation or body. Use a new key for each command."
            return Problem("IDEMPOTENCY_KEY_REUSED", detail, entry)
        case Verb.ALREADY_APPLIED, Entry() as twin:
            made = f", as {twin.result}" if twin.result else ""
            detail = (
                f"It took effect a moment ago{made}. To do it again on purpose, send Repeat-Of: {twin.id}"
            )
            return Problem("ALREADY_APPLIED", detail, twin)
        case Verb.SUPERSEDED, Entry() as moot if problem := problem_of(moot):
            return problem
        case Verb.REVERSED, Entry():
            detail = (
                "Your earlier try took effect, and a later command reversed it. Send it again if you mean to."
            )
            return Problem("SUPERSEDED", detail, entry)
        case Verb.EXPIRED, _:
            return Problem("EXPIRED", "Its Not-After time had passed, so nothing was sent.")
    raise ValueError(f"{verb} is no refusal")


def blocked(command: Command, holder: Entry) -> Problem:
    detail = f"Nothing was sent: entry {holder.id} for the same target is still {holder.state}. {RETRY}"
    twin = holder.command.fingerprint == command.fingerprint
    return Problem("BLOCKED", detail, holder, result_unknown=twin, retry_after=1)


def no_turn(command: Command, holder: Entry | None) -> Problem:
    if holder:
        return blocked(command, holder)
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
    fault = Fault("Repeat-Of", "must be the id of a ledger entry with the same operation and body")
    return Problem("INVALID_REQUEST", " ".join(fault), faults=[fault])


def with_open_question(refusal: Problem, earlier: Entry) -> Problem:
    """This call sent nothing, but its caller must not conclude that nothing ran."""
    detail = f"{refusal.detail} An earlier try may have taken effect."
    return Problem(refusal.code, detail, earlier, result_unknown=True, retry_after=refusal.retry_after)
