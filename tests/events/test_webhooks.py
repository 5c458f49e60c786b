"""Webhooks: in order, signed, and never skipping."""

import asyncio
import base64
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from sqlalchemy import select
from standardwebhooks import Webhook, WebhookVerificationError

from gateway.settings_file import BadSettings, load_settings
from gateway.store.tables import webhooks
from tests.databases import sqlite_only
from tests.events.support import Receiver, alarms, closed_port, numbers_of, page, remove_through, web_server
from tests.platform.wire import answering, http, raw_server, reset
from tests.site import ISSUE, eventually


@pytest.fixture
def start(start_site, tmp_path):
    def start(**settings):
        """The default pauses add up to 100 minutes, and a receiver's library checks times on the real clock."""
        quick = {"retry_delays": [0.01] * 6, "key_file": tmp_path / "hooks.key"}
        return start_site(webhooks=quick | settings)

    return start


@pytest.fixture
async def site(start):
    return await start()


async def subscribe(site, url, types=("robot.alarm",)):
    reply = await site.post("/v1/webhooks", {"url": url, "types": types})
    assert (reply.status, reply.json["status"]) == (201, "ready"), reply.body
    return reply.json


async def once(site, hook, **wanted):
    async def probe():
        now = (await site.get(f"/v1/webhooks/{hook['id']}")).json
        return wanted.items() <= now.items() and now

    return await eventually(probe)


async def recover(site, hook, **body):
    return await site.post(f"/v1/webhooks/{hook['id']}/recover", body or None)


async def test_one_that_fails_7_times_outlives_a_restart_and_is_recovered_gets_all_in_order(site, receiver):
    await alarms(site, [999])
    hook = await subscribe(site, receiver.url)
    await alarms(site, range(3), "偏离路网")
    await once(site, hook, pendingCount=0)

    receiver.status = 500
    await alarms(site, range(3, 100))
    await once(site, hook, status="unreachable", failures=7, lastError="HTTP 500")
    await site.restart()
    receiver.status = 204
    await alarms(site, range(100, 150))
    await once(site, hook, status="unreachable", pendingCount=147)
    assert len(receiver.deliveries) == 3 + 7

    recovered = (await recover(site, hook)).json
    assert (recovered["status"], recovered["pendingCount"]) == ("ready", 147)
    await once(site, hook, pendingCount=0, failures=0)
    verified = [Webhook(hook["secret"]).verify(one.body, one.headers) for one in receiver.deliveries]
    assert numbers_of(verified) == [0, 1, 2, *[3] * 7, *range(3, 150)]
    assert [one.headers["webhook-id"] for one in receiver.deliveries] == [event["id"] for event in verified]


async def test_without_types_it_gets_every_callers_ledger_events(site, receiver):
    hook = await subscribe(site, receiver.url, [])
    reply = await site.call(*ISSUE, key="k")
    [delivery] = await eventually(lambda: receiver.deliveries)
    event = Webhook(hook["secret"]).verify(delivery.body, delivery.headers)
    assert (event["type"], event["data"]["id"]) == ("ledger.succeeded", reply.id)


async def test_a_restart_repeats_nothing_and_keeps_the_count_of_failures(start, receiver):
    site = await start(retry_delays=[0, 0, 3600, 0, 0, 0])
    hook = await subscribe(site, receiver.url)
    await alarms(site, [1])
    await once(site, hook, pendingCount=0)
    receiver.status = 503
    await alarms(site, [2])
    waiting = await once(site, hook, failures=3, status="ready")
    await site.restart()
    await once(site, hook, failures=3, nextTryAt=waiting["nextTryAt"])

    receiver.status = 204
    await recover(site, hook)
    await once(site, hook, pendingCount=0)
    assert (receiver.taken, len(receiver.deliveries)) == ([1, 2], 5)


TAKEN = {
    "an unlisted status": http(status="299 "),
    "an interim answer": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + http(),
    "no length": b"HTTP/1.0 200\r\n\r\nok",
    "an encoding that is not installed": http(b"ok", "Content-Encoding: br"),
    "a body that is not what it says": http(b"ok, thanks", "Content-Encoding: gzip"),
    "a body that is cut short": http(b"ok, thanks")[:-3],
    "a large cookie": http(b"", "Set-Cookie: a=" + "b" * 20_000),
    "many headers": http(b"", *(f"X-{n}: 1" for n in range(300))),
    "an offer to upgrade": http(b"ok", "Upgrade: h2,h2c", "Connection: Upgrade"),
    "a reason that is not ASCII": http(status="200 成功"),
    "a folded header": http(b"", "X-Note: a", " b"),
    "trailers": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n",
    "204 with a length": http(status="204 No Content"),
}


