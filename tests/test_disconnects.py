"""A caller that leaves at any step loses no outcome, and causes no command that it was not there for."""

import asyncio
import contextlib

import pytest

from tests.site import FORWARD, HALT, ISSUE, eventually


async def leave(site, call):
    """Hang up, and wait until the gateway has seen it: it reads sockets in the order in which they stirred."""
    call.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await call
    await site.get("/healthz")


def has_ended(logs, operation):
    return f'"operation":"{operation}"'.encode() in logs.getvalue()


async def test_leaving_during_the_baseline_sends_nothing(site, logs):
    site.fault("hold", "taskModelByCode")
    call = asyncio.create_task(site.call(*ISSUE, key="k", wait=60))
    await site.sim.arrived("taskModelByCode", 1)
    await leave(site, call)
    site.sim.release()
    await eventually(lambda: has_ended(logs, "issue"))
    assert not site.sim.arrivals("issue")
    assert (await site.call(*ISSUE, key="k")).outcome == "succeeded"


@pytest.mark.parametrize("key", ["k", None])
@pytest.mark.parametrize("hold", ["before", "after"])
@pytest.mark.parametrize("fault", ["hold", "drop_after"])
async def test_leaving_after_the_send_loses_nothing(site, logs, fault, hold, key):
    site.fault(fault, "issue", hold=hold)
    call = asyncio.create_task(site.call(*ISSUE, key=key))
    await site.sim.arrived("issue", 1)
    await leave(site, call)
    site.sim.release()
    await eventually(lambda: has_ended(logs, "issue"))
    await site.restart()
    assert [(await site.call(*ISSUE, key=key)).data] == [run.code for run in site.sim.patrols("TM-001")]


async def test_leaving_during_the_confirmation_loses_nothing(site):
    site.fault("drop_after", "issue")
    site.fault("hold", "taskPage", skip=1)
    call = asyncio.create_task(site.call(*ISSUE, key="k"))
    await site.sim.arrived("taskPage", 2)
    await leave(site, call)
    site.sim.release()
    [entry] = await eventually(lambda: site.entries(state="applied"))
    assert [entry["result"]] == [run.code for run in site.sim.patrols("TM-001")]
    assert (await site.call(*ISSUE, key="another")).code == "ALREADY_APPLIED"


async def test_a_stop_goes_even_if_its_caller_has_left(site):
    _, writer = await asyncio.open_connection(*site.url.removeprefix("http://").split(":"))
    site.fault("hold", "controlDog")
    move = asyncio.create_task(site.call(*FORWARD))
    await site.sim.arrived("controlDog", 1)  # The stop waits a moment for it, and its caller is gone by then.
    body = b'{"dogCode": "DOG-001", "type": 2, "command": 0}'
    head = f"POST /remoteApi/controlDog HTTP/1.1\r\nHost: x\r\nX-Access-Token: {site.tokens['service']}\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    writer.close()
    await site.sim.arrived("controlDog", 2)
    assert site.sim.arrivals("controlDog")[1].fields["command"] == HALT[1]["command"]
    site.sim.release()
    await move
