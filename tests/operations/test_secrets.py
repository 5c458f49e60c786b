"""Secrets go in at every door, and everything that the gateway keeps or shows is searched for them."""

import asyncio
import base64
import contextlib
import json
import logging
import re

import aiohttp
import pytest
from aiohttp import web
from sqlalchemy import make_url
from yarl import URL

from gateway.commands.ports import LedgerUnavailable
from gateway.settings_file import BadSettings, load_settings
from gateway.simulator import Options, Simulator
from gateway.store.backup import back_up
from gateway.store.database import Database
from gateway.store.schema import revision
from tests.events.support import ALARM, RESULT, closed_port, message
from tests.operations.support import server, silent_callers
from tests.site import HALT, ISSUE, PAN, Site, eventually

MARK = "hush7Q"
"""Every secret that the test chooses has it."""
ECHOES = ("failure", "success", "500", "garbled", "redirect", "bad HTTP")


class EchoingPlatform:
    """Passes calls to the simulator, or, as a careless server would, quotes them back with their credentials."""

    def __init__(self, sim, http):
        self._sim, self._http = sim, http
        self.echo = None
        self.signatures = set()

    async def answer(self, call):
        body = await call.read()
        self.signatures.update(re.findall(r'"sign":"([^"]+)"', body.decode()))
        token = {name: value for name, value in call.headers.items() if name == "X-Access-Token"}
        bare = token.get("X-Access-Token") or json.loads(body)["appKey"]
        quoted = f"Who is {bare}? {token} {body.decode()} rtsp://admin:{MARK}-url@camera/1 password={MARK}-labelled"
        match self.echo:
            case "failure" | "success":
                success = self.echo == "success"
                return web.json_response(
                    {"success": success, "code": 200 if success else 5, "msg": quoted, "debug": quoted}
                )
            case "500":
                return web.Response(status=500, reason=quoted, text=quoted)
            case "garbled":
                return web.Response(text=quoted, content_type=f"text/{MARK}")
            case "redirect":
                return web.Response(status=307, headers={"Location": f"/?{MARK}"})
            case "bad HTTP":
                call.transport.write(f"{quoted}\r\n\r\n".encode())
                call.transport.close()
                return web.Response()
        headers = token | {"Content-Type": "application/json"}
        async with self._http.post(self._sim.url + call.path, data=body, headers=headers) as reply:
            return web.Response(body=await reply.read(), content_type=reply.content_type)


def settings_from_files(folder, site, platform_url, credentials, broker_port):
    """Each secret is in a file of its own."""

    def files(**secrets):
        for name, secret in secrets.items():
            (folder / f"{len(secret)}-{name}.secret").write_text(f"{secret}\n")
        return "\n".join(f'{name}_file = "{len(secret)}-{name}.secret"' for name, secret in secrets.items())

    (folder / "gateway.toml").write_text(f"""
        listen = "127.0.0.1:0"
        {files(database=site.settings.database)}
        commands = {{settle = 0.2}}
        [platform]
        url = "{platform_url}"
        {files(**credentials)}
        [cameras.CAM-001]
        onvif_url = "{site.sim.onvif_url("CAM-001")}"
        username = "operator"
        {files(password=site.sim.options.camera_password)}
        [cameras.CAM-002]
        onvif_url = "{site.sim.onvif_url("CAM-002")}"
        username = "operator"
        {files(password=f"{MARK}-a-wrong-camera-password")}
        [rocketmq]
        name_server = "127.0.0.1:{broker_port}"
        group = "gateway"
        {files(access_key=f"{MARK}-broker", secret_key=f"{MARK}-broker-secret")}
        [webhooks]
        {files(secret_key=MARK * 8)}
    """)
    return load_settings(folder / "gateway.toml", {})


