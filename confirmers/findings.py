"""The reasoning that several confirmers share."""

from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from confirmers.protocol import Case
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.states import UNRESOLVED, State

_MAX_LISTED = 20


def found(
    finding: Finding,
    summary: str,
    evidence: Evidence | None = None,
    *,
    result: str | None = None,
    current: bool = False,
    alert: bool = False,
) -> Judgement:
    return Judgement(
        finding=finding, summary=summary, evidence=evidence, result=result, current=current, alert=alert
    )


def unclear(case: Case) -> Finding:
    """For what a lagging read or a reply on its way may yet explain: nobody is called before quiet."""
    return Finding.ASK_PERSON if case.quiet else Finding.NOT_YET


def listed(codes: Iterable[str]) -> JsonValue:
    return [*sorted(codes)[:_MAX_LISTED]]


def contested(case: Case, summary: str, evidence: Evidence, *, alert: bool = False) -> Judgement:
    """For a new run or template that may be another's. It is still a change, which speaks against a refusal."""
    judgement = found(unclear(case), summary, evidence, alert=alert)
    return judgement.model_copy(update={"under_way": True}) if case.refused else judgement


def has_rival(case: Case) -> bool:
    """Whether the one new row may belong to another issue or create, whose code is not known."""
    removals = any(other.later and not other.command.makes for other in case.neighbours)
    if case.acknowledged and case.quiet and not removals:
        return False  # Its own row must show by now, so the only new one is that.
    return any(other.command.makes and other.result is None for other in case.neighbours)


def is_unexplained(case: Case, new: int) -> bool:
    """Whether, after a cleared command, more is new than later ones were told of or may yet be told of.

    Where replies have no code, a late one cannot be told from a repeat's. It can be counted.
    An issue that a disable has followed explains nothing, since its run may have left the list.
    """
    explained = 0
    for other in (other for other in case.neighbours if other.later and other.state is not State.MOOT):
        if other.command.action == "disable":
            explained = 0
        elif other.command.makes and not other.result:
            explained += 1
    return case.cleared and new > explained


def surplus(case: Case, new: int, evidence: Evidence) -> Judgement | None:
    """`APPLIED`, without a code, for a cleared command if more has been made than all others can have made."""
    others = sum(other.command.makes and other.result is None for other in case.neighbours)
    if not (case.cleared and 0 < others < new):
        return None
    return found(
        Finding.APPLIED, say("More has been made than its repeats explain. Look for a double."), evidence
    )


def no_effect(case: Case, undone_by: str, summary: str, evidence: Evidence) -> Judgement:
    """`NOT_APPLIED`, unless another command, of the action `undone_by`, may have undone this one."""
    for other in case.neighbours:
        command = other.command
        opposed = command.action == undone_by and command.fingerprint != case.command.fingerprint
        if opposed and (other.later or other.state in UNRESOLVED) and command.same_unit(case.command):
            return found(
                unclear(case), say("No effect is seen, but another command may have undone it."), evidence
            )
    return found(Finding.NOT_APPLIED, summary, evidence)


def reached(
    case: Case, was_so: bool, summary: str, evidence: Evidence, *, current: bool = False
) -> Judgement:
    """`APPLIED`, but not early where the goal may have held before: the command could still be on its way.

    Until it is quiet it then keeps its scope.
    """
    twin_before = any(other.command == case.command for other in case.neighbours)  # A baseline can lag.
    if (was_so or twin_before) and not case.quiet and not case.command.is_stop:
        judgement = found(
            Finding.NOT_YET, say("The state matches, but it may have done so before the command."), evidence
        )
    else:
        judgement = found(Finding.APPLIED, summary, evidence, current=current)
    # A run that is running, or a template that is enabled, has undone any stop.
    return judgement if case.command.moves_equipment else judgement.model_copy(update={"under_way": True})


def batch(
    items: Mapping[str, Finding],
    summaries: Mapping[Finding, str],
    evidence: Evidence,
    *,
    moot_may_be_done: bool = False,
) -> Judgement:
    """A batch is settled only when each of its items is."""
    kinds = set(items.values())
    if Finding.NOT_YET in kinds:
        finding = Finding.NOT_YET
    elif Finding.ASK_PERSON in kinds:
        finding = Finding.ASK_PERSON
    elif Finding.NOT_APPLIED in kinds:
        some_done = Finding.APPLIED in kinds or (moot_may_be_done and Finding.MOOT in kinds)
        finding = Finding.PARTIAL if some_done else Finding.NOT_APPLIED
    else:
        finding = Finding.APPLIED if Finding.APPLIED in kinds else Finding.MOOT
    summary = summaries[Finding.ASK_PERSON if finding is Finding.NOT_YET else finding]
    return Judgement(finding=finding, summary=summary, evidence=evidence, items=dict(items))
