"""A webhook, and what a failed delivery does to it. Times are seconds since the epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import NamedTuple, Self

from pydantic import Field

from policies.entry import say
from policies.sealing import Reason
from policies.views import View, moment

LONGEST_RETRY_AFTER = 24 * 3600
JITTER = 0.2
"""A pause is longer by up to this part of it, so that webhooks that failed together do not retry together."""
LONGEST_CHAT_PAUSE = 300
"""Seconds. A chat is never given up, since nobody would be told of that."""
KEY_MEMORY = 24 * 3600
"""Seconds. Replacements of a public key count together until this long has passed without one."""
CONTESTED = 3
"""So many of them suggest receivers with different keys, each of which publishes its own."""

OVERRUN = say("Events that it waited for are no longer in the log.")
KEY_CHANGED = say("The key that its secret came from is missing or has changed.")
REFUSALS: dict[Reason, str] = {
    "signature": say(
        "The receiver did not accept the signature. Its secret or signing key may be out of date."
    ),
    "skew": say("The receiver's clock and the gateway's are too far apart."),
    "no_wrap": say("It was not sealed for the receiver's key."),
    "unwrap": say("The receiver has another key with the same id. Give the webhook that key."),
    "aead": say("It was not sealed for the webhook and the event that the receiver expected."),
    "parse": say("The receiver could not read it."),
}


class Format(StrEnum):
    """`standard` posts each event to a program. The others post notices to a chat."""

    STANDARD = "standard"
    WECOM = "wecom"
    DINGTALK = "dingtalk"
    FEISHU = "feishu"
    SLACK = "slack"

    @property
    def is_chat(self) -> bool:
        return self is not Format.STANDARD


class Refused(NamedTuple):
    """A receiver's word on why it did not take an event."""

    reason: Reason
    event_id: str


class Tally(NamedTuple):
    """The refusals for one reason, with the latest one's event and time."""

    times: int
    event_id: str
    at: float


class Attempt(NamedTuple):
    """How one POST went."""

    error: str | None
    """None if it was delivered."""
    status: int | None = None
    retry_after: str = ""
    """In the header's syntax."""
    refused: Refused | None = None


class WebhookStatus(StrEnum):
    """Only a `ready` webhook, or an `unreachable` chat, is sent anything. `overrun` has lost events."""

    READY = "ready"
    UNREACHABLE = "unreachable"
    DISABLED = "disabled"
    OVERRUN = "overrun"
    KEY_CHANGED = "key_changed"


@dataclass(frozen=True, slots=True, kw_only=True)
class Webhook:
    id: str
    format: Format = Format.STANDARD
    language: str = "en"
    url: str
    """Without its query, and for a chat without its path."""
    sealed_path: str | None = None
    sealed_query: str
    sealed_secret: str | None = None
    """A chat's own signing secret."""
    public_key: Mapping[str, str] | None = None
    """The JWK that its events are sealed for. A webhook has one for all its life, or never."""
    replacements: int = 0
    """Of that key, in a row: see `KEY_MEMORY`."""
    replaced_at: float | None = None
    refusals: Mapping[Reason, Tally] = field(default_factory=dict)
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
    told_entries: Sequence[str] = ()
    """The entries that a chat knows to be waiting for a person."""
    told_links: Sequence[str] = ()
    """The links that it knows to be down."""
    reminded_at: float | None = None
    """From when its next reminder is counted. None while it knows of nothing to be reminded of."""

    @property
    def is_served(self) -> bool:
        """Whether deliveries are tried."""
        is_retried = self.format.is_chat and self.status is WebhookStatus.UNREACHABLE
        return self.status is WebhookStatus.READY or is_retried

    def delivered(self, cursor: int, now: float) -> Self:
        return replace(self.recovered(), cursor=max(cursor, self.cursor), delivered_at=now)

    def failed(self, attempt: Attempt, now: float, delays: Sequence[float], chance: float) -> Self:
        """The receiver's `Retry-After` can only lengthen the pause. `chance` is random, from 0 to 1."""
        if attempt.status == 410:
            return self.halted(WebhookStatus.DISABLED, attempt.error)
        failed = replace(self, failures=self.failures + 1, last_error=attempt.error)
        if self.failures >= len(delays):
            failed = failed.halted(WebhookStatus.UNREACHABLE, attempt.error)
        if not failed.is_served:
            return failed
        delay = delays[self.failures] if self.failures < len(delays) else LONGEST_CHAT_PAUSE
        delay = min(delay, LONGEST_CHAT_PAUSE) if self.format.is_chat else delay
        asked = min(_asked_pause(attempt.retry_after, now), LONGEST_RETRY_AFTER)
        return replace(failed, next_try_at=now + max(delay * (1 + JITTER * chance), asked))

    def tested(self, error: str | None, now: float) -> Self:
        """After a sample. It spends no attempt, and hides no failure of a real delivery."""
        tested = self if error else replace(self, delivered_at=now)
        is_failing = self.failures or self.status is not WebhookStatus.READY
        return tested if is_failing and not error else replace(tested, last_error=error)

    def counted(self, attempt: Attempt, now: float) -> Self:
        """With the receiver's reason, if it gave one."""
        if not attempt.refused:
            return self
        reason, event_id = attempt.refused
        times = self.refusals[reason].times if reason in self.refusals else 0
        return replace(self, refusals={**self.refusals, reason: Tally(times + 1, event_id, now)})

    def rekeyed(self, public_key: Mapping[str, str], now: float, pause: float) -> Self:
        """With another key, and all attempts to spend. If the key is contested, the next one waits for `pause`."""
        earlier = self.replacements if now - (self.replaced_at or 0) < KEY_MEMORY else 0
        hook = replace(self, public_key=public_key, replacements=earlier + 1, replaced_at=now)
        if hook.status not in (WebhookStatus.READY, WebhookStatus.UNREACHABLE):
            return hook
        return replace(hook.recovered(), next_try_at=now + pause if earlier >= CONTESTED else None)

    def signing(self, now: float) -> Sequence[str]:
        """The ids of the secrets that a delivery is signed with."""
        return self.secret_ids if now < (self.old_secrets_until or 0) else self.secret_ids[:1]

    def rotated(self, secret_id: str, now: float, overlap: float) -> Self:
        """Every secret that still signs goes on for `overlap`, so a rotation whose answer was lost can be repeated."""
        if not overlap:
            return replace(self, secret_ids=[secret_id], old_secrets_until=None)
        return replace(self, secret_ids=[secret_id, *self.signing(now)], old_secrets_until=now + overlap)

    def halted(self, status: WebhookStatus, why: str | None) -> Self:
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


