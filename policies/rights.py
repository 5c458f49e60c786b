"""What a token may do: its role, and its limits. Each rule gives the refusal, or None."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from policies.call import Call, Outcome, outcome_of
from policies.command import Command
from policies.entry import Entry
from policies.problems import RETRY, Problem
from policies.robots import may_include

HARMLESS_STOPS = frozenset({"pause", "cancel_motion", "cancel_charge", "camera_stop"})
"""The stops that set nothing else going. Ending a run may send its robot to its charger, or on to the next."""
HARMLESS_PATHS = ("taskCtrl", "controlDog", "chargeCtrl", "cameraCtrl")
"""The operations that can be one of those."""
LOCKOUTS, DRIVES = "lockouts", "drives"


class Role(StrEnum):
    READER = "reader"
    SERVICE = "service"
    OPERATOR = "operator"
    AUDITOR = "auditor"
    GUARD = "guard"

    def allows(self, needed: "Role") -> bool:
        """Whether it has every right of `needed`. A guard has only those that are given to it by name."""
        return self is needed or self is Role.OPERATOR or (needed is Role.READER and self is not Role.GUARD)

    @property
    def reads_all(self) -> bool:
        """Whether it reads every caller's entries and events, and the console."""
        return self is Role.OPERATOR or self is Role.AUDITOR

    @property
    def acts(self) -> bool:
        """Whether it may change anything at all."""
        return self is not Role.READER and self is not Role.AUDITOR


@dataclass(frozen=True, slots=True)
class Limits:
    """What a token may act on, within its role. Reads are never limited, and an empty tuple is no limit."""

    robots: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    """The platform's paths, `LOCKOUTS` and `DRIVES`."""


def is_limited(role: Role, limits: Limits) -> bool:
    """Whether a token that may use the commands' routes can be refused a command."""
    return role is Role.GUARD or bool(limits.robots or limits.operations)


def may_use(role: Role, needed: Role, also: Collection[Role] = ()) -> Problem | None:
    """A route, which is for `needed` and the roles above it, and for those in `also`."""
    if role.allows(needed) or role in also:
        return None
    return _forbidden(
        f"This needs a token with the role {' or '.join([needed, *also])}, and yours has {role}."
    )


def may_send(role: Role, limits: Limits, command: Command, *, in_drive: bool = False) -> Problem | None:
    """A command, whichever robots it is for: `may_act_on` has the rest. `in_drive` marks a drive's step."""
    if role is Role.GUARD and command.action not in HARMLESS_STOPS:
        return _forbidden(
            "A token with the role guard may only pause a run, cancel motion, cancel a return or stop a camera."
        )
    is_driving = command.operation == "controlDog" and (in_drive or command.is_stop)
    return _unless_allowed(limits, command.operation, *([DRIVES] if is_driving else []))


def may_act_on(limits: Limits, robots: Iterable[str]) -> Problem | None:
    """All of these robots, so that a batch or a joint patrol is all or nothing."""
    for robot in robots if limits.robots else ():
        if not may_include(limits.robots, robot):
            return _forbidden(f"{_robot_limit(limits)}, and this is for {robot}.")
    return None


def robots_untold(
    limits: Limits, command: Command, *, was_read: bool, prior: Entry | None = None
) -> Problem | None:
    """A command whose robots cannot be told, from a token that is limited to some.

    The refusal is definite only if the platform has answered, and an earlier try is no longer watched for
    a late effect, which may be the very reason why its target is gone.
    """
    if command.action in HARMLESS_STOPS:
        return None
    if was_read and not (prior and prior.watch_until is not None):
        return _forbidden(f"{_robot_limit(limits)}, and the platform names no robot for what this acts on.")
    detail = (
        f"{_robot_limit(limits)}, and the platform does not tell just now which robot this is for. "
        f"This call sent nothing. {RETRY}"
    )
    return Problem("NOT_SENT", detail, retry_after=1)


def refused_retry(call: Call, refusal: Problem, chain: Sequence[Entry]) -> Outcome:
    """A stop that may not go, given its key's entries. One of them that may have acted is the truer answer."""
    acted = _may_have_acted(call, chain)
    return outcome_of(call, acted[-1], replayed=True) if acted else refusal


def refused_twin(call: Call, refusal: Problem, entries: Iterable[Entry], since: float) -> Problem:
    """A command without a key whose robots cannot be told. A recent twin may be why its target is gone.

    It may also be no retry at all, so neither the refusal nor the twin's answer is surely true.
    """
    recent = [e for e in _may_have_acted(call, entries) if e.is_unresolved or e.changed_at >= since]
    if not recent:
        return refusal
    detail = f"{refusal.detail} An earlier try may have taken effect."
    return Problem("NOT_SENT", detail, recent[-1], result_unknown=True, retry_after=1)


def _may_have_acted(call: Call, entries: Iterable[Entry]) -> list[Entry]:
    own = (e for e in entries if e.caller == call.intent.caller and e.command.is_twin_of(call.intent.command))
    return [entry for entry in own if entry.may_have_acted]


def may_lock_out(role: Role, limits: Limits, robot: str | None) -> Problem | None:
    """Placing a lockout on a robot or, with None, on the site."""
    if refusal := may_use(role, Role.SERVICE, [Role.GUARD]) or _unless_allowed(limits, LOCKOUTS):
        return refusal
    if robot is None:
        return _forbidden(f"{_robot_limit(limits)}, and this is for the site.") if limits.robots else None
    return may_act_on(limits, [robot])


def may_release(role: Role, limits: Limits, robot: str | None, is_owner: bool) -> Problem | None:
    """Releasing such a lockout. A guard may not: a door that closes does not show that everyone has left."""
    if refusal := may_use(role, Role.SERVICE):
        return refusal
    if not is_owner and role is not Role.OPERATOR:
        return _forbidden("Only the caller that placed a lockout, or an operator, may release it.")
    return may_lock_out(role, limits, robot)


def may_drive(role: Role, limits: Limits, robot: str) -> Problem | None:
    """Beginning a drive."""
    return (
        may_use(role, Role.SERVICE)
        or _unless_allowed(limits, DRIVES, "controlDog")
        or may_act_on(limits, [robot])
    )


def may_end_drive(role: Role, limits: Limits, robot: str, is_driver: bool) -> Problem | None:
    if not is_driver and role is not Role.OPERATOR:
        return _forbidden("Only its driver, or an operator, may end a drive.")
    return may_drive(role, limits, robot)


def _unless_allowed(limits: Limits, *any_of: str) -> Problem | None:
    if not limits.operations or any(name in limits.operations for name in any_of):
        return None
    return _forbidden(
        f"This token is limited to the operations {', '.join(limits.operations)}, and this is {any_of[0]}."
    )


def _robot_limit(limits: Limits) -> str:
    return f"This token is limited to the robots {', '.join(limits.robots)}"


def _forbidden(detail: str) -> Problem:
    return Problem("FORBIDDEN", detail)
