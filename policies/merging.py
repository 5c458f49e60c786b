"""Which of two messages is the later word. Queues keep no order among them, and no field names a stage."""

from dataclasses import dataclass
from typing import Any, Self

from policies.messages import ResultFile, TaskResult, TaskStatus
from policies.records import FINISHED, TERMINATED

Rank = tuple[bool, float, float, str]

_ENDED = (FINISHED, TERMINATED)
_PROCESSED_FILES = ("5", "101", "102")
# An analysis that leaves one of these out does not know it; the capture's is only a placeholder.
_FINDINGS = ("valid", "confidence", "alarm_level")


def _number(text: str | None, otherwise: float) -> float:
    try:
        number = float((text or "").rstrip("% "))
    except ValueError:
        return otherwise
    return number if abs(number) < 1e9 else otherwise


def replaces(new: TaskStatus, known: TaskStatus) -> bool:
    """Whether `new` is the later word. An end is final. Otherwise the time decides, and then the progress."""

    def rank(status: TaskStatus) -> tuple[bool, float, float]:
        return status.status in _ENDED, status.published_at.timestamp(), _number(status.task_progress, 0)

    return new != known and rank(new) >= rank(known)


def severity(alarm_level: str | None) -> float:
    """An alarm level as a number. 0 if it is normal or not known."""
    return max(0, _number(alarm_level, 0))


def shows_analysis(result: TaskResult) -> bool:
    return (
        _number(result.confidence, 1) != 1
        or result.valid == "2"
        or any(file.file_type in _PROCESSED_FILES for file in result.file_list)
    )


def has_alarm(result: TaskResult) -> bool:
    return severity(result.alarm_level) > 0


def _united(*lists: list[ResultFile]) -> list[ResultFile]:
    files = {(file.file_type or "", file.file_path or "") for files in lists for file in files}
    return [ResultFile(file_type=kind or None, file_path=path or None) for kind, path in sorted(files)]


@dataclass(frozen=True, slots=True)
class Merged:
    """A point's result. Each field comes from the highest-ranking message that gave it, in any order."""

    result: TaskResult
    ranks: dict[str, Rank]

    @classmethod
    def of(cls, result: TaskResult, message_id: str, *, is_analysed: bool = False) -> Self:
        """What shows an analysis, or is known to be one, outranks what does not, whatever their times."""
        published = result.published_at.timestamp()
        rank = (is_analysed or shows_analysis(result), published, _number(result.alarm_level, -1), message_id)
        given = [name for name, value in result if name in _FINDINGS or value not in (None, "")]
        given.remove("file_list")
        return cls(
            result.model_copy(update={"file_list": _united(result.file_list)}), dict.fromkeys(given, rank)
        )

    def merge(self, other: Self) -> Self:
        first, last = sorted((self, other), key=lambda merged: merged.ranks["published_at"])
        kept = {
            name: rank
            for name, rank in first.ranks.items()
            if name not in last.ranks or rank > last.ranks[name]
        }
        fields = {name: getattr(first.result, name) for name in kept}
        fields["file_list"] = _united(first.result.file_list, last.result.file_list)
        return type(self)(last.result.model_copy(update=fields), last.ranks | kept)


def combined(known: TaskResult, listed: TaskResult) -> TaskResult:
    """A point's result with a row that the platform lists for it. The row has no time, and reads may lag.

    So the higher alarm wins, then an analysis, and then the row. They may be of two visits to the point.
    """
    undated = listed.model_copy(update={"published_at": known.published_at})
    first = Merged.of(known, "0", is_analysed=has_alarm(known))
    return first.merge(Merged.of(undated, "1", is_analysed=has_alarm(listed))).result


def adds_nothing(known: dict[str, Any], listed: dict[str, Any]) -> bool:
    """Whether a row only repeats what is known. It takes both as JSON, at a fraction of the cost of `combined`."""
    return all(file in known["fileList"] for file in listed["fileList"]) and all(
        value == known.get(name) or not value or name in ("fileList", "publishedAt")
        for name, value in listed.items()
    )
