"""Lengths in a robot's evidence, which are in the road map's unit where the site has set that."""

import math
from dataclasses import dataclass

from confirmers.settings import ConfirmSettings
from gateway.console.language import Language
from policies.entry import say

_CM, _M, _PIXELS = say("{count} cm"), say("{count} m"), say("{count} px")
_METRIC = {10: say("{count} mm"), 1: _CM, 0.1: say("{count} dm"), 0.01: _M}
"""By how many of it make a centimetre."""


def rounded(reading: float) -> str:
    """A reading to at most three decimals, and never as -0."""
    return f"{round(reading, 3) + 0:.12g}"


@dataclass(frozen=True, slots=True)
class Units:
    settings: ConfirmSettings
    language: Language

    def coordinate(self, value: float) -> str:
        """As the road map and a go-to have it, so that it can be compared with them."""
        unit, number = self.settings.position_unit or 1, rounded(value)
        if self.settings.position_reports == "cm" and unit in _METRIC:
            return self.language.say(_METRIC[unit], count=number)
        if unit == 1:
            return self.language.say(_PIXELS, count=number)
        return self.language.say("{count} map units", count=number)

    def reported(self, length: float) -> float:
        """In the unit that the robot reports."""
        return length / (self.settings.position_unit or 1)

    def distance(self, length: float) -> str:
        reported = self.reported(length)
        if self.settings.position_reports == "pixel":
            return self.language.say(_PIXELS, count=round(reported))
        if round(reported) < 100:
            return self.language.say(_CM, count=round(reported))
        return self.language.say(_M, count=format(round(reported / 100, 2), ".12g"))

    def round_length(self, most: float) -> float:
        """The longest 1, 2 or 5 times a power of ten of the reported unit that is no longer than `most`."""
        power = 10.0 ** math.floor(math.log10(reported := self.reported(most)))
        step = max((step for step in (2, 5) if step * power <= reported), default=1)
        return step * power / self.reported(1)