async def test_any_2xx_is_a_delivery(start):
    site = await start(retry_delays=[3600] * 6)
    for form, answer in TAKEN.items():
        async with answering(answer) as url:
            hook = await subscribe(site, url)
            await alarms(site, range(3))
            await asyncio.sleep(5)
            now = (await site.get(f"/v1/webhooks/{hook['id']}")).json
            assert (now["lastError"], now["pendingCount"]) == (None, 0), form
            await site.request("DELETE", f"/v1/webhooks/{hook['id']}")


async def test_a_receiver_that_serves_one_call_for_each_connection_costs_no_attempt(start):
    site, served = await start(retry_delays=[3600] * 6), set()

    async def answer(writer):
        reset(writer) if writer in served else writer.write(http())
        served.add(writer)

    async with raw_server(answer) as url:
        hook = await subscribe(site, url)
        await alarms(site, range(3))
        await once(site, hook, pendingCount=0)
    assert len(served) == 3


async def test_an_answer_that_is_not_http_is_named(site):
    async with answering(http(b"ok", status="204 No Content")) as url:
        hook = await subscribe(site, url)
        await alarms(site, [1])
        await once(site, hook, status="unreachable", lastError="The answer is not valid HTTP")


async def test_webhooks_that_fail_together_retry_apart_and_never_early(start, receiver):
    site, receiver.status = await start(retry_delays=[3600] * 6), 500
    hooks, began = [await subscribe(site, receiver.url) for _ in range(10)], site.gateway.clock.now()
    await alarms(site, [1])
    tries = [datetime.fromisoformat((await once(site, hook, failures=1))["nextTryAt"]) for hook in hooks]
    pauses = sorted(each.timestamp() - began for each in tries)
    assert 3600 <= pauses[0] < pauses[-1] - 30 < 3600 * 1.2


async def signers(site, receiver, *secrets):
    """For each secret, whether it verifies a new delivery."""
    receiver.deliveries.clear()
    await alarms(site, [1])
    [delivery] = await eventually(lambda: receiver.deliveries)

    def verifies(secret):
        try:
            return bool(Webhook(secret).verify(delivery.body, delivery.headers))
        except WebhookVerificationError:
            return False

    return [verifies(secret) for secret in secrets]


async def rotate(site, hook, **body):
    return await site.post(f"/v1/webhooks/{hook['id']}/rotate", body or None)


async def test_after_a_rotation_both_secrets_sign_until_the_overlap_ends(site, receiver, logs):
    hook = await subscribe(site, receiver.url)
    rotated = await rotate(site, hook, overlap=120)
    secrets = hook["secret"], rotated.json["secret"]
    assert rotated.headers["Cache-Control"] == "no-store"
    await site.restart()
    assert await signers(site, receiver, *secrets) == [True, True]
    assert "secret" not in await once(site, hook, oldSecretsUntil=rotated.json["oldSecretsUntil"])
    await asyncio.sleep(120)
    assert await signers(site, receiver, *secrets) == [False, True]
    await rotate(site, hook)
    assert await signers(site, receiver, *secrets) == [False, True]
    assert secrets[1].encode() not in logs.getvalue()


async def test_a_repeated_rotation_cuts_no_receiver_off_and_one_without_overlap_ends_all(site, receiver):
    hook = await subscribe(site, receiver.url)
    secrets = [hook["secret"], *[(await rotate(site, hook)).json["secret"] for _ in range(9)]]
    assert await signers(site, receiver, *secrets) == [True] * len(set(secrets))
    assert "overlap of 0" in (await rotate(site, hook)).json["detail"]
    assert (await rotate(site, hook, overlap=-1)).status == 400
    only = (await rotate(site, hook, overlap=0)).json["secret"]
    assert await signers(site, receiver, only, *secrets) == [True] + [False] * 10