async def provoke(site, platform):
    """Returns the answers that the gateway itself wrote."""
    token, now = site.tokens["service"], {"headers": {"Prefer": "wait=0"}}
    answers = [await site.call(*ISSUE), await site.call("streamPage")]
    assert b"CAM-001" in answers[-1].body
    for camera in ("CAM-001", "CAM-002"):
        await site.lose("drop_after", "cameraCtrl", PAN[1] | {"cameraCode": camera})
    for platform.echo in ECHOES:
        made = [
            await site.call(*HALT, key=platform.echo, **now),
            await site.call("issue", {"taskCode": platform.echo}, key=f"issue {platform.echo}", **now),
            await site.call("taskPage"),
            await site.call("result/resource", {"filePath": "map/DOG-001.bin", "type": 1}),
        ]
        await eventually(
            lambda: not any(entry.state == "sending" for entry in site.gateway.commands.ledger.state)
        )
        # An envelope is relayed with the other parties' secrets in it. A replay comes from the ledger.
        answers += [answer for answer in made if answer.status != 200]
        answers.append(
            await site.call("issue", {"taskCode": platform.echo}, key=f"issue {platform.echo}", **now)
        )
    platform.echo = None

    answers += [
        await site.call("issue", ISSUE[1] | {"secretKey": MARK, "sign": MARK}),
        await site.call("issue", {"taskCode": {"password": MARK}}),
        await site.request("POST", "/remoteApi/issue", data=f'{{"password": "{MARK}"'),
        await site.call("time", caller=None, headers={"Authorization": f"Bearer sgw_{MARK}"}),
        await site.call(
            "time", headers={"Cookie": f"session={MARK}", "traceparent": MARK, "baggage": f"k={MARK}"}
        ),
        await site.get(f"/v1/events/ws?token={token}", caller=None),
        await site.get(f"/v1/ledger?access_token={token}"),
        await site.get(f"/none?{MARK}"),
        await site.post("/v1/webhooks", {"url": f"http://user:{MARK}@127.0.0.1/"}),
    ]
    async with silent_callers(site, 1, f"GET / HTTP/1.1\r\nX-Access-Token : {token}\r\n\r\n".encode()) as (
        caller,
    ):
        caller.resume_reading()
        await eventually(caller.is_closing)
    await site.gateway.intake.receive(
        [
            message(ALARM, {"alarmCode": 1, "accessToken": MARK, "password": MARK}),
            message(RESULT, f'{{"password": "{MARK}"'.encode()),
        ]
    )
    return answers


