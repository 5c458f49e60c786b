"""The receiver of a sealed webhook. Another JOSE library makes what it must refuse."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

from gateway.client import Client, TransportError, WebhookReceiver
from tests.client.test_receiver import EVENT, SECRET
from tests.client.test_receiver import signed as signed_with_secret
from tests.events.sealed import key_id, new_key, public, sealed, signed, signing_key_of
from tests.events.support import alarms, free_port, web_server
from tests.events.test_webhooks import once
from tests.operations.support import metric

PAGE = Path(__file__).parents[2] / "docs/sealed-webhooks.md"
SIGNER, KEY, OTHER = new_key("Ed25519"), new_key(kid="ours"), new_key()


def jwe(text=EVENT, key=KEY, aad="wh_1.e.{}", **header):
    return sealed(text, key, aad and aad.format(key_id(key)), **header)


def delivery(message, signer=SIGNER, event_id="e", age=0):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    return body, signed(signer, body, event_id, age)


def damaged(part):
    message = jwe()
    return message | {part: "AB"[message[part][0] == "A"] + message[part][1:]}


class Publisher:
    """Stands for the client."""

    def __init__(self):
        self.published, self.error = [], None

    async def replace_webhook_key(self, *call):
        self.published.append(call)
        if self.error:
            raise self.error


def receiver_of(handler, key=KEY, **options):
    return WebhookReceiver(signing_key_of(SIGNER), handler, private_key=key, webhook_id="wh_1", **options)


REFUSED = {
    "another signer": (lambda: delivery(jwe(), new_key("Ed25519")), "signature"),
    "another signer and key": (lambda: delivery(jwe(key=OTHER), new_key("Ed25519")), "signature"),
    "a changed body": (lambda: (delivery(jwe())[0], delivery(jwe())[1]), "signature"),
    "a plain webhook's": (lambda: (EVENT.encode(), signed_with_secret()), "signature"),
    "no base64": (lambda: (b"", delivery(b"")[1] | {"Webhook-Signature": "v1a,签 v1a,A v1a"}), "signature"),
    "a replay": (lambda: delivery(jwe(key=OTHER), age=400), "skew"),
    "another key": (lambda: delivery(jwe(key=OTHER)), "no_wrap"),
    "another key by our name": (lambda: delivery(jwe(key=new_key(kid="ours"))), "unwrap"),
    "another curve by our name": (lambda: delivery(jwe(key=new_key("P-256", kid="ours"))), "unwrap"),
    "a damaged wrap": (lambda: delivery(damaged("encrypted_key")), "unwrap"),
    **{
        f"a damaged {part}": (lambda p=part: delivery(damaged(p)), "aead")
        for part in ("ciphertext", "tag", "iv")
    },
    "no context": (lambda: delivery(jwe(aad=None)), "aead"),
    "another webhook": (lambda: delivery(jwe(aad="wh_2.e.{}")), "aead"),
    "another webhook and key": (lambda: delivery(jwe(key=OTHER, aad="wh_2.e.{}")), "aead"),
    "another event": (lambda: delivery(jwe(aad="wh_1.f.{}")), "aead"),
    "another key's context": (lambda: delivery(jwe(aad="wh_1.e.theirs")), "aead"),
    "a swapped context": (lambda: delivery(jwe(aad="wh_2.e.{}") | {"aad": jwe()["aad"]}), "aead"),
    "another alg": (lambda: delivery(jwe(alg="ECDH-ES+A128KW")), "parse"),
    "another enc": (lambda: delivery(jwe(enc="A128GCM")), "parse"),
    "compressed": (lambda: delivery(jwe(zip="DEF")), "parse"),
    "in the clear": (lambda: delivery(EVENT.encode()), "parse"),
    "no JSON": (lambda: delivery(b"\xff"), "parse"),
    "no object": (lambda: delivery([]), "parse"),
    "no epk": (lambda: delivery(jwe() | {"header": {"kid": "ours"}}), "parse"),
    "no event": (lambda: delivery(jwe("{}")), "parse"),
    "another event inside": (lambda: delivery(jwe(EVENT.replace('"e"', '"f"'))), "parse"),
}


@pytest.mark.parametrize(("make", "reason"), REFUSED.values(), ids=REFUSED)
async def test_a_refusal_has_one_reason_and_the_events_id_and_never_reaches_the_handler(make, reason, caplog):
    handled, refusals, client = [], [], Publisher()
    receiver = receiver_of(handled.append, on_refusal=refusals.append, client=client)
    status, headers = await receiver.answer(*make())
    assert (status, headers) == (401 if reason in ("signature", "skew") else 400, {"Webhook-Refusal": reason})
    assert [(each.reason, each.event_id) for each in refusals] == [(reason, "e")]
    assert (handled, receiver.refusals) == ([], {reason: 1})
    assert client.published == ([("wh_1", public(KEY))] if reason == "no_wrap" else [])
    assert f"event e: {reason}" in caplog.text


async def test_a_strangers_id_is_not_repeated_and_a_failing_report_changes_no_answer(caplog):
    receiver = receiver_of(print, on_refusal=lambda refusal: refusal.event_id.upper())
    assert await receiver.receive(b"", {"webhook-id": "e\nplanted"}) == 401
    assert "planted" not in caplog.text and "on_refusal failed" in caplog.text


async def test_it_opens_with_the_new_key_and_the_old_and_by_a_thumbprint():
    unnamed = type(KEY)(**{name: value for name, value in KEY.items() if name != "kid"})
    for key in (OTHER, KEY, unnamed):
        handled = []
        receiver = receiver_of(handled.append, [OTHER.export_private(), KEY])
        assert (await receiver.receive(*delivery(jwe(key=key))), len(handled)) == (204, 1)


@pytest.mark.virtual_time
async def test_it_publishes_its_first_key_three_times_a_minute_at_most_even_if_that_fails():
    client, stale = Publisher(), delivery(jwe(key=new_key()))
    receiver = receiver_of(print, [KEY, OTHER], client=client)
    client.error = TransportError("away")
    assert {*await asyncio.gather(*(receiver.receive(*stale) for _ in range(10)))} == {400}
    assert client.published == [("wh_1", public(KEY))] * 3
    await asyncio.sleep(61)
    await receiver.receive(*stale)
    assert len(client.published) == 4


@pytest.mark.parametrize(
    ("secret", "options", "cause"),
    [
        (signing_key_of(SIGNER), {}, "give its private_key"),
        (signing_key_of(SIGNER), {"private_key": KEY}, "give the webhook_id"),
        (SECRET, {"private_key": KEY, "webhook_id": "wh_1"}, "starts with whpk_"),
        (signing_key_of(SIGNER)[:-8], {"private_key": KEY, "webhook_id": "wh_1"}, "whole signingKey"),
        (signing_key_of(SIGNER), {"private_key": public(KEY), "webhook_id": "wh_1"}, "is a public key"),
        (signing_key_of(SIGNER), {"private_key": [], "webhook_id": "wh_1"}, "must be one key"),
        (signing_key_of(SIGNER), {"private_key": [KEY, new_key(kid="ours")], "webhook_id": "wh_1"}, "own"),
    ],
    ids=lambda _: "",
)
def test_keys_that_could_open_nothing_are_refused_at_once(secret, options, cause):
    with pytest.raises(ValueError, match=cause):
        WebhookReceiver(secret, print, **options)


@pytest.fixture
async def site(start_site):
    """A try that is not made at once is not made within any test's patience."""
    return await start_site(webhooks={"retry_delays": [86400] * 6, "secret_key": "k" * 32})


