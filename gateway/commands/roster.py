"""The platform's robots by code and name, as last read. A lockout on a misspelt robot would hold nothing."""

from confirmers import Site, reads, standing


class Roster:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.names: dict[str, str] = {}
        """By code."""

    async def read(self, seconds: float) -> bool:
        """Read them afresh. Returns whether the platform has listed them in time."""
        if (names := await reads.within(seconds, standing.robots(self._site), None)) is not None:
            self.names = names
        return names is not None
