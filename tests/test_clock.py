import time
from types import SimpleNamespace

import pytest

from gateway.clock import Clock, new_id
from tests.site import FORWARD, HALT


def test_a_step_of_the_system_clock_neither_hurries_nor_reverses_the_ledgers(monkeypatch):
    clock, real = Clock(), time.time
    readings = [clock.now()]
    for step in (3600, -3600):
        monkeypatch.setattr(time, "time", lambda step=step: real() + step)
        readings += [clock.now() for _ in range(100)]
    ids = [new_id(reading) for reading in readings]
    assert ids == sorted(set(ids))
    assert readings[-1] - readings[0] < 600


@pytest.mark.parametrize("step", [3600, 1, 0, -1, -3600])
def test_an_age_leads_back_to_what_the_clock_read_then_even_while_it_follows_a_step(step):
    tick, offset, readings = 0, 1e9, {}
    clock = Clock(SimpleNamespace(monotonic=lambda: tick, time=lambda: tick + offset))
    for tick in (second + part for second in range(200) for part in (0, 0.001, 0.05)):
        offset += step * (tick == 50)
        readings[tick] = now = clock.now()
    for then, reading in readings.items():
        assert now - clock.elapsed(tick - then) == pytest.approx(reading, abs=1e-5)
    assert now - tick - 1e9 == pytest.approx(max(-3, min(3, step)), abs=0.01)


def shift(monkeypatch, seconds):
    shifted = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + seconds)
    monkeypatch.setattr("gateway.clock.time", shifted)


async def test_a_clock_that_is_behind_after_a_restart_keeps_a_stop_after_the_first_try(site, monkeypatch):
    site.fault("502_before", "controlDog", status=429)
    await site.call(*FORWARD, key="k")
    shift(monkeypatch, -3600)
    await site.restart()
    await site.call(*HALT)
    assert (await site.call(*FORWARD, key="k")).code == "SUPERSEDED"


async def test_a_clock_that_is_ahead_after_a_restart_does_not_cut_settle_short(site, monkeypatch):
    lost = await site.lose("act_late", *FORWARD)
    shift(monkeypatch, 3600)
    await site.restart()
    assert (await site.verdict(lost, "not_applied")).code == "VERDICT_REFUSED"