async def console_pages(site, entry_ids):
    """Also gives the session's cookie, which is a secret too."""
    async with aiohttp.ClientSession(site.url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:

        async def page(path, form=None):
            async with browser.request("POST" if form else "GET", f"/console{path}", data=form) as response:
                assert response.status == 200 or form, path
                return await response.read()

        csrf = re.search(rb'name="csrf" value="(\w+)"', await page("/login"))[1].decode()
        pages = [
            await page("/login", {"csrf": csrf, "token": token}) for token in (MARK, site.tokens["operator"])
        ]
        paths = ("", "/history", "/history.csv", "/webhooks", *(f"/entries/{id_}" for id_ in entry_ids))
        pages += [await page(path) for path in paths]
        assert entry_ids[0].encode() in pages[-1] + pages[4]
        return b"".join(pages), [cookie.value for cookie in browser.cookie_jar if cookie.value != csrf]


@pytest.mark.parametrize("names", [["access_token"], ["app_key", "secret_key"]], ids=["token", "signature"])
async def test_no_secret_is_in_logs_spans_metrics_errors_exports_or_the_ledger(
    tmp_path, database_url, collector, logs, capfd, monkeypatch, names
):
    for name, value in collector.environment.items():
        monkeypatch.setenv(name, value)
    planted = {
        name: f"{MARK}-{name}" for name in ("access_token", "app_key", "secret_key", "camera_password")
    }
    async with contextlib.AsyncExitStack() as exits:
        sim = await exits.enter_async_context(Simulator(Options(**planted)))
        platform = EchoingPlatform(sim, await exits.enter_async_context(aiohttp.ClientSession()))
        url, nobody = (
            await exits.enter_async_context(server(platform.answer)),
            exits.enter_context(closed_port()),
        )
        site = Site(sim, database_url, {})
        site.settings = settings_from_files(
            tmp_path, site, url, {name: planted[name] for name in names}, nobody
        )
        exits.push_async_callback(site.close)
        await site.start()
        hook = (await site.post("/v1/webhooks", {"url": f"http://127.0.0.1:{nobody}/in?token={MARK}"})).json

        answers = await provoke(site, platform)
        await eventually(lambda: b"webhook delivery failed" in logs.getvalue() and collector.spans("confirm"))
        ids = [entry["id"] for entry in await site.entries()]
        paths = [
            "/metrics",
            "/health",
            "/v1/ledger.csv",
            "/v1/events?limit=1000",
            "/v1/webhooks",
            "/v1/messages/set-aside",
        ]
        found = {
            path: (await site.get(path)).body for path in (*paths, *(f"/v1/ledger/{id_}" for id_ in ids))
        }
        found["console"], cookies = await console_pages(site, ids)
        found["answers"] = b"".join(answer.body + str(answer.headers).encode() for answer in answers)
        found["settings"] = repr(site.settings).encode()
        await back_up(site.gateway.database, tmp_path / "backup.db")
        found["backup.db"] = (tmp_path / "backup.db").read_bytes()
        await site.stop()
    found |= {
        "logs": logs.getvalue(),
        "spans": b"".join(collector.bodies),
        "output": str(capfd.readouterr()).encode(),
    }

    assert b"<redacted>" in found["backup.db"]  # The echoes did reach the ledger's door.
    assert len(platform.signatures) > 0 or names == ["access_token"]
    secrets = [MARK, hook["secret"].removeprefix("whsec_"), *cookies, *platform.signatures]
    secrets += [token.rpartition("_")[2] for token in site.tokens.values()]
    secrets += filter(None, [make_url(database_url).password])
    forms = [
        form
        for secret in map(str.encode, secrets)
        for form in (secret, secret.hex().encode(), base64.b64encode(secret))
    ]
    leaks = {
        place: text[max(0, at - 150) : at + 50]
        for place, text in found.items()
        for form in forms
        if (at := text.find(form)) >= 0
    }
    assert leaks == {}


@pytest.mark.parametrize(
    "text",
    [
        f'[platform]\nurl = "http://h"\naccess_token = {MARK}',
        f'[platform]\nurl = "http://h"\naccess_token = ["{MARK}"]',
        f'[platform]\nurl = "http://h"\nacess_token = "{MARK}"',
        f'[platform]\nurl = "http://h"\naccess_token = "{MARK}"\napp_key = "{MARK}"',
        f'[platform]\nurl = "http://user:{MARK}@h"',
        f'[platform]\nurl = "http://user:{MARK}/x@h"',
        f'database = "mysql://user:{MARK}@h/ledger"',
        f'database = "postgresql://user:x@h:{MARK}/ledger"',
        f'[platform]\nurl = "http://h"\naccess_token = "t"\n[cameras.A]\nonvif_url = "http://user:{MARK}/x@h"',
    ],
)
def test_a_refusal_of_the_settings_quotes_no_secret(tmp_path, text):
    (tmp_path / "gateway.toml").write_text(text)
    with pytest.raises(BadSettings) as refusal:
        load_settings(tmp_path / "gateway.toml", {})
    assert MARK not in str(refusal.value)


async def test_a_database_that_cannot_be_reached_is_not_named_with_its_password():
    with closed_port() as port:
        database = Database(f"postgresql://gateway:{MARK}@127.0.0.1:{port}/ledger")
        with pytest.raises(LedgerUnavailable) as refusal:
            await revision(database)
    assert MARK not in str(refusal.value) + repr(database.url)


async def test_what_libraries_log_is_stripped_of_arguments_and_exception_texts(logs):
    logging.getLogger("aiohttp.client").warning(
        "Cannot call %s", URL(f"http://h/?{MARK}"), exc_info=OSError(MARK)
    )
    asyncio.get_running_loop().call_soon(int, MARK)
    await asyncio.sleep(0)
    assert [json.loads(line)["error"] for line in logs.getvalue().splitlines()] == ["OSError", "ValueError"]
    assert MARK.encode() not in logs.getvalue()
