"""Pause, resume, stop and cancel: what status does the run have now?"""

from pydantic import JsonValue

from confirmers import reads
from confirmers.findings import batch, found, no_effect, reached, unclear
from confirmers.protocol import Case, Site
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.records import FINISHED, OVERDUE, PAUSED, RUNNING, TERMINATED, WAITING, Execution

_YES, _NO, _MOOT = Finding.APPLIED, Finding.NOT_APPLIED, Finding.MOOT

# Any other status, and a run that is not found, proves nothing: a cancelled run may vanish from the list.
# fmt: off
_FINDINGS: dict[str, dict[str | None, Finding]] = {
    "pause":  {RUNNING: _NO,  PAUSED: _YES, WAITING: _NO, TERMINATED: _MOOT, FINISHED: _MOOT},
    "resume": {RUNNING: _YES, PAUSED: _NO,  WAITING: _NO, TERMINATED: _MOOT, FINISHED: _MOOT},
    "stop":   {RUNNING: _NO,  PAUSED: _NO,  WAITING: _NO, TERMINATED: _YES,  FINISHED: _MOOT},
}
# fmt: on

_SEEN: dict[str | None, str] = {
    RUNNING: say("The run is running."),
    PAUSED: say("The run is paused."),
    WAITING: say("The run is still waiting to start."),
    TERMINATED: say("The run has been terminated."),
    FINISHED: say("The run finished by itself."),
    OVERDUE: say("The run is overdue, and may or may not still start. Check it on the platform."),
}

_BATCH = {
    Finding.APPLIED: say("Every run has ended."),
    Finding.NOT_APPLIED: say("None of the runs was cancelled."),
    Finding.PARTIAL: say("Some runs were cancelled. Cancel the others again, without those."),
    Finding.MOOT: say("Every run finished by itself."),
    Finding.ASK_PERSON: say("Some runs are overdue or not in the task list. Check them on the platform."),
}


class ExecutionConfirmer:
    covers = ("pause", "resume", "stop", "cancel")

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        """Only a resume has one: the others are stops, which wait for no read."""
        active = await reads.active(site)
        return _describe(active.seen.get(command.codes[0]))

    async def judge(self, case: Case, site: Site) -> Judgement:
        action, codes = case.command.action, case.command.codes
        rows = await reads.find_executions(site, set(codes))
        status = {code: rows[code].status if code in rows else None for code in codes}
        if action == "cancel":
            items = {code: _FINDINGS["stop"].get(status[code], unclear(case)) for code in codes}
            return batch(items, _BATCH, Evidence(after={**status}))

        [(code, now)] = status.items()
        evidence = Evidence(before=case.baseline or {}, after=_describe(rows.get(code)))
        finding = _FINDINGS[action].get(now, unclear(case))
        summary = _SEEN.get(now) or say(
            "The task list gives no known status for the run. Check it on the platform."
        )
        if finding is _YES and action == "resume":
            return reached(case, evidence.before.get("status") != PAUSED, summary, evidence)
        if finding is not _NO or action == "stop":
            return found(finding, summary, evidence)
        if action == "resume" and now == PAUSED and not _paused_throughout(case, evidence):
            return found(
                unclear(case),
                say("The run is paused, but may have been resumed and paused again. Ask who paused it."),
                evidence,
            )
        return no_effect(case, "pause" if action == "resume" else "resume", summary, evidence)


def _describe(row: Execution | None) -> dict[str, JsonValue]:
    return {"status": row.status, "progress": row.task_progress} if row else {"status": None}


def _paused_throughout(case: Case, evidence: Evidence) -> bool:
    """Whether the run has surely stayed paused. A repeated resume would undo someone else's pause."""
    if evidence.before.get("status") == RUNNING:  # The baseline lagged behind a pause of our own.
        return any(other.command.action == "pause" and not other.later for other in case.neighbours)
    return evidence.before == evidence.after
