"""The client's commands and queries."""

import asyncio
import contextlib
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from aiohttp import web

from gateway.client import BusinessError, Client, InvalidToken, ResultUnknown, TransportError
from gateway.client.calls import COMMANDS
from gateway.store.tokens import revoke_tokens
from policies.catalogue import OPERATIONS, Kind
from tests.events.support import RESULT, Cutter, closed_port, message, web_server
from tests.platform.script import Script
from tests.rules.support import QUIET, patrols
from tests.site import FORWARD, HALT, ISSUE
from tests.virtual_time import Stopwatch

pytestmark = pytest.mark.virtual_time


@contextlib.asynccontextmanager
async def scripted(*answers):
    """A client of a server that gives these answers, the last for ever, and the headers that it gets."""
    calls = []

    async def handle(request):
        calls.append(request.headers)
        return answers[min(len(calls), len(answers)) - 1]()

    async with web_server(handle) as url, Client(url, "token") as client:
        yield client, calls


def client_of(site, url=None):
    return Client(url or site.url, site.tokens["service"])


def test_it_imports_nothing_of_the_server():
    code = "import sys, gateway.client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = [name for name in modules if name.startswith(("gateway.", "policies", "confirmers"))]
    rules = ("actions", "classification", "definite", "envelopes", "pasted", "sealing")
    shared_rules = {"policies", *(f"policies.{name}" for name in rules)}
    assert {name for name in ours if not name.startswith("gateway.client")} == shared_rules
    assert not {"pydantic", "sqlalchemy", "structlog", "aiohttp.web", "joserfc"} & set(modules)


def test_it_knows_the_catalogues_commands():
    assert {path for path, operation in OPERATIONS.items() if operation.kind is Kind.COMMAND} == set(COMMANDS)


async def test_a_query_gives_the_data_and_cannot_send_a_command(site):
    async with Client(f" {site.url}/ ", site.tokens["service"] + "\n") as client:
        assert (await client.query("dogPage"))["total"] == 3
        with pytest.raises(ValueError, match="use command"):
            await client.query(*ISSUE)
    assert site.sim.arrivals("issue") == []


async def test_answers_lost_on_both_legs_end_in_one_patrol(site):
    site.fault("drop_after", "issue")
    async with Cutter(site) as proxy, client_of(site, proxy.url) as client:
        budgets = iter([1, 200])
        proxy.budget = lambda: next(budgets, None)
        outcome = await client.command(*ISSUE)
        assert (await client.entry(outcome.ledger_id))["idempotencyKey"] == outcome.key
    [run] = site.sim.patrols("TM-001")
    assert (outcome.data, outcome.state, outcome.replayed) == (run.code, "applied", True)


async def test_a_command_that_had_no_effect_is_sent_again(site):
    site.fault("drop_before", "issue")
    async with client_of(site) as client:
        outcome = await client.command(*ISSUE)
    assert [run.code for run in site.sim.patrols("TM-001")] == [outcome.data]


async def test_the_default_timeout_outlasts_two_quiets(site):
    site.fault("drop_before", "issue", count=2)
    async with client_of(site) as client:
        with Stopwatch() as took:
            outcome = await client.command(*ISSUE)
    assert took.seconds > 2 * QUIET
    assert ([outcome.data], len(site.sim.arrivals("issue"))) == (patrols(site), 3)


async def test_only_retries_tell_the_age_of_the_first_try():
    def busy():
        return web.Response(status=429, headers={"Retry-After": "7"})

    def done():
        headers = {"X-Ledger-Id": "0" * 20, "X-Outcome": "succeeded"}
        return web.json_response({"success": True, "code": 200, "data": "TE-1"}, headers=headers)

    async with scripted(busy, busy, busy, done) as (client, calls):
        with pytest.raises(TransportError):
            await client.command(*ISSUE, key="k", timeout=10)
        await asyncio.sleep(100)
        for key in ("k", "k", "another"):  # The first of these goes on with the key, and ends it.
            await client.command(*ISSUE, key=key)
    ages = [call.get("First-Try-Age") for call in calls]
    assert [age and round(float(age)) for age in ages] == [None, 7, 107, 114, None, None]


async def test_an_unknown_result_carries_the_key_that_goes_on_with_it(site):
    site.fault("hold", "issue", hold="before")
    async with client_of(site) as client:
        with pytest.raises(ResultUnknown) as unknown:
            await client.command(*ISSUE, timeout=1)
        await site.sim.arrived("issue")
        site.sim.release()
        outcome = await client.command(*ISSUE, key=unknown.value.key)
    assert outcome.ledger_id == unknown.value.ledger_id
    assert len(site.sim.arrivals("issue")) == 1


async def test_refusals_are_business_errors_and_are_not_retried(site):
    site.fault("refuse", "issue")
    async with client_of(site) as client:
        with pytest.raises(BusinessError, match="platform refused") as refused:
            await client.command(*ISSUE)
        assert (await site.entry(refused.value.ledger_id))["state"] == "rejected"
        with pytest.raises(BusinessError, match=r"INVALID_REQUEST.*taskCode"):
            await client.command("issue", {})
        with pytest.raises(BusinessError, match="EXPIRED"):
            await client.command(*ISSUE, not_after=datetime(2020, 1, 1, tzinfo=UTC))
        with pytest.raises(BusinessError, match="platform refused"):
            await client.query("taskModelByCode", {"taskCode": "none"})
    assert len(site.sim.arrivals("issue")) == 1


