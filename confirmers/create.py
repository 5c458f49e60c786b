"""Creating a template: is there a new one with this name and this content?"""

import asyncio
from datetime import datetime

from pydantic import BaseModel, JsonValue

from confirmers import reads
from confirmers.findings import found, has_rival, listed, unclear
from confirmers.protocol import Case, Site
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.records import Template

_SETS = ("pointCodes", "cycleMonth", "cycleWeek")


class Before(BaseModel):
    time: datetime
    codes: list[str]
    """Templates with this name or a similar one."""


class CreateConfirmer:
    covers = ("create",)

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        named, now = await asyncio.gather(
            reads.templates(site, taskName=command.codes[0]), reads.platform_time(site)
        )
        return Before(time=now.replace(microsecond=0), codes=[*named.whole()]).model_dump(mode="json")

    async def judge(self, case: Case, site: Site) -> Judgement:
        if case.baseline is None:
            return found(
                Finding.ASK_PERSON,
                say("The templates could not be read beforehand. Look for a new one with this name."),
            )
        before, name = Before.model_validate(case.baseline), case.command.codes[0]
        named = (await reads.templates(site, taskName=name)).whole()
        accounted = {*before.codes, *(other.result for other in case.neighbours)}
        new = {
            code: row
            for code, row in named.items()
            if code not in accounted and row.task_name in (name, None)
        }
        matching = [code for code, row in new.items() if _matches(case.command, row, before.time)]
        evidence = Evidence(
            before={"templates": len(before.codes)},
            after={"templates": len(named), "new": listed(new), "matching": listed(matching)},
        )
        if len(matching) == 1 and not has_rival(case):
            return found(
                Finding.APPLIED,
                say("A new template has this name and content."),
                evidence,
                result=matching[0],
            )
        if new:
            return found(
                unclear(case),
                say("A new template has this name, but may be another's. Compare it with the request."),
                evidence,
            )
        if case.acknowledged:
            return found(Finding.NOT_YET, say("The accepted template is not in the list yet."), evidence)
        deletes = (other for other in case.neighbours if other.command.action == "delete" and other.later)
        if any(set(other.command.codes) - accounted - set(named) for other in deletes):
            return found(
                unclear(case),
                say("No new template is seen, but a later delete may have removed it."),
                evidence,
            )
        return found(Finding.NOT_APPLIED, say("No new template has this name."), evidence)


def _matches(command: Command, row: Template, since: datetime) -> bool:
    """Fields that the request left out are the platform's to fill in, and it may reorder a list."""
    stored = row.model_dump(by_alias=True)
    for name, wanted in command.fields.items():
        if name in _SETS:
            if {piece.strip() for piece in (stored[name] or "").split(",")} != set(wanted.split(",")):
                return False
        elif str(stored[name]) != str(wanted):
            return False
    return (reads.moment(row.create_time) or since) >= since
