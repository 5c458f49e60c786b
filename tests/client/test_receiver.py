"""The webhook receiver."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from gateway.client import BusinessError, Client, WebhookReceiver
from tests.events.support import Cutter, alarms, free_port
from tests.site import eventually

SECRET = "whsec_" + "A" * 32
EVENT = json.dumps(
    {"id": "e", "cursor": "1", "type": "robot.alarm", "timestamp": "2026-03-02T08:00:00Z", "data": {}}
)


def signed(body=EVENT, secret=SECRET, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    signature = Webhook(secret).sign("e", at, body)
    return {"Webhook-Id": "e", "Webhook-Timestamp": str(int(at.timestamp())), "Webhook-Signature": signature}


@pytest.mark.parametrize(
    ("body", "headers", "reason"),
    [
        (EVENT + " ", signed, "signature"),
        (EVENT, dict, "signature"),
        (EVENT, lambda: signed(secret="whsec_" + "B" * 32), "signature"),
        (EVENT, lambda: signed(secret="whsec_" + "B" * 32, age=400), "signature"),
        (EVENT, lambda: signed() | {"Webhook-Signature": "签名"}, "signature"),
        (EVENT, lambda: signed() | {"Webhook-Timestamp": "9" * 30}, "signature"),
        (EVENT, lambda: signed(age=330), "skew"),
        (EVENT, lambda: signed(age=-330), "skew"),
        ("{", lambda: signed("{"), "parse"),
        ('{"id": "e"}', lambda: signed('{"id": "e"}'), "parse"),
    ],
    ids=lambda value: value if value in ("signature", "skew", "parse") else "",
)
async def test_a_refusal_has_its_reason_and_never_reaches_the_handler(body, headers, reason):
    handled, refusals = [], []
    receiver = WebhookReceiver(SECRET, handled.append, on_refusal=refusals.append)
    assert await receiver.receive(body.encode(), headers()) == (400 if reason == "parse" else 401)
    assert (handled, refusals) == ([], [reason])


@pytest.mark.parametrize("secret", [f"{SECRET}\r\n", f'"{SECRET}"', f"\ufeff{SECRET}"])
async def test_a_secret_is_taken_as_it_was_pasted(secret):
    assert await WebhookReceiver(secret, [].append).receive(EVENT.encode(), signed()) == 204


async def test_an_event_is_handled_once_unless_its_handler_fails():
    calls = []

    async def handler(event):
        calls.append(event.id)
        await asyncio.sleep(0)
        if len(calls) == 1:
            raise RuntimeError

    receiver = WebhookReceiver(SECRET, handler)
    statuses = await asyncio.gather(
        *(receiver.receive(EVENT.encode(), signed(age=age)) for age in (0, 270, -270))
    )
    assert (statuses, calls) == ([500, 204, 204], ["e", "e"])


@pytest.mark.parametrize("gateway_is_away", [False, True])
async def test_at_its_start_it_recovers_what_has_waited(start_site, gateway_is_away):
    site, port = await start_site(webhooks={"retry_delays": [0] * 6, "secret_key": "k" * 32}), free_port()
    async with Cutter(site) as proxy, Client(proxy.url, site.tokens["operator"]) as client:
        async with Client(site.url, site.tokens["operator"]) as setup:
            hook = await setup.create_webhook(f"http://127.0.0.1:{port}/events", ["robot.alarm"])
        await alarms(site, range(20))

        async def is_unreachable():
            return (await site.get(f"/v1/webhooks/{hook['id']}")).json["status"] == "unreachable"

        await eventually(is_unreachable)
        if gateway_is_away:
            await site.stop()
        queue = asyncio.Queue()
        receiver = WebhookReceiver(hook["secret"], queue.put)
        async with receiver.serving("127.0.0.1", port, client=client, webhook_id=hook["id"]):
            if gateway_is_away:
                await site.start()
            assert [int((await queue.get()).data["alarmCode"]) for _ in range(20)] == list(range(20))

        await client.delete_webhook(hook["id"])
        with pytest.raises(BusinessError, match="NOT_FOUND"):
            async with receiver.serving("127.0.0.1", port, client=client, webhook_id=hook["id"]):
                pass


async def test_either_end_can_hold_both_secrets_during_a_rotation(start_site):
    site, port = await start_site(webhooks={"secret_key": "k" * 32}), free_port()
    async with Client(site.url, site.tokens["operator"]) as client:
        hook = await client.create_webhook(f"http://127.0.0.1:{port}/", ["robot.alarm"])
        new = await client.rotate_webhook(hook["id"])
        for number, secret in enumerate([hook["secret"], new, [SECRET, new]]):
            queue = asyncio.Queue()
            receiver = WebhookReceiver(secret, queue.put)
            async with receiver.serving("127.0.0.1", port, client=client, webhook_id=hook["id"]):
                await alarms(site, [number])
                assert (await queue.get()).data["alarmCode"] == str(number)
