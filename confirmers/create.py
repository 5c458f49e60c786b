"""Creating a template: is there a new one with this name and this content?"""

import asyncio
import html
import unicodedata
from datetime import datetime

from pydantic import BaseModel, JsonValue

from confirmers import reads
from confirmers.findings import contested, found, has_rival, is_unexplained, listed, surplus, unclear
from confirmers.protocol import Case, Site
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.records import Template

_SETS = ("pointCodes", "cycleMonth", "cycleWeek")
_MADE = say("A new template has this name and content.")
_NO_BASELINE = say("The templates could not be read beforehand. Look for a new one with this name.")


class Before(BaseModel):
    time: datetime
    codes: list[str]
    """Every template. What a search by name finds is not known, so none is made."""
    complete: bool = False
    """A template that is not in `codes` is new. Not so in release 0.1.0, which searched by name."""


class CreateConfirmer:
    covers = ("create",)

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        rows, now = await asyncio.gather(reads.templates(site), reads.platform_time(site))
        before = Before(time=now.replace(microsecond=0), codes=[*rows.whole()], complete=True)
        return before.model_dump(mode="json")

    async def judge(self, case: Case, site: Site) -> Judgement:
        if case.baseline is None:
            return await _only_namesake(case, site)
        before = Before.model_validate(case.baseline)
        rows = (await reads.templates(site)).whole()
        if case.result in rows:
            return found(Finding.APPLIED, _MADE, result=case.result)
        accounted = {*before.codes, *(other.result for other in case.neighbours)}
        new = {
            code: row
            for code, row in rows.items()
            if code not in accounted and may_be_named(case.command, row)
        }
        matching = [code for code, row in new.items() if _matches(case.command, row, before.time)]
        evidence = Evidence(
            before={"templates": len(before.codes)},
            after={"templates": len(rows), "new": listed(new), "matching": listed(matching)},
        )
        if new and not before.complete:
            return found(unclear(case), _NO_BASELINE, evidence)
        if len(matching) == 1 and not has_rival(case):
            return found(Finding.APPLIED, _MADE, evidence, result=matching[0])
        if new:
            return surplus(case, len(matching), evidence) or contested(
                case,
                say("A new template has this name, but may be another's. Compare it with the request."),
                evidence,
                alert=is_unexplained(case, len(matching)),
            )
        deletes = (other for other in case.neighbours if other.command.action == "delete" and other.later)
        removed = any(set(other.command.codes) - accounted - set(rows) for other in deletes)
        if case.acknowledged and (removed or not case.quiet):
            return found(Finding.NOT_YET, say("The accepted template is not in the list yet."), evidence)
        if removed:
            return found(
                unclear(case),
                say("No new template is seen, but a later delete may have removed it."),
                evidence,
            )
        return found(Finding.NOT_APPLIED, say("No new template has this name."), evidence)


async def _only_namesake(case: Case, site: Site) -> Judgement:
    """Without a baseline, an accepted create is still known by being the only one of its name."""
    if not case.acknowledged:
        return found(Finding.ASK_PERSON, _NO_BASELINE)
    rows, taken = (await reads.templates(site)).whole(), {other.result for other in case.neighbours}
    named = [code for code, row in rows.items() if code not in taken and may_be_named(case.command, row)]
    is_only = len(named) == 1 and _matches(case.command, rows[named[0]], datetime.min)
    may_be_gone = any(other.later and not other.command.makes for other in case.neighbours)
    if is_only and case.quiet and not may_be_gone:  # Its own must show by now.
        return found(Finding.APPLIED, _MADE, result=named[0])
    return found(unclear(case), _NO_BASELINE)


def may_be_named(command: Command, row: Template) -> bool:
    """Whether the row has the name asked for, or what a platform may have made of it on saving."""
    wanted, stored = _plain(command.codes[0]), _plain(row.task_name or "")
    if stored in (wanted, ""):
        return True
    cut_or_garbled = wanted.startswith(stored) or "?" in stored or "\ufffd" in stored
    return cut_or_garbled and _pieces(row.point_codes) == _pieces(command.fields["pointCodes"])


def _plain(name: str) -> str:
    """A name without its HTML escapes, character widths, letter case and spaces."""
    return "".join(unicodedata.normalize("NFKC", html.unescape(name)).casefold().split())


def _pieces(joined: str | None) -> set[str]:
    return {piece.strip() for piece in (joined or "").split(",")}


def _matches(command: Command, row: Template, since: datetime) -> bool:
    """Whether the row is new and has the fields asked for. The platform fills in others, and may reorder a list."""
    stored = row.model_dump(by_alias=True)
    for name, wanted in command.fields.items():
        if name in _SETS:
            if _pieces(stored[name]) != _pieces(wanted):
                return False
        elif str(stored[name]) != str(wanted):
            return False
    return (reads.moment(row.create_time) or since) >= since
