"""Enabling, disabling and deleting templates: what do the detail and the list show now?"""

import asyncio

from pydantic import JsonValue

from confirmers import reads
from confirmers.findings import batch, found, listed, no_effect, reached, unclear
from confirmers.protocol import Case, Site
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.records import WAITING

_FEW = 5
"""Up to this many templates are read one by one; for more, the whole list is cheaper."""

_DELETED = {
    Finding.APPLIED: say("The templates are gone from the list."),
    Finding.NOT_APPLIED: say("None of the templates was deleted."),
    Finding.PARTIAL: say("Some templates were deleted. Delete the others again, without those."),
    Finding.MOOT: say("None of the templates existed."),
    Finding.ASK_PERSON: say("Some templates are not listed, but may not have been deleted. Check them."),
}


class SwitchConfirmer:
    covers = ("enable", "disable")

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        template = await reads.template(site, command.codes[0])
        return {"isEnable": template.is_enable} if template else None

    async def judge(self, case: Case, site: Site) -> Judgement:
        code, enabling = case.command.codes[0], case.command.action == "enable"
        template = await reads.template(site, code) or (await reads.templates(site)).whole().get(code)
        if template is None:
            finding = Finding.MOOT if case.quiet else Finding.NOT_YET  # A new one may not show yet.
            return found(finding, say("The template is not in the list."))
        goal = "1" if enabling else "0"
        evidence = Evidence(
            before=case.baseline or {}, after={"isEnable": template.is_enable}, goal={"isEnable": goal}
        )
        if template.is_enable not in ("0", "1"):
            return found(
                Finding.ASK_PERSON, say("The template does not show whether it is enabled."), evidence
            )
        summary = (
            say("The template is enabled.") if template.is_enable == "1" else say("The template is disabled.")
        )
        if template.is_enable != goal:
            return no_effect(case, "disable" if enabling else "enable", summary, evidence)
        if not enabling:
            waiting = await reads.executions(site, status=WAITING)
            if left := [run for run, row in waiting.whole().items() if (row.task_code or code) == code]:
                return found(
                    unclear(case),
                    say("The template is disabled, but runs of it are still waiting. Cancel them."),
                    Evidence(after={**evidence.after, "waitingRuns": listed(left)}, goal=evidence.goal),
                )
        return reached(case, enabling and evidence.before.get("isEnable") != "0", summary, evidence)


class DeleteConfirmer:
    covers = ("delete",)

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        """Each template that exists, with its robots: nothing can tell them afterwards."""
        codes = command.codes
        if len(codes) <= _FEW:
            details = await asyncio.gather(*(reads.template(site, code) for code in codes))
            if all(details):
                return {
                    code: {"robots": row.dog_code} for code, row in zip(codes, details, strict=True) if row
                }
        rows = (await reads.templates(site)).whole()
        return {code: {"robots": rows[code].dog_code} for code in codes if code in rows}

    async def judge(self, case: Case, site: Site) -> Judgement:
        codes = case.command.codes
        existed: dict[str, object] = case.baseline or {}
        # A refused detail could mean anything, so only a complete list shows that a template is gone.
        present = (await reads.templates(site)).whole()
        absent = [code for code in codes if code not in present]
        still_served = any(await asyncio.gather(*(reads.template(site, code) for code in absent[:_FEW])))

        def finding(code: str) -> Finding:
            if code in present:
                return Finding.NOT_APPLIED
            if still_served:
                return unclear(case)
            if code in existed or (case.baseline is None and case.quiet):
                return Finding.APPLIED
            return Finding.MOOT if case.quiet else Finding.NOT_YET

        evidence = Evidence(
            before={} if case.baseline is None else {code: code in existed for code in codes},
            after={code: code in present for code in codes},
        )
        # One that the baseline did not list may only have been too new to show, and so have been deleted.
        return batch({code: finding(code) for code in codes}, _DELETED, evidence, moot_may_be_done=True)