async def test_410_disables_it_at_once(site, receiver):
    hook = await subscribe(site, receiver.url)
    receiver.status = 410
    await alarms(site, [1, 2])
    await once(site, hook, status="disabled", pendingCount=2)
    assert len(receiver.deliveries) == 1
    assert b'station_gateway_webhooks{status="disabled"} 1.0' in (await site.get("/metrics")).body


@pytest.mark.parametrize(
    ("header", "hours"), [("7200", 2), ("date", 2), ("9" * 400, 24), ("soon", 1), ("5", 1)]
)
async def test_retry_after_lengthens_the_pause_up_to_a_day(start, receiver, header, hours):
    site = await start(retry_delays=[3600] * 6)
    hook, now = await subscribe(site, receiver.url), datetime.now(UTC)
    date = format_datetime(now + timedelta(hours=2), usegmt=True)
    receiver.status, receiver.headers = 429, {"Retry-After": date if header == "date" else header}
    await alarms(site, [1])
    next_try = datetime.fromisoformat((await once(site, hook, failures=1))["nextTryAt"])
    assert round((next_try - now) / timedelta(hours=1)) == hours


async def test_a_redirect_is_a_failure_and_is_not_followed(site, receiver):
    hook = await subscribe(site, receiver.url)
    receiver.status, receiver.headers = 307, {"Location": "/elsewhere"}
    await alarms(site, [1])
    await once(site, hook, status="unreachable", lastError="HTTP 307")
    assert {one.path for one in receiver.deliveries} == {"/"}


async def test_a_receiver_that_hangs_holds_up_no_other(start, receiver):
    site, hanging = await start(), Receiver()
    hanging.status = None
    async with web_server(hanging.handle) as url:
        await subscribe(site, url)
        await subscribe(site, receiver.url)
        await alarms(site, range(20))
        await eventually(lambda: receiver.taken == list(range(20)) and len(hanging.deliveries) == 1, 5)


async def test_no_answer_by_the_deadline_is_a_failure(start, receiver):
    site = await start()
    hook, receiver.status = await subscribe(site, receiver.url), None
    await alarms(site, [1])
    await once(site, hook, status="unreachable", lastError="No answer in 10 s")


async def test_a_deleted_one_gets_no_more(site, receiver):
    deleted, kept = await subscribe(site, f"{receiver.url}/deleted"), await subscribe(site, receiver.url)
    assert (await site.request("DELETE", f"/v1/webhooks/{deleted['id']}")).status == 204
    await alarms(site, range(5))
    await once(site, kept, pendingCount=0)
    assert {one.path for one in receiver.deliveries} == {"/"}
    assert [item["id"] for item in (await site.get("/v1/webhooks")).json["items"]] == [kept["id"]]
    assert (await recover(site, deleted)).status == 404


async def test_one_that_has_lost_events_says_so_and_goes_on_only_when_told(start, receiver):
    site = await start(retry_delays=[0] * 6)
    hook, receiver.status = await subscribe(site, receiver.url), 500
    await alarms(site, range(4))
    await once(site, hook, status="unreachable")
    await remove_through(site, (await page(site, type="robot.alarm"))["items"][1]["cursor"])
    receiver.status = 204

    assert (await recover(site, hook)).code == "CURSOR_GONE"
    await once(site, hook, status="overrun")
    assert (await recover(site, hook, acceptGap=True)).json["pendingCount"] == 2
    await eventually(lambda: receiver.taken == [2, 3])


async def test_a_ready_one_that_falls_behind_the_log_halts(start, receiver):
    site = await start()
    hook, receiver.status = await subscribe(site, receiver.url), None
    await alarms(site, range(4))
    await eventually(lambda: receiver.deliveries)
    await remove_through(site, (await page(site, type="robot.alarm"))["items"][1]["cursor"])
    receiver.status = 204
    await site.restart()
    await once(site, hook, status="overrun")
    assert receiver.taken == []


