"""The record of a run, in the form that the oracles share with the campaign, and its hash."""

import hashlib
import json
from types import SimpleNamespace

from tests.proof.disruptions import READS
from tests.proof.own_stops import own_stops
from tests.proof.record import Claim, Round, Span
from tests.sim.disruptions import SLOWEST_READ


def round_of(world, intents, crashes, stuck, delays_after_thaw):
    tables, arrivals = world.database.tables, world.platform.commands()
    claims = {
        name: _claim(world, tables.entries[name], tables.steps[name]) for name in sorted(tables.entries)
    }
    intents = [*intents, *own_stops(intents, arrivals, claims)]
    spans = sorted(
        [*world.spans, *_troubles(world, arrivals, delays_after_thaw)], key=lambda span: span.since
    )
    site = (world.settings.commands, world.plan.options)
    return Round(
        *site,
        intents,
        arrivals,
        claims,
        spans,
        crashes,
        stuck,
        [*world.lock.terms],
        world.plan.one_disk,
        removed=frozenset(tables.removed),
        is_hasty=world.plan.meddles,
    )


def _troubles(world, arrivals, delays_after_thaw):
    """The times that only the platform's log tells: when it was frozen, and when a read failed."""
    for arrival in (each for each in arrivals if each.fault == "freeze"):
        thaw = arrival.acted_at - delays_after_thaw[arrival.request_id] if arrival.acted else arrival.ended_at
        yield Span("platform_freeze", arrival.time, thaw)
    for read in world.platform.calls.log.records:
        if read.fault and read.path in READS:
            yield Span(
                "failed_read", read.time, read.time + (SLOWEST_READ if read.fault == "slow_reply" else 0)
            )


def _claim(world, entry, steps):
    """An entry as the rows of a database, but with true times in place of those of its instance's clock."""
    true = world.true_times
    row = SimpleNamespace(
        **{name: getattr(entry, name) for name in ("id", "request_id", "code", "result", "repeat_of")},
        state=entry.state.value,
        author=world.authors[entry.id],
        request=json.dumps(entry.command.fields),
        created_at=true[entry.created_at],
        first_try_at=true.get(
            entry.first_try_at, true[entry.created_at] - entry.created_at + entry.first_try_at
        ),
        batch_items=json.dumps(entry.items),
    )
    history = [
        SimpleNamespace(
            **{name: getattr(step.change, name) for name in ("by", "reason", "detail", "evidence")},
            at=true[step.at],
            state=step.new.state.value,
            alert=step.change.alert and step.change.alert.value,
        )
        for step in steps
    ]
    return Claim(row, history, world.committed_at[entry.id])


def digest(round_, reads):
    """A hash of every try, arrival, ledger step and disruption, and of the time of every call to the platform."""
    parts = (
        [(intent.body, intent.errors, [*map(_told, intent.tries)]) for intent in round_.intents],
        [vars(arrival) for arrival in round_.arrivals],
        [(vars(claim.row), [*map(vars, claim.steps)]) for claim in round_.claims.values()],
        round_.spans,
        [(read.time, read.path) for read in reads],
        *([round_.access] if round_.access else []),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _told(this):
    return [getattr(this, name) for name in this.__slots__]
