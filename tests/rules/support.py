"""Commands and readings that the tests of the five rules share. All run with the default settings."""

import asyncio
import contextlib

import pytest

from gateway.commands.ports import LedgerUnavailable
from tests.site import Site, eventually

QUIET = 90
"""Seconds after a command is sent: `reply_timeout` and then `settle`."""
CHARGE = ("chargeCtrl", {"dogCode": "DOG-001", "command": 1})
CANCEL_CHARGE = ("chargeCtrl", {"dogCode": "DOG-001", "command": 2})
TERMINATED = "4"
"""The status of a run that was stopped or cancelled."""
RESET = ("ptzReset", {"cameraCode": "CAM-001"})
ASYNC = {"Prefer": "respond-async"}
CREATE = ("onlySaveTaskModel", {"taskName": "Survey", "pointCodes": "P-001-1"})


def go_to(x):
    return "setPosToDog", {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "x": x, "y": 0}


FAR = go_to(900_000)
"""A trip that outlasts any test."""


def control(command, kind=2, value="0"):
    return "controlDog", {"dogCode": "DOG-001", "type": kind, "command": command, "value": value}


def camera(command, value=1, unit=3):
    return "cameraCtrl", {"cameraCode": "CAM-001", "ctrlType": unit, "command": command, "value": value}


def on_run(run, command):
    return "taskCtrl", {"taskExecuteCode": run, "command": command}


def cancel(*runs):
    return "batchCancelTask", {"taskExecuteCodeList": list(runs)}


def onvif(sim):
    """The `[cameras]` that give CAM-001 a read-out."""
    url = sim.onvif_url("CAM-001")
    return {"CAM-001": {"onvif_url": url, "username": "operator", "password": "sim-camera-password"}}


def wait_for_positions(site):
    """Let a go-to wait for its baseline, as with a site's own plugin."""
    site.gateway.commands.confirmation._plugins["go_to"].overlaps = False


def activity(site):
    return site.sim.station.robots["DOG-001"].activity


def turning(site):
    return site.sim.station.cameras["CAM-001"].turning


def zooming(site):
    return site.sim.station.cameras["CAM-001"].zooming


def patrols(site, template="TM-001"):
    return [run.code for run in site.sim.patrols(template)]


def sent(site, command):
    """How often exactly this command has reached the platform."""
    path, body = command
    fields = (arrival.fields for arrival in site.sim.arrivals(path))
    return sum(all(str(each.get(name)) == str(value) for name, value in body.items()) for each in fields)


async def definite(site, command, **options):
    """Retry until the answer is definite, for longer than two quiets."""

    async def try_once():
        reply = await site.call(*command, **options)
        return reply.is_definite and reply

    return await eventually(try_once, 280)


async def not_sent(site, command, **options):
    """Have a call turned away by an outage that is over when this returns."""
    site.fault("outage")
    await asyncio.sleep(0.01)
    assert (await site.call(*command, **options)).code == "NOT_SENT"
    site.sim.end_outage()


async def all_alerts(site):
    return [alert for entry in await site.entries() for alert in await site.alerts(entry["id"])]


async def overtake(site, command, stop, fault, seconds, **options):
    """Let a stop pass a command that acts `seconds` after it arrives. Returns the command's call."""
    site.fault(fault, command[0], seconds=seconds)
    call = asyncio.create_task(site.call(*command, key="older", **options))
    await asyncio.sleep(1)
    await site.call(*stop, caller="other")
    return call


@contextlib.asynccontextmanager
async def standby_of(site, **settings):
    standby = Site(site.sim, site.settings.database, settings)
    standby.tokens = site.tokens
    await standby.start()
    assert standby.gateway.instance.is_standby
    try:
        yield standby
    finally:
        await standby.http.close()
        await standby.stop()


@contextlib.asynccontextmanager
async def ledger_away(site):
    async def fail(*_):
        raise LedgerUnavailable("it is down")

    with pytest.MonkeyPatch.context() as outage:
        outage.setattr(site.gateway.writer, "begin_epoch", fail)
        site.gateway.writer.end_epoch("it is down")
        await eventually(lambda: not site.gateway.commands.ledger.is_open.is_set())
        yield