async def test_neither_secret_nor_query_is_stored_logged_or_listed(site, receiver, logs, tmp_path):
    hook = await subscribe(site, f"{receiver.url}/in?token=planted%2Bvalue&a=1")
    with closed_port() as port:
        failing = await subscribe(site, f"http://127.0.0.1:{port}/in?token=planted")
        await alarms(site, [1])
        await once(site, failing, status="unreachable", lastError="ClientConnectorError")
    await once(site, hook, pendingCount=0)
    assert receiver.deliveries[0].path == "/in?token=planted%2Bvalue&a=1"

    async with site.gateway.database.reading() as connection:
        rows = repr((await connection.execute(select(webhooks))).all()).encode()
    files = [path.read_bytes() for path in tmp_path.glob("ledger.db*")]
    seen = b"".join([rows, *files, logs.getvalue(), (await site.get("/v1/webhooks")).body])
    secret = hook["secret"].removeprefix("whsec_").encode()
    for planted in (
        b"planted",
        secret,
        base64.b64decode(secret),
        (tmp_path / "hooks.key").read_bytes().strip(),
    ):
        assert planted not in seen
    assert hook["secret"] != failing["secret"]


@sqlite_only
async def test_the_key_is_made_on_first_use_beside_the_ledger_for_its_owner_alone(
    start_site, receiver, tmp_path
):
    site = await start_site()
    assert not (tmp_path / "webhooks.key").exists()
    await subscribe(site, receiver.url)
    assert (tmp_path / "webhooks.key").stat().st_mode & 0o777 == 0o600


async def test_with_another_key_nothing_is_signed_until_the_right_one_is_back(site, receiver, tmp_path):
    hook, file = await subscribe(site, receiver.url), tmp_path / "hooks.key"
    key = file.read_text()
    file.write_text("f" * 64)
    await site.restart()
    await alarms(site, [1])
    await once(site, hook, status="key_changed", pendingCount=1)
    assert (await recover(site, hook)).code == "WEBHOOK_KEY_UNUSABLE"
    assert receiver.deliveries == []

    file.write_text(key.strip() + "\r\n")
    await site.restart()
    [delivery] = await eventually(lambda: receiver.deliveries)
    assert numbers_of([Webhook(hook["secret"]).verify(delivery.body, delivery.headers)]) == [1]


async def test_a_key_in_the_settings_needs_no_file(start, receiver, tmp_path):
    site = await start(secret_key="k" * 32)
    hook = await subscribe(site, receiver.url)
    await site.restart()
    await alarms(site, [1])
    [delivery] = await eventually(lambda: receiver.deliveries)
    assert Webhook(hook["secret"]).verify(delivery.body, delivery.headers)
    assert not list(tmp_path.glob("*.key"))


async def test_a_key_file_that_cannot_be_made_is_named(start, receiver, tmp_path):
    site = await start(key_file=tmp_path / "missing" / "hooks.key")
    reply = await site.post("/v1/webhooks", {"url": receiver.url})
    assert (reply.code, "missing/hooks.key" in reply.json["detail"]) == ("WEBHOOK_KEY_UNUSABLE", True)


async def test_a_bad_url_is_refused_without_being_quoted(site, receiver):
    place = receiver.url.removeprefix("http://")
    for url in (
        f"http://me:planted@{place}",
        f"http://planted@{place}",
        f"ftp://{place}",
        place,
        "http://",
        "",
    ):
        reply = await site.post("/v1/webhooks", {"url": url})
        assert (reply.status, reply.json["errors"][0]["field"]) == (400, "url"), url
        assert b"planted" not in reply.body


async def test_only_operators_have_webhooks(site, receiver):
    assert (await site.post("/v1/webhooks", {"url": receiver.url}, caller="service")).status == 403
    assert (await site.get("/v1/webhooks", caller="service")).status == 403


def test_the_key_file_is_found_from_the_settings_file_and_bad_settings_are_named(tmp_path):
    config, base = tmp_path / "gateway.toml", '[platform]\nurl = "http://127.0.0.1"\naccess_token = "t"\n'
    config.write_text(base)
    assert load_settings(config, {}).webhooks.key_file == tmp_path / "webhooks.key"
    for table, cause in [
        ('[webhooks]\nsecret_key = "short"', "webhooks.secret_key"),
        ("[webhooks]\nretry_delays = [1]", "webhooks.retry_delays"),
        ('[rocketmq]\nname_server = "a b"\ngroup = "g"', "rocketmq: .* host:port"),
    ]:
        config.write_text(base + table)
        with pytest.raises(BadSettings, match=cause):
            load_settings(config, {})