async def test_a_bad_token_is_its_own_error(site):
    async with Client(site.url, "wrong") as client:
        with pytest.raises(InvalidToken):
            await client.command(*ISSUE)


async def test_a_token_revoked_after_a_lost_answer_leaves_the_result_unknown(site):
    site.fault("hold", "issue", hold="after")
    async with Cutter(site) as proxy, client_of(site, proxy.url) as client:
        command = asyncio.create_task(client.command(*ISSUE))
        await site.sim.arrived("issue")
        await revoke_tokens(site.gateway.database, "service")
        await site.gateway.tokens.refresh()
        proxy.cut()
        with pytest.raises(ResultUnknown) as unknown:
            await command
    assert isinstance(unknown.value.__cause__, InvalidToken)


async def test_a_gateway_that_cannot_be_reached_is_a_transport_error():
    with closed_port() as port:
        async with Client(f"http://127.0.0.1:{port}", "token") as client:
            with pytest.raises(TransportError, match="cannot be reached"):
                await client.command(*ISSUE)


@pytest.mark.parametrize("status", [200, 307, 408, 502])
async def test_a_proxys_page_leaves_the_result_unknown_and_every_try_has_one_key(status):
    def proxy_page():
        return web.Response(status=status, text="<html>", headers={"Location": "/elsewhere"})

    def refusal():
        return web.Response(status=403)

    async with scripted(proxy_page, proxy_page, refusal) as (client, calls):
        with pytest.raises(ResultUnknown) as unknown:
            await client.command(*ISSUE)
    assert [call["Idempotency-Key"] for call in calls] == [unknown.value.key] * 3


async def test_it_waits_out_the_rate_limit(start_site):
    site = await start_site(limits={"rate": 5})
    async with client_of(site) as client:
        await asyncio.gather(*(client.query("time") for _ in range(12)))
        assert (await client.command(*ISSUE)).state == "succeeded"
    assert b'status="429"' in (await site.get("/metrics")).body


async def test_it_does_not_call_again_before_retry_after():
    async with scripted(lambda: web.Response(status=429, headers={"Retry-After": "600"})) as (client, calls):
        with pytest.raises(TransportError):
            await client.command(*ISSUE)
    assert len(calls) == 1


async def test_a_manual_move_is_given_up_soon_and_its_stop_is_not():
    async with scripted(lambda: web.Response(status=400)) as (client, calls):
        for command in (FORWARD, HALT):
            with pytest.raises(BusinessError):
                await client.command(*command)
    move, stop = (float(call["Prefer"].removeprefix("wait=")) for call in calls)
    assert move <= 3 < stop


async def test_results_are_read_to_the_last_page(site):
    points = [f"P-{n:04}" for n in range(1003)]
    fields = ({"taskExecuteCode": "EX-1", "devicePointCode": point} for point in points)
    await site.gateway.intake.receive([message(RESULT, one) for one in fields])
    async with client_of(site) as client:
        assert [result["devicePointCode"] for result in await client.results("EX-1")] == points


async def test_an_envelope_is_read_as_the_gateway_reads_it(start_site):
    site = await start_site(plugins={})
    async with Client(site.url, site.tokens["service"]) as client:
        with Script(site.sim.url, passthrough_unmatched=True) as script:
            script.answer("issue", '{"success":"TRUE","code":200.0,"data":"TE-1"}')
            script.answer("issue", '{"success":true,"code":500}')
            assert (await client.command(*ISSUE)).data == "TE-1"
            with pytest.raises(BusinessError, match="code 500"):
                await client.command(*ISSUE)


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"key": "round-\udcd4\udce7"}, "key must be one line"),  # aiohttp would leave those bytes out.
        ({"key": "round\n8"}, "key must be one line"),
        ({"repeat_of": "a\nb"}, "repeat_of must be one line"),
        ({"not_after": datetime(2099, 1, 1)}, "not_after needs a time zone"),
    ],
)
async def test_a_flawed_option_is_named_but_holds_back_no_stop(site, flaw, words):
    async with client_of(site) as client:
        with pytest.raises(ValueError, match=words):
            await client.command(*ISSUE, **flaw)
        assert (await client.command(*HALT, **flaw)).state == "succeeded"
    assert site.sim.arrivals("issue") == []


@pytest.mark.parametrize("url", ["h/console/", "h/docs", "h/sg/remoteApi", "h/#/queries", ":secret@h"])
def test_an_address_that_is_not_the_gateways_own_is_refused(url):
    with pytest.raises(ValueError, match=r"^url must") as refused:
        Client(f"http://{url}", "token")
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(
    ("method", "advice"),
    [("create_webhook", "delete it"), ("rotate_webhook", "Rotate it again"), ("delete_webhook", "NOT_FOUND")],
)
async def test_a_webhooks_change_whose_answer_is_lost_is_unknown_and_not_repeated(method, advice):
    async with scripted(lambda: web.Response(status=502)) as (client, calls):
        with pytest.raises(ResultUnknown, match=advice):
            await getattr(client, method)("hook")
    assert len(calls) == 1
    with closed_port() as port:
        async with Client(f"http://127.0.0.1:{port}", "token") as client:
            with pytest.raises(TransportError):
                await getattr(client, method)("hook")
