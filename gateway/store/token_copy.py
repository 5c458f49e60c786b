"""A copy of the tokens' digests on this machine, for a start while the database is away."""

import time
from collections.abc import Mapping

import structlog
from pydantic import TypeAdapter

from gateway.settings import LedgerSettings
from gateway.store.files import replace_file
from gateway.store.tokens import Token

log = structlog.get_logger()

_BY_DIGEST = TypeAdapter(dict[str, Token])
_RECENT = 60.0
"""Seconds for which a revocation in the file outweighs a read of the database, which may have begun before it."""


class TokenCopy:
    """One database's file in the state folder. Its methods block, and log a failure in place of raising it."""

    def __init__(self, settings: LedgerSettings) -> None:
        self._file = settings.state_file("tokens")
        self._is_failing = False

    def read(self) -> dict[str, Token]:
        """The tokens by digest: none if there is no copy, or it cannot be trusted."""
        try:
            return self._read()
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            log.warning("the copy of the tokens cannot be read", file=str(self._file), cause=_cause(error))
            return {}

    def _read(self) -> dict[str, Token]:
        if self._file.stat().st_mode & 0o022:
            raise PermissionError(0, "Other users may write to it")
        return _BY_DIGEST.validate_json(self._file.read_bytes())

    def write(self, tokens: Mapping[str, Token]) -> bool:
        """Make the copy say `tokens`. Returns whether it does, with any revocation that is newer."""
        try:
            kept = self._read()
        except (OSError, ValueError):
            kept = None
        since = time.time() - _RECENT
        revoked = {digest: each for digest, each in (kept or {}).items() if (each.revoked_at or 0) > since}
        wanted = {**tokens, **revoked}
        try:
            if wanted != kept:
                replace_file(self._file, _BY_DIGEST.dump_json(wanted))
        except OSError as error:
            if not self._is_failing:
                event = "the copy of the tokens cannot be written: check the setting state_dir"
                log.error(event, file=str(self._file), cause=_cause(error))
            self._is_failing = True
        else:
            self._is_failing = False
        return not self._is_failing


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or "It is damaged"
