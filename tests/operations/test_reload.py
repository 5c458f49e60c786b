"""Reloading the settings of a running gateway. `test_processes.py` has the signal itself."""

import asyncio
import contextlib
import os
import shutil
import signal
import ssl
import sys
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from gateway.commands.ports import Lane
from gateway.masking import REDACTED, Mask
from gateway.settings import PlatformSettings, TlsSettings
from tests.events.support import alarms
from tests.operations.support import envelope, metric, server
from tests.operations.test_many_stops import allow_files
from tests.operations.test_quoted_credentials import stored
from tests.site import HALT, ISSUE, eventually
from tests.virtual_time import Stopwatch

NEW = "renewed-token-7Q"
CAM = "CAM-001"
DOWNLOAD = {"filePath": "map/a.bin", "type": 1}


def camera(sim, **more):
    login = {"username": sim.options.camera_username, "password": sim.options.camera_password}
    return {CAM: {"onvif_url": sim.onvif_url(CAM), **login, **more}}


@pytest.mark.parametrize("refusal", ["http_401", "envelope"])
@pytest.mark.parametrize("form", ["token", "file", "signature"])
async def test_a_renewed_credential_ends_the_refusals_at_once(start_reloadable, tmp_path, form, refusal):
    site = await start_reloadable()
    site.sim.options.access_token, site.sim.options.bad_credential = NEW, refusal
    await eventually(lambda: site.gateway.links["platform"].status == "error")
    await asyncio.sleep(40)  # The probes are now far apart.
    assert not (await site.call(*ISSUE, key="k")).is_definite
    (tmp_path / "token").write_text(f"{NEW}\n")
    given = {
        "token": {"access_token": NEW},
        "file": {"access_token": None, "access_token_file": "token"},
        "signature": {"access_token": None, "app_key": "sim-app", "secret_key": "sim-secret"},
    }
    with Stopwatch() as took:
        assert "platform.access_token" in (await site.reload(platform=given[form]))["changed"]
        await eventually(lambda: site.gateway.links["platform"].status == "connected")
        for call in (ISSUE, HALT, ("taskPage", {})):
            assert (await site.call(*call, key="k" if call is ISSUE else None)).json["success"]
    assert took.seconds < 0.5
    await site.call("result/resource", DOWNLOAD)
    assert site.sim.arrivals("result/resource")[-1].acted


async def test_a_credential_that_the_platform_refuses_shows_at_once(start_reloadable):
    site = await start_reloadable()
    await site.reload(platform={"access_token": NEW})
    await eventually(lambda: site.gateway.links["platform"].status == "error", 0.5)


@pytest.mark.parametrize("padding", [0, 300_000], ids=["here", "in the worker"])
@pytest.mark.real_time
async def test_the_old_and_the_new_credential_are_both_masked(start_reloadable, logs, padding):
    arrived, reloaded = asyncio.Event(), asyncio.Event()

    async def answer(call):
        if call.path.endswith("/issue"):
            arrived.set()
            await reloaded.wait()
        is_large = call.path.endswith("/dogPage")
        return web.Response(body=envelope(f"sim-token {NEW} {'x' * padding * is_large}"))

    async with server(answer) as url:
        site = await start_reloadable(platform={"url": url})
        await site.call("dogPage")
        in_flight = asyncio.create_task(site.call(*ISSUE))
        await arrived.wait()
        await site.reload(platform={"access_token": NEW})
        reloaded.set()
        if worker := site.gateway.platform.worker.process:
            worker.send_signal(signal.SIGHUP)
        for reply in (await in_flight, await site.call("dogPage", headers={"Cache-Control": "max-age=60"})):
            assert reply.data.startswith(f"{REDACTED} {REDACTED}")
        assert site.gateway.platform.worker.process is worker and bool(worker) == bool(padding)
        await alarms(site, [1], f"sim-token {NEW}")
        kept = await stored(site) + logs.getvalue().decode()
        assert "robot.alarm" in kept and "sim-token" not in kept and NEW not in kept


def test_only_the_latest_credentials_are_searched_for():
    mask = Mask()
    for number in [*range(9), 8, 8]:
        mask.add(PlatformSettings(url="http://127.0.0.1", access_token=f"credential-{number}"))
    assert mask.text("credential-0 credential-1 credential-8") == f"credential-0 {REDACTED} {REDACTED}"


REFUSED = {
    "not valid TOML": {"text": "[platform"},
    "platform: is required": {"text": ""},
    "limits.rates: is not a known setting": {"limits": {"rates": 1}},
    "access_token_file: its file cannot be read": {
        "platform": {"access_token": None, "access_token_file": "x"}
    },
    "platform.access_token": {"platform": {"access_token": ""}},
    "only a restart can change platform.url": {
        "platform": {"url": "http://127.0.0.1:1", "access_token": NEW}
    },
    "only a restart can change site, commands.settle": {"site": "West", "commands": {"settle": 1}},
    "only a restart can change database": {"database": "sqlite:///other.db"},
    "the onvif extra is missing": {"cameras": camera},
    "open files": {"limits": {"query_connections": 5000, "rate": 0.001}},
}