class RefusalCount(View):
    reason: Reason
    count: int
    event_id: str = Field(description="Of the latest")
    at: datetime = Field(description="Of the latest")


class WebhookView(View):
    id: str
    format: Format
    language: str = Field(description="Of a chat's notices")
    url: str = Field(description="Without its query, or a chat's path, which may be a credential")
    has_signing_secret: bool = Field(description="Whether it has a chat's own")
    public_key: dict[str, str] | None = Field(
        description="The JWK that its events are sealed for, with a `kid`"
    )
    key_replacements: int = Field(description="Of that key, each within a day of the one before")
    key_replaced_at: datetime | None
    refusals: list[RefusalCount] = Field(
        description="The reasons that its receiver has given, the latest first"
    )
    types: list[str] = Field(description="Empty for all, or in a chat for what needs a person")
    status: WebhookStatus
    pending_count: int = Field(description="Events that wait for it")
    failures: int = Field(description="Failed attempts at the first of them")
    last_error: str | None = Field(description="Of the last delivery or test, if that failed")
    next_try_at: datetime | None
    delivered_at: datetime | None = Field(description="When it last took an event, a notice or a sample")
    old_secrets_until: datetime | None = Field(
        description="After a rotation: when the earlier secrets stop signing"
    )
    created_at: datetime
    created_by: str

    @classmethod
    def of(cls, hook: Webhook, pending_count: int, **more: str | None) -> Self:
        return cls(
            id=hook.id,
            format=hook.format,
            language=hook.language,
            url=hook.url,
            has_signing_secret=hook.sealed_secret is not None,
            public_key=dict(hook.public_key) if hook.public_key else None,
            key_replacements=hook.replacements,
            key_replaced_at=moment(hook.replaced_at) if hook.replaced_at else None,
            refusals=[
                RefusalCount(reason=reason, count=times, event_id=event_id, at=moment(at))
                for reason, (times, event_id, at) in sorted(
                    hook.refusals.items(), key=lambda each: -each[1].at
                )
            ],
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
    secret: str | None = Field(
        None,
        description="Verifies its deliveries. It is shown only here. "
        "Null for a chat or a sealed webhook, and if mending kept it",
    )
    signing_key: str | None = Field(
        None, description="A sealed webhook's, in place of `secret`: `whpk_` and an Ed25519 public key"
    )


class SampleResult(View):
    delivered: bool
    status: int | None = Field(description="The receiver's HTTP status, if it answered")
    error: str | None = Field(description="As in `lastError`")
