import time

from gateway.clock import Clock, new_id


def test_a_step_of_the_system_clock_neither_hurries_nor_reverses_the_ledgers(monkeypatch):
    clock, real = Clock(), time.time
    readings = [clock.now()]
    for step in (3600, -3600):
        monkeypatch.setattr(time, "time", lambda step=step: real() + step)
        readings += [clock.now() for _ in range(100)]
    ids = [new_id(reading) for reading in readings]
    assert ids == sorted(set(ids))
    assert readings[-1] - readings[0] < 600