async def test_a_bad_file_changes_nothing_and_says_why(start_reloadable, monkeypatch, logs):
    site = await start_reloadable()
    monkeypatch.setitem(sys.modules, "onvif", None)
    allow_files(monkeypatch, 4096)
    for cause, flaw in REFUSED.items():
        line = await site.reload(**{"platform": {"access_token": NEW}, "limits": {"rate": 0.001}} | flaw)
        assert line["level"] == "error" and cause in line["cause"]
        assert site.gateway.settings is site.settings
        assert (await site.call("time")).data and await metric(site, "reload_failed") == 1
    assert NEW.encode() not in logs.getvalue()
    assert (await site.reload())["changed"] == []
    assert await metric(site, "reload_failed") == 0


@pytest.mark.real_time
async def test_a_file_that_hangs_holds_up_neither_calls_nor_the_next_reload(
    start_reloadable, tmp_path, monkeypatch
):
    site = await start_reloadable()
    os.mkfifo(pipe := tmp_path / "pipe")
    with monkeypatch.context() as hurried:
        hurried.setattr("gateway.reload._PATIENCE", 0.05)
        line = await site.reload(platform={"access_token": None, "access_token_file": "pipe"})
    try:
        assert "could not be read in" in line["cause"]
        assert (await site.reload(limits={"rate": 50}))["changed"] == ["limits.rate"]
    finally:
        await asyncio.to_thread(pipe.write_text, NEW)
    assert (await site.call(*HALT)).outcome == "succeeded"


async def test_requests_during_a_reload_make_one_more(start_reloadable, monkeypatch):
    site, wanted, applied = await start_reloadable(), asyncio.Event(), []
    await site.reload()

    def apply(prepared):
        applied.append(prepared)
        for _ in range(3 if len(applied) == 1 else 0):
            wanted.set()

    monkeypatch.setattr(site.reloader, "_apply", apply)
    running = asyncio.create_task(site.reloader.run(wanted))
    wanted.set()
    await asyncio.sleep(5)
    running.cancel()
    assert len(applied) == 2


async def test_a_renewed_certificate_serves_new_connections_and_half_a_pair_does_not(
    start_reloadable, pem, tmp_path, monkeypatch
):
    files = {"certificate": tmp_path / "own.pem", "key": tmp_path / "own.key"}
    for file in files.values():
        shutil.copy(pem / f"server{file.suffix}", file)
    site = await start_reloadable(tls=files)
    await site.http.close()
    trust = ssl.create_default_context(cafile=pem / "ca.pem")
    site.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust))

    async def shown():
        _, writer = await asyncio.open_connection("127.0.0.1", URL(site.url).port, ssl=trust)
        with contextlib.closing(writer):
            return writer.get_extra_info("peercert")["subject"][0][0][1]

    site.fault("hold", "issue")
    in_flight = asyncio.create_task(site.call(*ISSUE))
    await site.sim.arrived("issue", 1)
    assert (await site.reload(tls=None))["cause"] == "only a restart can change tls"
    shutil.copy(pem / "renewed.pem", files["certificate"])
    assert "not a matching" in (await site.reload())["cause"]
    with monkeypatch.context() as racing:  # The pair is whole when it is checked, and not when it is used.
        racing.setattr(site.reloader, "_read", lambda: site.settings)
        assert (await site.reload())["error"] == "SSLError"
    assert await shown() == "server"

    shutil.copy(pem / "renewed.key", files["key"])
    await site.reload()
    assert await shown() == "renewed"
    site.sim.release()
    assert (await in_flight).outcome == "succeeded"


async def test_the_platforms_ca_is_read_again(start_reloadable, pem, tmp_path):
    async def answer(_):
        return web.Response(body=envelope(1))

    tls = TlsSettings(certificate=pem / "server.pem", key=pem / "server.key").context()
    async with server(answer, tls) as url:
        site = await start_reloadable(
            platform={"url": url, "ca_file": shutil.copy(pem / "stranger.pem", tmp_path / "ca")}
        )
        for trusted, outcome, status in (("ca", "succeeded", 200), ("stranger", "not_sent", 502)):
            shutil.copy(pem / f"{trusted}.pem", tmp_path / "ca")
            await site.reload()
            assert ((await site.call(*HALT)).outcome, (await site.call("time")).status) == (outcome, status)


@pytest.mark.real_time
async def test_cameras_come_change_and_go_and_a_read_under_way_ends_first(start_reloadable):
    site = await start_reloadable()
    read = partial(site.gateway.sites[Lane.AWAITED].camera, CAM)
    await site.reload(cameras=camera)
    assert await read()
    await site.reload(cameras=camera)
    assert await read() and [name for _, name in site.sim.onvif_calls].count("GetProfiles") == 1

    site.sim.options.camera_password = "renewed"
    await site.reload(cameras=camera)
    assert await read()

    arrived, reloaded = asyncio.Event(), asyncio.Event()

    async def relay(call):
        arrived.set()
        await reloaded.wait()
        async with site.http.post(site.sim.onvif_url(CAM), data=await call.read()) as answer:
            return web.Response(body=await answer.read(), content_type=answer.content_type)

    async with server(relay) as url:
        await site.reload(cameras=partial(camera, onvif_url=url))
        under_way = asyncio.create_task(read())
        await arrived.wait()
        await site.reload()
        assert await read() is None
        reloaded.set()
        assert await under_way
