"""A webhook, and what a failed delivery does to it. Times are seconds since the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import Self

from pydantic import Field

from policies.views import View, moment

LONGEST_RETRY_AFTER = 24 * 3600
JITTER = 0.2
"""A pause is longer by up to this part of it, so that webhooks that failed together do not retry together."""


class WebhookStatus(StrEnum):
    """Only a `ready` webhook is sent anything. `overrun` has lost events; in the other states they wait."""

    READY = "ready"
    UNREACHABLE = "unreachable"
    DISABLED = "disabled"
    OVERRUN = "overrun"
    KEY_CHANGED = "key_changed"


@dataclass(frozen=True, slots=True, kw_only=True)
class Webhook:
    id: str
    url: str
    """Without its query."""
    sealed_query: str
    types: Sequence[str]
    key_id: str
    """Names the key that its secret comes from."""
    secret_ids: Sequence[str]
    """Name its secrets, the newest first. The others sign only until `old_secrets_until`."""
    old_secrets_until: float | None = None
    created_at: float
    created_by: str
    cursor: int
    """It has had every event that it wants up to here."""
    status: WebhookStatus = WebhookStatus.READY
    failures: int = 0
    last_error: str | None = None
    next_try_at: float | None = None
    delivered_at: float | None = None

    def delivered(self, cursor: int, now: float) -> Self:
        return replace(self, cursor=cursor, failures=0, last_error=None, next_try_at=None, delivered_at=now)

    def failed(
        self, error: str, now: float, delays: Sequence[float], retry_after: str, chance: float
    ) -> Self:
        """The receiver's header `retry_after` can only lengthen the pause. `chance` is random, from 0 to 1."""
        failed = replace(self, failures=self.failures + 1)
        if self.failures >= len(delays):
            return failed.halted(WebhookStatus.UNREACHABLE, error)
        delay = delays[self.failures] * (1 + JITTER * chance)
        pause = max(delay, min(_asked_pause(retry_after, now), LONGEST_RETRY_AFTER))
        return replace(failed, last_error=error, next_try_at=now + pause)

    def signing(self, now: float) -> Sequence[str]:
        """The ids of the secrets that a delivery is signed with."""
        return self.secret_ids if now < (self.old_secrets_until or 0) else self.secret_ids[:1]

    def rotated(self, secret_id: str, now: float, overlap: float) -> Self:
        """Every secret that still signs goes on for `overlap`, so a rotation whose answer was lost can be repeated."""
        if not overlap:
            return replace(self, secret_ids=[secret_id], old_secrets_until=None)
        return replace(self, secret_ids=[secret_id, *self.signing(now)], old_secrets_until=now + overlap)

    def halted(self, status: WebhookStatus, why: str) -> Self:
        return replace(self, status=status, last_error=why, next_try_at=None)

    def recovered(self) -> Self:
        return replace(self, status=WebhookStatus.READY, failures=0, last_error=None, next_try_at=None)


def _asked_pause(header: str, now: float) -> float:
    """RFC 9110, 10.2.3: seconds or a date."""
    if header.isdecimal():
        return float(header)
    try:
        date = parsedate_to_datetime(header)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0


class WebhookView(View):
    id: str
    url: str = Field(description="Without its query, which may be a credential")
    types: list[str] = Field(description="Empty for all")
    status: WebhookStatus
    pending_count: int = Field(description="Events that wait for it")
    failures: int = Field(description="Failed attempts at the first of them")
    last_error: str | None
    next_try_at: datetime | None
    delivered_at: datetime | None = Field(description="When it last took an event")
    old_secrets_until: datetime | None = Field(
        description="After a rotation: when the earlier secrets stop signing"
    )
    created_at: datetime
    created_by: str

    @classmethod
    def of(cls, hook: Webhook, pending_count: int, **more: str) -> Self:
        return cls(
            id=hook.id,
            url=hook.url,
            types=list(hook.types),
            status=hook.status,
            pending_count=pending_count,
            failures=hook.failures,
            last_error=hook.last_error,
            next_try_at=moment(hook.next_try_at) if hook.next_try_at else None,
            delivered_at=moment(hook.delivered_at) if hook.delivered_at else None,
            old_secrets_until=moment(hook.old_secrets_until) if hook.old_secrets_until else None,
            created_at=moment(hook.created_at),
            created_by=hook.created_by,
            **more,
        )


class CreatedWebhook(WebhookView):
    secret: str = Field(description="Verifies its deliveries. It is shown only here")
