"""When a lost command is quiet: too old for the platform to act on, or for a read to miss that it did."""

from policies.entry import GATEWAY, Change, Entry
from policies.ledger import LedgerState, PlatformState
from policies.timing import Timing


def note_probe(platform: PlatformState, answered: bool, refusal: int | None) -> None:
    """Note what the `time` query met. Silence says nothing of whether the platform refuses every call."""
    if answered or refusal is not None:
        platform.refuses_all = platform.is_suspect = not answered


def probe_pause(timing: Timing) -> float:
    """Seconds between two `time` queries, while some entry is waiting to be quiet."""
    return max(timing.settle / 15, 0.05)


def listened_until(state: LedgerState, entry: Entry) -> float | None:
    """Until when the platform may be at work on it: as long as the gateway would have listened.

    That starts again at a takeover, because the clock may have been stepped. None while it is on the wire.
    """
    if entry.ended_at is None:
        return None
    sent_at = max(entry.sent_at or entry.created_at, state.platform.watched_since)
    return max(entry.ended_at, sent_at + state.timing.reply_timeout)


def next_probe_at(state: LedgerState) -> float | None:
    """From when on it matters whether the platform is answering. None if no entry is waiting."""
    times = (listened_until(state, entry) for entry in state.pending())
    return min((at for at in times if at is not None), default=None)


def count_probe(state: LedgerState, answered: bool, now: float) -> list[Entry]:
    """Count the time between two answered probes towards `settle`, and return the entries that are quiet."""
    platform, settle = state.platform, state.timing.settle
    since, platform.answered_at = platform.answered_at, now if answered else None
    if since is None or not answered:
        return []
    if now - since > probe_pause(state.timing) + settle / 6:  # It may have been frozen in between.
        since = now - probe_pause(state.timing)
    platform.answering = {
        entry.id: platform.answering.get(entry.id, 0) + max(0, now - max(since, listened))
        for entry in state.pending()
        if (listened := listened_until(state, entry)) is not None
    }
    return [entry for entry in state.pending() if platform.answering.get(entry.id, 0) >= settle]


def on_quiet(entry: Entry, now: float) -> Change | None:
    """The change for an entry that has become quiet. It frees the scopes that a moot one has kept."""
    if not entry.is_pending:
        return None
    return Change(entry.state, GATEWAY, None, updates={"over_at": now, "quiet_at": now, "held": False})