@pytest.fixture
async def client(site):
    async with Client(site.url, site.tokens["operator"]) as client:
        yield client


async def test_the_manuals_recipe_gets_small_and_large_events_and_mends_a_wrong_key(site, client, tmp_path):
    recipe, port, queue = {}, free_port(), asyncio.Queue()
    exec(re.search(r"(?s)```python\n(.*?)```", PAGE.read_text())[1], recipe)
    recipe["SAVED"] = tmp_path / "receiver.json"
    await recipe["subscribe"](client, f"http://127.0.0.1:{port}/")
    hook = json.loads(recipe["SAVED"].read_text())
    with pytest.raises(ValueError, match="public_key is a private key"):
        await client.replace_webhook_key(hook["id"], hook["key"])
    async with recipe["listen"](client, port, queue.put):
        await client.replace_webhook_key(hook["id"], public(OTHER))
        await alarms(site, [1])
        await alarms(site, [2], "警" * 22_000)
        [refusal] = (await once(site, hook, pendingCount=0))["refusals"]
    first, second = queue.get_nowait(), queue.get_nowait()
    assert (first.data["alarmCode"], second.data["alarmContent"]) == ("1", "警" * 22_000)
    assert (refusal["reason"], refusal["count"], refusal["eventId"]) == ("no_wrap", 1, first.id)
    assert (await client.rotate_webhook(hook["id"])).startswith("whpk_")


async def test_two_receivers_with_different_keys_make_no_storm_and_are_seen(site, client):
    async def balance(request):
        receivers.reverse()
        status, headers = await receivers[0].answer(await request.read(), request.headers)
        return web.Response(status=status, headers=headers)

    async with web_server(balance) as url:
        hook = await client.create_webhook(url, "robot.alarm", public_key=public(KEY))
        receivers = [
            WebhookReceiver(hook["signingKey"], print, private_key=key, webhook_id=hook["id"], client=client)
            for key in (KEY, OTHER)
        ]
        await alarms(site, [1])
        await once(site, hook, keyReplacements=4, pendingCount=1)
        await asyncio.sleep(60)
    assert await metric(site, "webhook_refusals_total", reason="no_wrap") == 4
