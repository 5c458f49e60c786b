"""Who is logged in. A session names its token by id, and so ends when that token is revoked or expires."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gateway.clock import Clock
from gateway.store.token_cache import TokenCache
from gateway.store.tokens import Token

SESSION_LIFE = 24 * 3600
TICKET_LIFE = 600
_MAX_PER_TOKEN = 100

Tone = Literal["good", "plain", "warn", "bad"]


@dataclass(frozen=True, slots=True)
class Notice:
    """What came of an action, for the page that follows it."""

    tone: Tone
    text: str
    link: str | None = None
    """The id of an entry that it speaks of."""


@dataclass(slots=True)
class Session:
    token: Token
    """Holds no secret."""
    ends_at: float
    browser: str = field(repr=False)
    """The browser's own secret, which outlasts its logins."""
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    form_secret: str = field(default_factory=secrets.token_urlsafe, repr=False)
    notices: list[Notice] = field(default_factory=list)
    draft: Mapping[str, list[str]] = field(default_factory=dict)
    """A refused form, so that nothing has to be typed again."""
    saved: str | None = None
    """The name of the note that was just recorded, which the browser may now forget."""

    @property
    def csrf(self) -> str:
        """What its forms carry. The first part is enough to log out, from a tab of an earlier login too."""
        return f"{self.browser}.{self.form_secret}"


class Sessions:
    """The logins and unused tickets, in memory: the database holds nothing that opens the console, and may be down."""

    def __init__(self, tokens: TokenCache, clock: Clock) -> None:
        self._tokens = tokens
        self._clock = clock
        self._sessions: dict[str, Session] = {}
        self._tickets: dict[str, tuple[str, float]] = {}

    def open(self, token: Token, browser: str) -> Session:
        own = [session for session in self._sessions.values() if session.token.id == token.id]
        ended = [session for session in self._sessions.values() if not self._lives(session)]
        for session in (*ended, *own[: 1 - _MAX_PER_TOKEN]):
            self.close(session)
        session = Session(token, self._clock.now() + SESSION_LIFE, browser)
        self._sessions[session.id] = session
        return session

    def find(self, session_id: str) -> Session | None:
        session = self._sessions.get(session_id)
        return session if session and self._lives(session) and self._tokens.use(session.token) else None

    def close(self, session: Session) -> None:
        self._sessions.pop(session.id, None)

    def login_link(self, token: Token) -> str:
        """A path that logs in as `token`, once, within `TICKET_LIFE` seconds."""
        ticket = secrets.token_urlsafe()
        self._tickets[ticket] = token.id, self._clock.now() + TICKET_LIFE
        return f"/console/login?ticket={ticket}"

    def redeem(self, ticket: str) -> Token | None:
        token_id, ends_at = self._tickets.pop(ticket, ("", 0))
        return self._tokens.by_id(token_id) if self._clock.now() < ends_at else None

    def _lives(self, session: Session) -> bool:
        return self._clock.now() < session.ends_at and self._tokens.by_id(session.token.id) is not None
