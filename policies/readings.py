"""What the latest look at an entry saw, for people. History gets a look only when its sentence is new."""

from typing import NamedTuple

from policies.judgement import Evidence, Judgement, NoLook
from policies.views import EntryDetail, LastLook, Reading, moment


class Latest(NamedTuple):
    look: LastLook
    reading: Reading | None
    """From an earlier look, if the last one read nothing."""


def is_reading(evidence: Evidence | None) -> bool:
    """Whether it tells of the present. A confirmer whose read has failed may still give its baseline."""
    return evidence is not None and bool(evidence.after)


def after_look(before: Latest | None, seen: Judgement | NoLook, now: float) -> Latest:
    at, reading = moment(now), before.reading if before else None
    if isinstance(seen, NoLook):
        return Latest(LastLook(at=at, summary=seen.summary, detail=seen.detail, failed=True), reading)
    if seen.evidence and is_reading(seen.evidence):
        reading = Reading(at=at, evidence=seen.evidence)
    failed = seen.evidence is not None and not is_reading(seen.evidence)
    return Latest(LastLook(at=at, summary=seen.summary, detail=None, failed=failed), reading)


def with_latest(detail: EntryDetail, latest: Latest | None) -> EntryDetail:
    """The entry with its last look, and the newest reading that either that or its history has."""
    steps = (step for step in detail.history if is_reading(step.evidence))
    readings = [Reading(at=step.at, evidence=step.evidence) for step in steps if step.evidence][-1:]
    readings += [latest.reading] if latest and latest.reading else []
    newest = max(readings, key=lambda reading: reading.at, default=None)
    return detail.model_copy(update={"last_look": latest and latest.look, "reading": newest})


def found_codes(detail: EntryDetail) -> list[str]:
    """The runs or templates that any look has found, and that an issue or create may have made."""
    sources = [step.evidence for step in detail.history] + [
        detail.reading.evidence if detail.reading else None
    ]
    found = (each.after.get(key) for each in sources if each for key in ("run", "newRuns", "new"))
    codes = (code for value in found for code in (value if isinstance(value, list) else [value]))
    return sorted({code for code in codes if isinstance(code, str)})
