"""Tokens, roles, the rate limit, and what is kept from callers."""

import asyncio
import re
from contextlib import AsyncExitStack

from gateway.api.table import ROUTES
from gateway.simulator import Options, Simulator
from gateway.store.database import Database
from gateway.store.tokens import create_token
from policies.rights import Role
from tests.processes import GatewayProcess, run_cli
from tests.site import HALT, ISSUE, eventually

OPEN = {"/healthz", "/readyz", "/health"}
FOR_READERS = {"/metrics", "/v1/events", "/v1/events/ws", "/v1/results", "/v1/runs/{code}"}
FOR_SERVICES = {"/v1/ledger", "/v1/ledger.csv", "/v1/ledger/{id}"}
READ_BY_ALL = {"lockouts", "drives"}
"""Tags whose routes a reader may read, and a service use."""


async def test_every_route_needs_its_role_and_no_more(site):
    callers = [None, "reader", "service", "operator"]
    for route in ROUTES:
        least = (
            0 if route.path in OPEN
            else 1 if route.path in FOR_READERS or route.tag == "queries"
            else (1 if route.method == "GET" else 2) if route.tag in READ_BY_ALL
            else 2 if route.path in FOR_SERVICES or route.tag == "commands"
            else 3
        )  # fmt: skip
        path = route.path.format(id="0" * 20, code="TE-1")
        for rank, caller in enumerate(callers):
            status = (await site.request(route.method, path, caller=caller, data=b"[]")).status
            refusal = None if rank >= least else 403 if caller else 401
            assert (status if status in (401, 403) else None) == refusal, (route.path, caller)
    names_for_the_export = {"dogPage", "streamPage", "modelPage", "taskPage"}
    assert {arrival.path for arrival in site.sim.log} == {
        "time",
        "taskPointResultPage",
        *names_for_the_export,
    }


async def test_a_token_goes_in_either_header_and_the_platforms_is_no_token(site, logs):
    token = site.tokens["reader"]
    for name, value, status in [
        ("X-Access-Token", token, 200),
        ("Authorization", f"Bearer {token}", 200),
        ("Authorization", f"bearer  {token}", 200),
        ("Authorization", f"Basic {token}", 401),
        ("X-Access-Token", token[:-1], 401),
        ("X-Access-Token", site.sim.options.access_token, 401),
    ]:
        reply = await site.call("dogPage", caller=None, headers={name: value})
        assert reply.status == status, name
    assert (reply.code, reply.headers["WWW-Authenticate"]) == ("TOKEN_INVALID", "Bearer")
    assert len(site.sim.arrivals("dogPage")) == 3
    assert token[-30:-1].encode() not in logs.getvalue()


async def test_tokens_are_made_before_the_first_serve_listed_and_revoked(tmp_path):
    config = tmp_path / "gateway.toml"

    async def token(*arguments):
        done = await run_cli("token", *arguments, "--config", config)
        assert done.exit_code == 0
        return done.stdout

    async def status(caller):
        return (await gateway.call("time", caller=caller)).status

    async def old_is_refused():
        return await status("old") == 401

    async with Simulator(Options()) as sim, AsyncExitStack() as exits:
        config.write_text(
            f'listen = "127.0.0.1:0"\n[platform]\nurl = "{sim.url}"\naccess_token = "sim-token"'
        )
        printed = await token("create", "调度 [north]", "--role", "reader")
        token_id, secret = re.fullmatch(r"sgw_(\w+)_(\w+)\n", printed).groups()

        gateway = GatewayProcess(tmp_path / "gateway.log", config, {"old": printed.strip()}, forked=True)
        database = Database(f"sqlite:///{tmp_path}/ledger.db")
        for close in (gateway.kill, gateway.http.close, database.close):
            exits.push_async_callback(close)
        _, listed = await asyncio.gather(gateway.start(), token("list"))
        assert re.search(rf"{token_id} +调度 \[north\] +reader", listed) and secret not in listed

        gateway.tokens["new"] = await create_token(database, "调度 [north]", Role.READER)
        assert [await status("old"), await status("new")] == [200, 200]
        assert await token("revoke", token_id) == "Revoked 1 token.\n"
        await eventually(old_is_refused)
        assert await status("new") == 200
    assert not [file for file in tmp_path.iterdir() if secret.encode() in file.read_bytes()]


async def test_the_rate_limit_is_each_callers_own_and_lets_stops_pass(start_site):
    site = await start_site(limits={"rate": 0.001})
    assert (await site.call("dogPage")).status == 200

    for call in (("dogPage", {}), ISSUE):
        reply = await site.call(*call)
        assert (reply.status, reply.code, reply.json["resultUnknown"]) == (429, "RATE_LIMITED", False)
        assert 0 <= int(reply.headers["Retry-After"]) * 1000 - reply.json["retryAfterMs"] < 1000
    assert (len(site.sim.arrivals("dogPage")), site.sim.arrivals("issue")) == (1, [])

    assert (await site.call(*HALT)).json["success"] is True
    assert (await site.call("dogPage", caller="other")).status == 200


async def test_no_other_path_is_forwarded(site, raw):
    paths = [
        "sign",
        "app/create",
        "app/resetSecret",
        "dogPage/../sign",
        "dogPage%2F..%2Fsign",
        "issue/",
        "Issue",
        "",
    ]
    for line in [
        *(f"POST /remoteApi/{path}" for path in paths),
        "POST /web/remoteApi/issue",
    ]:
        status, problem = await raw(f"{line} HTTP/1.1".encode())
        assert (status, problem["code"]) == (404, "NOT_FOUND"), line
    status, wrong = await raw(b"GET /remoteApi/issue HTTP/1.1")
    assert (status, wrong["code"]) == (405, "METHOD_NOT_ALLOWED")
    assert "The nearest is POST /remoteApi/issue." in problem["detail"]
    assert {arrival.path for arrival in site.sim.log} == {"time"}


async def test_camera_secrets_are_only_for_a_token_made_to_see_them(start_site, logs):
    site = await start_site(sim={"camera_password": "p@ss/w0rd?#"})
    site.tokens["video"] = await create_token(
        site.gateway.database, "video", Role.READER, camera_secrets=True
    )

    whole = (await site.call("streamPage", caller="video")).data["records"]
    assert {camera["password"] for camera in whole} == {"p@ss/w0rd?#"}
    for caller in ("reader", "service", "operator"):
        reply = await site.call("streamPage", caller=caller)
        assert b"w0rd" not in reply.body
        for shown, camera in zip(reply.data["records"], whole, strict=True):
            public = {name: value for name, value in camera.items() if name != "password"}
            assert shown == public | {"streamUrl": "rtsp://" + camera["streamUrl"].rpartition("@")[2]}
    assert b"w0rd" not in logs.getvalue()
