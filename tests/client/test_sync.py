"""The blocking client: among threads, beside an event loop, and under Ctrl-C."""

import asyncio
import gc
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.client import BusinessError, SyncClient
from tests.client.test_runs import with_one_alarm
from tests.events.support import alarms, closed_port
from tests.generated_docs import DOCS
from tests.processes import Process
from tests.rules.support import activity
from tests.rules.test_drives import LONG_STEPS
from tests.rules.test_lockouts import in_force
from tests.site import eventually

pytestmark = pytest.mark.real_time


@pytest.fixture
def client(site):
    with SyncClient(site.url, site.tokens["service"]) as client:
        yield client


@pytest.fixture
async def script(tmp_path):
    """Starts Python on a text that finds a client in `site`, and never closes it."""
    process = Process(tmp_path / "output")

    async def start(site, text):
        url = site.url.replace("127.0.0.1", "localhost")  # A name is looked up on a thread.
        start = (
            "import os, signal, sys, threading\nfrom gateway.client import SyncClient\n"
            "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            f"site = SyncClient({url!r}, {site.tokens['service']!r})\n"
        )
        await process.spawn(sys.executable, "-u", "-c", start + text)
        return process

    yield start
    await process.kill()


def loop_threads():
    return [each for each in threading.enumerate() if each.name == "station-gateway-client"]


def first_example(page):
    return re.search(r"(?s)```python\n(.*?)```", page.read_text())[1]


async def test_the_manuals_async_example_fetches_what_alarmed(start_site, tmp_path, monkeypatch):
    site, names = await start_site(sim={"patrol_seconds": 0, "file_bytes": 100}), {}
    exec(first_example(DOCS / "client.md").replace("TM-001", with_one_alarm(site)), names)
    monkeypatch.chdir(tmp_path)
    saved = await names["fetch_alarms"](site.url, site.tokens["service"], "k")
    assert len(saved) == 2 and {tmp_path / each for each in saved} == {*(tmp_path / "alarms").iterdir()}


async def test_the_readmes_first_example_runs_as_written_and_twice(start_site, tmp_path, monkeypatch):
    site = await start_site(sim={"patrol_seconds": 0, "file_bytes": 100})
    example = first_example(DOCS.parent / "README.md")
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        await asyncio.to_thread(exec, example, {"url": site.url, "token": site.tokens["service"]})
    [run] = site.sim.patrols("TM-001")
    saved = {each.name: each.read_bytes() for each in (tmp_path / "pictures").iterdir()}
    assert len(saved) == 2 * len(run.template.points)
    assert all(site.sim.station.file(f"result/{run.code}/{name}").read() == saved[name] for name in saved)
    assert loop_threads() == []


async def test_threads_share_one_and_none_waits_for_another(site, client):
    def names(number):
        return client.get_template(f"TM-00{number % 3 + 1}").task_code, len([*client.page_dogs()])

    def many():
        with ThreadPoolExecutor(8) as pool:
            return [*pool.map(names, range(24))]

    site.fault("hold", "issue", hold="before")
    held = asyncio.create_task(asyncio.to_thread(client.patrol, "TM-001"))
    await site.sim.arrived("issue")
    assert await asyncio.to_thread(many) == [(f"TM-00{number % 3 + 1}", 3) for number in range(24)]
    site.sim.release()
    assert (await held).code and len(loop_threads()) == 1


async def test_it_works_where_an_event_loop_is_running(client):
    async def cell():
        with pytest.raises(BusinessError):
            client.get_template("none")
        with client.lockout("DOG-001", "Work") as lockout:
            assert [each.id for each in client.lockouts()] == [lockout.id]
        return client.lockouts()

    assert await asyncio.to_thread(asyncio.run, cell()) == []


async def test_closing_ends_other_threads_calls_and_refuses_later_ones(site, client):
    site.fault("hold", "issue", hold="after")
    held = asyncio.create_task(asyncio.to_thread(client.patrol, "TM-001"))
    await site.sim.arrived("issue")
    await asyncio.to_thread(client.close)
    with pytest.raises(RuntimeError, match="closed") as closed:
        await held
    assert [entry["idempotencyKey"] for entry in await site.entries()] == [closed.value.key]
    for late in (client.get_time, lambda: next(client.page_dogs()), client.drive("DOG-001").__enter__):
        with pytest.raises(RuntimeError, match="closed"):
            late()


def test_one_that_is_dropped_lasts_as_long_as_its_run():
    with closed_port() as port:
        run = SyncClient(f"http://127.0.0.1:{port}", "token").run("TE-1")
        gc.collect()
        with pytest.raises(TimeoutError, match="cannot be reached"):
            run.wait(0)
    [thread] = loop_threads()
    del run
    while thread.is_alive():  # The error refers to it until its own thread has let go.
        gc.collect()
        thread.join(0.01)


async def test_events_come_in_a_plain_loop_whose_handlers_cannot_deadlock(site, client):
    def on_status(status):
        with pytest.raises(RuntimeError, match=r"handler cannot call|closed"):
            client.get_time()
        statuses.append(status)

    statuses, found = [], []
    await alarms(site, [1, 2])
    stream = client.events(None, ["robot.alarm"], on_status=on_status)
    reading = asyncio.create_task(asyncio.to_thread(found.extend, stream))
    await eventually(lambda: len(found) == 2 and "connected" in statuses)
    await asyncio.to_thread(client.close)
    await reading
    assert [event.data["alarmCode"] for event in found] == ["1", "2"]


_INTERRUPTED = """
try:
    site.patrol("TM-003")
except KeyboardInterrupt as interrupt:
    print("interrupted")
    run = site.patrol("TM-003", key=interrupt.key)
with site.lockout("DOG-002", "Work"), site.drive("DOG-001") as drive:
    drive.step(1, 0.3)
    print("steering")
    run.wait()
"""


async def test_ctrl_c_tells_the_key_stops_the_robot_and_leaves_the_lockout(start_site, script):
    site = await start_site(sim=LONG_STEPS)
    site.fault("hold", "issue", hold="after")
    process = await script(site, _INTERRUPTED)
    await site.sim.arrived("issue", timeout=90)
    process.child.send_signal(signal.SIGINT)
    await process.printed("interrupted")
    site.sim.release()
    await process.printed("steering")
    process.child.send_signal(signal.SIGINT)
    assert await process.child.wait() == -signal.SIGINT
    [lockout] = await in_force(site)
    assert process.lines()[-2:] == ["KeyboardInterrupt", f"Lockout {lockout} stays in force."]
    assert (activity(site), (await site.get("/v1/drives")).json["items"]) == ("rest", [])
    assert ("cancel_motion", "service") in [(each["action"], each["caller"]) for each in await site.entries()]
    assert len(site.sim.arrivals("issue")) == 1


_UNJOINED = """
import warnings
warnings.filterwarnings("ignore", "This process .* is multi-threaded")

def late():
    threading.main_thread().join()
    print(site.download("map/DOG-001.bmp", {folder!r}, kind="map").name)

site.get_time()
if not os.fork():
    try:
        site.get_time()
    except RuntimeError as error:
        sys.exit(str(error))
os.wait()
threading.Thread(target=late).start()
"""


async def test_a_fork_is_refused_a_late_thread_is_served_and_python_ends_in_silence(site, script, tmp_path):
    process = await script(site, _UNJOINED.format(folder=str(tmp_path)))
    assert await process.child.wait() == 0
    assert "before a fork" in process.lines()[-2] and process.lines()[-1] == "DOG-001.bmp"
