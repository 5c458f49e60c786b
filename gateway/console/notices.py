"""A chat's notice, in the same words as the console's pages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from string import Formatter

from babel import dates

from gateway.console.language import Language
from gateway.console.visit import HOME, path_of
from gateway.console.wording import ALERTS, LINKS, Wording
from gateway.inventory import Inventory
from gateway.settings import Settings
from policies.chats import MAX_BYTES, inert
from policies.entry import Alert, Entry, say
from policies.merging import severity
from policies.notices import SENTENCES, Group, Item, Notice

_LONGEST_VALUE = 160
_LONGEST_NAME = 40
_OUTAGES = {
    "platform": say(
        "The platform has been down for at least {time}. Commands and stops may not get through."
    ),
    "ledger": say("The gateway has been without its ledger for at least {time}. It sends only stops."),
    "broker": say("The message broker has been down for at least {time}. No results or alarms come in."),
}
_LEVELS: dict[float, str] = {
    1: say("Early warning"),
    2: say("General alarm"),
    3: say("Serious alarm"),
    4: say("Emergency alarm"),
}
_STAND_INS = {"robot": "dogCode", "alarmContent": "alarmCode", "devicePointName": "devicePointCode"}
"""The field to show where an event lacks the one that a sentence names."""


@dataclass(slots=True)
class _Section:
    """A heading, and as many of its items as there is room for."""

    heading: str
    total: int = 0
    items: Sequence[str] = ()
    is_in_console: bool = True


def compose(notice: Notice, language: str, settings: Settings, names: Inventory | None) -> str:
    """The text of one message, cut to fit. Without `names` it has only counts and ids, and no link."""
    base = settings.public_url if names and "://" in (settings.public_url or "") else None
    writer = _Writer(Language(language, dates.LOCALTZ), names, base, notice.at)
    title = " · ".join(filter(None, ["Station Gateway", settings.site if names else None]))
    sections = [_Section(inert(title)), *writer.sections(notice)]
    while len((text := writer.text(sections)).encode()) > MAX_BYTES:
        longest = max(reversed(sections), key=lambda section: len(section.items))
        if not longest.items:
            return text.encode()[:MAX_BYTES].decode(errors="ignore")
        longest.items = longest.items[:-1]
    return text


def _clipped(text: str, most: int = _LONGEST_VALUE) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


@dataclass(frozen=True, slots=True)
class _Writer:
    language: Language
    names: Inventory | None
    base: str | None
    """The address that links begin with. None for a notice without links."""
    now: float

    def sections(self, notice: Notice) -> Iterator[_Section]:
        """The most urgent first."""
        if notice.is_sample:
            test = self._line(say("This is a test. Notices of what needs a person will come here."))
            yield _Section(f"{test}\n{self.base}{HOME}" if self.base else test)
        for link, since in notice.down.items():
            yield _Section(self._line(_OUTAGES[link], time=self._duration(since)))
        yield from self._events(say("To check: {count}"), notice, is_urgent=True)
        yield from self._doubts(say("Waiting for a person: {count}"), notice.waiting)
        yield from self._doubts(say("Still waiting for a person: {count}"), notice.still_waiting)
        if total := notice.settled.total:
            items = [self._settled(item.entry) for item in notice.settled.items if item.entry]
            yield _Section(self._line(say("Settled: {count}"), count=total), total, items)
        for link in notice.back:
            yield _Section(self._line(say("{link}: connected again."), link=self.language.say(LINKS[link])))
        yield from self._events(say("For the record: {count}"), notice, is_urgent=False)

    def text(self, sections: list[_Section]) -> str:
        return "\n\n".join("\n".join(self._lines(section)) for section in sections)

    def _lines(self, section: _Section) -> Iterator[str]:
        yield section.heading
        yield from (f"• {item}" for item in section.items)
        more = section.total - len(section.items)
        if more and not section.is_in_console:
            yield "• " + self._line(say("{count} more: see the platform."), count=more)
        elif more:
            rest = self._line(say("{count} more: see the console."), count=more)
            yield f"• {rest} {self.base}{HOME}" if self.base else f"• {rest}"

    def _line(self, sentence: str, /, **values: object) -> str:
        """A sentence, translated, with its values clipped and nothing that a chat would act on."""
        clipped = {name: _clipped(str(value)) for name, value in values.items()}
        return inert(self.language.say(sentence, **clipped))

    def _doubts(self, heading: str, group: Group) -> Iterator[_Section]:
        if group.total:
            items = [self._doubt(item.entry, item.waiting) for item in group.items if item.entry]
            yield _Section(self._line(heading, count=group.total), group.total, items)

    def _doubt(self, entry: Entry, waiting: Sequence[str]) -> str:
        if not self.names:
            return entry.id
        ago = self.language.ago(self.now - entry.created_at)
        lines = [
            self._command(entry, self.names),
            self._line(say("Sent {ago}. Whether it took effect is unknown."), ago=ago),
        ]
        if waiting:
            lines.append(self._line(say("Kept waiting: {callers}"), callers=self.language.listing(waiting)))
        return "\n  ".join([*lines, self._link(entry)])

    def _settled(self, entry: Entry) -> str:
        if not self.names:
            return entry.id
        words = Wording(self.language, self.names)
        verdict = self._line(
            say("{state}, by {actor}. Entry {id}"),
            state=words.state(entry.state),
            actor=words.actor(entry.changed_by),
            id=entry.id,
        )
        return f"{self._command(entry, self.names)}\n  {verdict}"

    def _events(self, heading: str, notice: Notice, *, is_urgent: bool) -> Iterator[_Section]:
        for kind, sentence in SENTENCES.items():
            if sentence.is_urgent == is_urgent and (group := notice.events.get(kind)):
                items = [self._event(sentence.text, item) for item in group.items]
                title = self._line(sentence.alarms or heading, count=group.total)
                yield _Section(title, group.total, items, is_in_console=not sentence.alarms)

    def _event(self, sentence: str, item: Item) -> str:
        fields = (name for _, name, _, _ in Formatter().parse(sentence) if name)
        lines = [self._line(sentence, **{name: self._value(name, item) for name in fields})]
        published = item.data.get("publishedAt")  # A message may have waited on the broker for days.
        age = self.now - (datetime.fromisoformat(published).timestamp() if published else item.at)
        if age >= 120:
            lines[0] += f" ({self.language.ago(age)})"
        if item.entry:
            lines += [self._command(item.entry, self.names)] if self.names else []
            lines.append(self._link(item.entry))
        return "\n  ".join(lines)

    def _value(self, name: str, item: Item) -> str:
        """What stands for a field of an event's data."""
        value = item.data.get(name) or item.data.get(_STAND_INS.get(name, name))
        if name == "reading" and (value := item.data.get("patrolValue")):
            value = f"{value} {item.data.get('patrolUnit') or ''}".strip()
        if name == "alarmLevel":
            return self.language.say(_LEVELS.get(severity(value), say("Alarm")))
        if name == "alert":
            return self.language.say(ALERTS[Alert(str(value))])
        if name == "robot" and item.data.get(name, "") is None:
            return self.language.say("the whole site")
        if not value or not self.names:
            return "…"
        if name == "robot":
            return self._robot(str(value), self.names)
        if name == "by" and str(value).startswith(("operator:", "caller:")):
            return Wording(self.language, self.names).actor(str(value))
        if name.endswith("At"):
            at = datetime.fromisoformat(value)
            return f"{self.language.time(at)} {self.language.local(at):%z}"
        return self.language.say(str(value)) if name == "reason" and item.entry else str(value)

    def _command(self, entry: Entry, names: Inventory) -> str:
        """The robots that it is for, and what it asks."""
        what = Wording(self.language, names).command(entry.command)
        if not (codes := names.robots_of(entry.command) or [*filter(None, [entry.robot])]):
            return inert(_clipped(what))
        robots = self.language.listing(codes, name=lambda code: self._robot(code, names))
        return self._line(say("{robots}: {what}"), robots=robots, what=what)

    def _robot(self, code: str, names: Inventory) -> str:
        name = names.name(f"robot:{code}")
        return code if name == code else f"{_clipped(name, _LONGEST_NAME)} ({code})"

    def _link(self, entry: Entry) -> str:
        return self.base + path_of(entry.id) if self.base else self._line(say("Entry {id}"), id=entry.id)

    def _duration(self, since: float) -> str:
        return dates.format_timedelta(
            timedelta(seconds=self.now - since), threshold=1, locale=self.language.code
        )
