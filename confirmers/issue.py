"""Issuing a template: is there a run that was not there before, and that nobody else made?"""

import asyncio

from pydantic import JsonValue

from confirmers import reads
from confirmers.findings import contested, found, has_rival, is_unexplained, listed, surplus, unclear
from confirmers.protocol import Case, Site
from confirmers.runs import IMMEDIATE, Baselines, Before
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.records import DISPATCH_FAILED, DISPATCHED, PAUSED, RUNNING, WAITING, Execution
from policies.states import UNRESOLVED

_NO_BASELINE = say("The template's runs could not be read beforehand. Look for a new run on the platform.")
_NO_RUN = say("The template has no new run, queued or otherwise.")
_MAY_BE_ANOTHERS = say("There is a new run, but another issue of this template may own it.")


class IssueConfirmer:
    covers = ("issue",)

    def __init__(self) -> None:
        self._baselines = Baselines()

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        return (await self._baselines.read(command.codes[0], site)).model_dump(mode="json")

    async def judge(self, case: Case, site: Site) -> Judgement:
        if case.baseline is not None:
            before = Before.model_validate(case.baseline)
        elif case.acknowledged and case.result:
            before = await Before.describe(case.command.codes[0], site)
        elif case.refused and case.command.codes[0] not in (await reads.templates(site)).whole():
            return found(Finding.NOT_APPLIED, say("The template is not in the list."))
        else:
            return found(Finding.ASK_PERSON, _NO_BASELINE)
        if case.acknowledged and before.plan != IMMEDIATE:
            return found(Finding.APPLIED, say("The platform accepted the schedule."), result=case.result)

        runs = await before.runs_now(site)
        if case.result and case.result in runs:
            return _follow(case, case.result, runs[case.result])
        taken = {other.result for other in case.neighbours}
        new = {code: row for code, row in runs.items() if code not in before.runs and code not in taken}
        evidence = Evidence(
            before={"runs": len(before.runs)}, after={"runs": len(runs), "newRuns": listed(new)}
        )
        if case.acknowledged and (case.result or not new):
            return await _unlisted(case, before, set(runs), before.complete and bool(new), evidence, site)
        if new and not before.complete:
            return found(unclear(case), _NO_BASELINE, evidence)
        if before.plan != IMMEDIATE:
            return await _scheduled(case, before, new, evidence, site)
        parts = before.joint and any("," not in (row.dog_code or "") for row in new.values())
        if parts and _has_other_issue(case):
            return contested(case, _MAY_BE_ANOTHERS, evidence)
        if new:
            return surplus(case, len(new), evidence) or _claim(case, new, evidence)
        if case.quiet and (doubt := await _doubt(case, before, set(runs), site)):
            return found(Finding.ASK_PERSON, doubt, evidence)
        return found(Finding.NOT_APPLIED, _NO_RUN, evidence)


def _has_other_issue(case: Case) -> bool:
    return any(other.command.action == "issue" for other in case.neighbours)


async def _unlisted(
    case: Case, before: Before, visible: set[str], strangers: bool, evidence: Evidence, site: Site
) -> Judgement:
    """The platform accepted it, and the search does not show its run.

    `NOT_APPLIED` says that a lost issue would have been cleared on this evidence, wrongly.
    """
    if any(case.result in other.command.codes for other in case.neighbours):
        return found(Finding.MOOT, say("The run was cancelled before it started."), result=case.result)
    if case.quiet and case.result:
        for code, row in (await reads.find_executions(site, {case.result})).items():
            return _follow(case, code, row)
    if not case.quiet or strangers or await _doubt(case, before, visible, site):
        return found(Finding.NOT_YET, say("The accepted run is not in the task list yet."), evidence)
    return found(Finding.NOT_APPLIED, _NO_RUN, evidence)


def _claim(case: Case, new: dict[str, Execution], evidence: Evidence) -> Judgement:
    too_many = is_unexplained(case, len(new))
    if len(new) > 1:
        return contested(
            case,
            say("The template has several new runs. Check on the platform which, if any, is this one."),
            evidence,
            alert=too_many or any(row.send_status == DISPATCH_FAILED for row in new.values()),
        )
    if has_rival(case):
        return contested(case, _MAY_BE_ANOTHERS, evidence, alert=too_many)
    [(code, row)] = new.items()
    return _follow(case, code, row)


def _follow(case: Case, code: str, row: Execution) -> Judgement:
    """The run is known to be this command's. Did it reach the robot?"""
    evidence = Evidence(after={"run": code, "status": row.status, "sendStatus": row.send_status})
    if row.send_status == DISPATCH_FAILED:
        return found(
            Finding.ASK_PERSON,
            say("The run exists, but the platform failed to dispatch it and may try again. Check the robot."),
            evidence,
            result=code,
            alert=True,
        )
    if case.acknowledged and row.status == WAITING and row.send_status != DISPATCHED:
        return found(Finding.NOT_YET, say("The run is waiting to be dispatched."), evidence, result=code)
    return found(Finding.APPLIED, say("The platform has a new run of this template."), evidence, result=code)


async def _scheduled(
    case: Case, before: Before, new: dict[str, Execution], evidence: Evidence, site: Site
) -> Judgement:
    if before.is_live or _has_other_issue(case):
        return found(
            Finding.ASK_PERSON,
            say("The schedule may already have been live, so new runs prove nothing. Look for doubled runs."),
            evidence,
        )
    # A platform that makes each run when it is due would do so for a schedule that was live unseen.
    now = await reads.platform_time(site)
    if any(
        row.status == WAITING and (reads.moment(row.plan_start_time) or now) > now for row in new.values()
    ):
        return found(Finding.APPLIED, say("The schedule had no waiting runs before, and has now."), evidence)
    return found(
        unclear(case),
        say("The schedule has no waiting runs, but they may be made later. Check it on the platform."),
        evidence,
    )


async def _doubt(case: Case, before: Before, visible: set[str], site: Site) -> str | None:
    """Why a run may have been made although none is seen."""
    cleared = say("No new run is seen, but a cancel, disable or delete may have removed it.")
    accounted = visible | set(before.runs) | {other.result for other in case.neighbours if other.result}
    cancelled: set[str] = set()
    for other in case.neighbours:
        if other.command.action in ("disable", "delete") and (other.later or other.state in UNRESOLVED):
            return cleared
        if other.command.action in ("stop", "cancel") and other.later and not case.result:
            cancelled |= set(other.command.codes) - accounted
    if cancelled and len(await reads.find_executions(site, cancelled)) < len(cancelled):
        return cleared

    template, live = await asyncio.gather(
        reads.template(site, before.code),
        reads.executions(site, statusArr=f"{RUNNING},{PAUSED},{WAITING}"),
    )
    if template is None or (template.is_enable == "0" and (case.acknowledged or before.enabled != "0")):
        return cleared
    if before.robot and set(await before.runs_now(site, any_robot=True)) - accounted:
        return say("The template has a run on another robot. Check if it is new.")
    # That an immediate run is planned for the day of its issue is likely, but not known.
    for code, row in before.own(live.whole()).items():
        started = reads.moment(row.start_time or row.plan_start_time)
        if code not in accounted:
            if reads.moment(row.plan_start_time) and started and started.date() < before.today:
                continue
            return say("The template has a live run that the search by date missed. Check if it is new.")
    if not _has_other_issue(case) and (before.repeatable, template.repeatable) == ("1", "0"):
        return say("No new run is seen, but the template can no longer be issued, as if it had been.")
    return None
