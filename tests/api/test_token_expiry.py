"""A token's expiry, its last use, and the warning."""

import asyncio
import json
import re
import time

import pytest

from gateway.settings_file import load_ledger_settings
from gateway.store.token_copy import TokenCopy
from gateway.store.tokens import read_tokens, revoke_tokens
from policies.elapsed import DAY
from policies.rights import Limits, Role
from tests.processes import run_cli
from tests.site import HALT


async def last_uses(site):
    return {each.caller: each.last_used_at for each in (await read_tokens(site.gateway.database)).values()}


async def warnings(site, caller="operator"):
    items = (await site.get("/v1/events?type=token.*", caller=caller)).json["items"]
    return [event["data"]["caller"] for event in items]


async def test_an_expired_token_is_refused_and_its_listeners_end(site):
    await site.add_token("brief", expires_at=time.time() + 10)
    assert (await site.call(*HALT, caller="brief")).status == 200
    token, quiet = {"X-Access-Token": site.tokens["brief"]}, "?after=now&type=robot.alarm"
    async with site.http.ws_connect(f"{site.url}/v1/events/ws{quiet}", headers=token) as socket:
        poll = await site.get(f"/v1/events{quiet}", caller="brief", headers={"Prefer": "wait=20"})
        assert (poll.code, (await socket.receive()).data) == ("TOKEN_INVALID", 4401)
    refused = await site.call(*HALT, caller="brief")
    assert refused.status == 401 and re.search(r"expired at \d{4}-.*Z", refused.json["detail"])


async def test_use_is_recorded_seldom_by_a_standby_too_and_at_the_end(site, start_site):
    standby = await start_site(beside=site)
    await standby.add_token("viewer", Role.READER)
    began = time.time()
    await standby.call("time", caller="viewer")
    await asyncio.sleep(6)
    first = await last_uses(site)
    assert began <= first["viewer"] < began + 1 and first["other"] is None

    await standby.call("time", caller="viewer")
    await asyncio.sleep(6)
    assert await last_uses(site) == first
    await standby.stop()
    assert (await last_uses(site))["viewer"] > began + 6


async def test_operators_are_warned_once_a_week_before_a_token_in_use_expires(site):
    for caller, left in {"busy": 7 * DAY + 20, "idle": DAY, "later": 8 * DAY}.items():
        await site.add_token(caller, expires_at=time.time() + left)
    await site.add_token("auditor", Role.AUDITOR)
    for caller in ("busy", "later"):
        await site.call("time", caller=caller)
    await asyncio.sleep(10)
    assert await warnings(site) == []

    await asyncio.sleep(25)
    await site.restart()
    await asyncio.sleep(10)
    seen = [await warnings(site, caller) for caller in ("operator", "auditor", "busy", "reader")]
    assert seen == [["busy"], ["busy"], [], []]
    assert b"station_gateway_tokens_expiring 1.0" in (await site.get("/metrics")).body
    await revoke_tokens(site.gateway.database, "busy")
    await site.gateway.tokens.refresh()
    assert b"station_gateway_tokens_expiring 0.0" in (await site.get("/metrics")).body


@pytest.fixture
def config(tmp_path):
    (file := tmp_path / "gateway.toml").write_text('database = "sqlite:///ledger.db"')
    return file


async def test_limits_are_listed_whole_and_kept_in_the_copy_whose_older_form_still_loads(config):
    limits = ["--robot", "DOG-001, DOG-002", "--robot=DOG-003", "--allow", "ISSUETASK", "--allow", "drives"]
    made = await run_cli(
        "token", "create", "north", "--role", "Service", *limits, "--expires", "2099/1/30", "-c", config
    )
    assert made.exit_code == 0
    listed = (await run_cli("token", "list", "-c", config)).stdout
    assert re.search(
        r"service +robots=DOG-001,DOG-002,DOG-003 allow=issue,drives .* 2099-01-31 00:00", listed
    )

    settings = load_ledger_settings(config)
    [token] = TokenCopy(settings).read().values()
    assert token.limits == Limits(("DOG-001", "DOG-002", "DOG-003"), ("issue", "drives")) and token.expires_at
    old = {"id": "1", "caller": "a", "role": "service", "camera_secrets": False, "created_at": 1}
    settings.state_file("tokens").write_text(json.dumps({"digest": old | {"revoked_at": None}}))
    [token] = TokenCopy(settings).read().values()
    assert token.limits == Limits() and token.is_valid(time.time())


async def test_a_flawed_limit_makes_no_token(config):
    for role, option, value, cause in [
        ("service", "--robot", "", "blank"),
        ("service", "--allow", "isue", "isue"),
        ("service", "--expires", "2001-01-01", "passed"),
        ("auditor", "--robot", "DOG-001", "reads"),
        ("guard", "--allow", "issue", "cannot"),
    ]:
        done = await run_cli("token", "create", "x", "--role", role, option, value, "-c", config)
        assert (done.exit_code, done.stdout) == (2, "") and cause in done.stderr, done.stderr
