"""The reader's language and time zone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from aiohttp import web
from babel import dates
from babel.messages.pofile import read_po

LANGUAGE_COOKIE, ZONE_COOKIE = "station_language", "station_zone"
TAGS = {"en": "en", "zh": "zh-Hans"}
CATALOGUE = Path(__file__).with_name("zh_Hans.po")


@cache
def _zones() -> Mapping[str, str]:
    return {name.lower(): name for name in available_timezones()}


@cache
def chinese() -> Mapping[str, str]:
    with CATALOGUE.open("rb") as file:
        return {str(message.id): str(message.string) for message in read_po(file) if message.id}


def zone_named(name: str) -> ZoneInfo | None:
    """The time zone of that name, in any case."""
    return ZoneInfo(known) if (known := _zones().get(name.strip().lower())) else None


@dataclass(frozen=True, slots=True)
class Language:
    code: str
    zone: tzinfo

    @classmethod
    def of(cls, request: web.Request) -> "Language":
        """What was chosen, or else what the browser prefers. The page's script reports the zone."""
        preferred = (
            part.strip()[:2].lower() for part in request.headers.get("Accept-Language", "").split(",")
        )
        # A refresh keeps its page's language, whatever another tab has chosen since.
        chosen = None if "X-Refresh" in request.headers else request.cookies.get(LANGUAGE_COOKIE)
        code = next((wish for wish in (chosen, *preferred) if wish and wish in TAGS), "en")
        return cls(code, zone_named(request.cookies.get(ZONE_COOKIE, "")) or dates.LOCALTZ)

    @property
    def tag(self) -> str:
        return TAGS[self.code]

    def say(self, sentence: str, /, **values: object) -> str:
        """Plain text, which a page escapes whole. A sentence without a translation stays as it is."""
        text = (self.code == "zh" and chinese().get(sentence)) or sentence
        return text.format(**values) if values else text

    def listing(self, items: Sequence[str], most: int = 3, name: Callable[[str], str] = str) -> str:
        text = ("、" if self.code == "zh" else ", ").join(map(name, items[:most]))
        more = len(items) - most
        return self.say("{items} and {count} more", items=text, count=more) if more > 0 else text

    def zone_name(self, zone: tzinfo) -> str:
        """A zone's name for the reader. In Chinese one without a place, such as UTC, goes by its time."""
        if self.code == "en":
            return str(zone)
        has_place = "/" in str(zone).removeprefix("Etc/")
        return dates.get_timezone_name(zone if has_place else datetime.now(zone), locale=self.code)

    def local(self, at: float | datetime) -> datetime:
        return at.astimezone(self.zone) if isinstance(at, datetime) else datetime.fromtimestamp(at, self.zone)

    def day(self, at: float | datetime) -> str:
        moment = self.local(at)
        skeleton = "MMMd" if moment.year == datetime.now(self.zone).year else "yMMMd"
        return dates.format_skeleton(skeleton, moment.date(), locale=self.code)

    def time(self, at: float | datetime) -> str:
        return f"{self.day(at)} {self.local(at):%H:%M:%S}"

    def ago(self, seconds: float) -> str:
        if seconds < 60:
            return self.say("under a minute ago")
        return dates.format_timedelta(
            -timedelta(seconds=seconds),
            threshold=1.5,
            granularity="minute",
            add_direction=True,
            locale=self.code,
        )
