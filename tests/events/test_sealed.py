"""Sealed webhooks at the gateway's end. Another JOSE library opens what it sends."""

import pytest
from aiohttp import web
from cryptography.exceptions import InvalidSignature
from sqlalchemy import select

from gateway.store.backup import back_up
from gateway.store.database import Database
from gateway.store.restore import restore
from gateway.store.tables import webhooks
from policies.sealing import REASONS
from tests.events.sealed import key_id, new_key, opened, public, verify
from tests.events.support import alarms, numbers_of, page, web_server
from tests.events.test_webhooks import once, recover, site, start, subscribe
from tests.operations.support import metric
from tests.site import eventually

__all__ = ["site", "start"]


async def seal(site, url, key):
    reply = await site.post("/v1/webhooks", {"url": url, "types": ["robot.alarm"], "publicKey": public(key)})
    assert (reply.status, reply.json["secret"]) == (201, None), reply.body
    return reply.json


async def put_key(site, hook, key):
    return await site.request("PUT", f"/v1/webhooks/{hook['id']}/key", json={"publicKey": key})


async def stored(site):
    async with site.gateway.database.reading() as connection:
        return [*await connection.execute(select(webhooks))]


async def test_jwcrypto_opens_an_event_on_each_curve(site, receiver):
    keys = {curve: new_key(curve) for curve in ("X25519", "P-256", "P-384")}
    keys["P-521"] = new_key("P-521", kid="东站 2026.1")
    hooks = {curve: await seal(site, f"{receiver.url}/{curve}", key) for curve, key in keys.items()}
    await alarms(site, [1], "偏离路网")
    [event] = (await page(site, type="robot.alarm"))["items"]
    await eventually(lambda: len(receiver.deliveries) == 4)
    for delivery in receiver.deliveries:
        curve = delivery.path[1:]
        assert opened(hooks[curve], keys[curve], delivery) == event
        assert delivery.headers["Content-Type"] == "application/jose+json"
    assert len({hook["signingKey"] for hook in hooks.values()}) == 4


async def test_nothing_goes_in_the_clear_whatever_is_done_to_it(site, receiver, tmp_path):
    key, receiver.status = new_key(), 500
    hook = await seal(site, receiver.url, key)
    path = f"/v1/webhooks/{hook['id']}"
    await alarms(site, [1, 2], "planted")
    await once(site, hook, status="unreachable")
    await site.post(f"{path}/test")
    for wrong in (None, "", {}):
        assert (await put_key(site, hook, wrong)).status == 400
    mended = await site.post(f"{path}/mend", {"url": f"{receiver.url}/moved", "publicKey": None})
    assert (mended.json["publicKey"], mended.json["signingKey"]) == (hook["publicKey"], None)
    await once(site, hook, status="unreachable")
    await site.restart()
    receiver.status = 204
    await recover(site, hook)
    await once(site, hook, pendingCount=0)
    types = [opened(hook, key, one)["type"] for one in receiver.deliveries]
    assert types == [*["robot.alarm"] * 7, "webhook.test", *["robot.alarm"] * 9]

    (tmp_path / "hooks.key").unlink()
    await site.restart()
    await alarms(site, [3], "planted")
    await once(site, hook, status="key_changed")
    mended = (await site.post(f"{path}/mend", {"url": receiver.url})).json
    await once(site, hook, pendingCount=0)
    assert (mended["secret"], numbers_of([opened(mended, key, receiver.deliveries[-1])])) == (None, [3])
    assert "planted" not in repr(receiver.deliveries) and "robot.alarm" not in repr(receiver.deliveries)


async def test_a_private_key_is_refused_and_neither_kept_nor_repeated(site, receiver, logs):
    hook, key = await seal(site, receiver.url, new_key()), new_key()
    before = await stored(site)
    for private in (key.export_private(), key.export_private(as_dict=True)):
        made = await site.post("/v1/webhooks", {"url": receiver.url, "publicKey": private})
        for reply in (made, await put_key(site, hook, private)):
            assert (reply.status, "publicKey is a private key" in reply.json["detail"]) == (400, True)
            assert key["d"].encode() not in reply.body
    assert await stored(site) == before and key["d"] not in str(logs.getvalue())


async def test_only_a_program_can_be_sealed_and_only_from_the_start(site, receiver):
    key = public(new_key())
    chat = await site.post("/v1/webhooks", {"url": receiver.url, "format": "slack", "publicKey": key})
    assert "slack cannot open a sealed event" in chat.json["detail"]
    assert (await site.post("/v1/webhooks", {"url": receiver.url, "publicKey": ""})).status == 400
    assert "made with one" in (await put_key(site, await subscribe(site, receiver.url), key)).json["detail"]
    assert (await put_key(site, {"id": "wh_0"}, key)).status == 404


async def test_a_new_key_gets_all_that_waited_at_once_but_revives_no_disabled_webhook(site, receiver):
    old, new, receiver.status = new_key(), new_key("P-256"), 500
    hook = await seal(site, receiver.url, old)
    await alarms(site, range(3))
    await once(site, hook, status="unreachable")
    assert (await put_key(site, hook, old.export_public())).json["status"] == "unreachable"
    receiver.status = 204
    replaced = (await put_key(site, hook, public(new))).json
    assert (replaced["publicKey"]["kid"], replaced["pendingCount"]) == (key_id(new), 3)
    await once(site, hook, pendingCount=0, keyReplacements=1)
    assert numbers_of(opened(hook, new, one) for one in receiver.deliveries[7:]) == [0, 1, 2]

    receiver.status = 410
    await alarms(site, [3])
    await once(site, hook, status="disabled")
    assert (await put_key(site, hook, public(old))).json["status"] == "disabled"


@pytest.mark.parametrize(("status", "for_the_new_key"), [(204, [1]), (400, [0, 1])])
async def test_a_key_replaced_during_a_delivery_loses_nothing_and_waits_for_nothing(
    start, receiver, status, for_the_new_key
):
    site, old, new = await start(retry_delays=[86400] * 6), new_key(), new_key()

    async def replace_first(request):
        answer = await receiver.handle(request)
        if len(receiver.deliveries) > 1:
            return answer
        await put_key(site, hook, public(new))
        return web.Response(status=status)

    async with web_server(replace_first) as url:
        hook = await seal(site, url, old)
        await alarms(site, range(2))
        await once(site, hook, pendingCount=0)
    first, *rest = receiver.deliveries
    assert numbers_of([opened(hook, old, first)]) == [0]
    assert numbers_of(opened(hook, new, one) for one in rest) == for_the_new_key


async def test_a_key_that_keeps_changing_earns_no_more_tries_at_once_for_a_day(start, receiver):
    site = await start(retry_delays=[3600] * 6)
    hook = await seal(site, receiver.url, new_key())
    answers = [(await put_key(site, hook, public(new_key()))).json for _ in range(4)]
    assert [bool(answer["nextTryAt"]) for answer in answers] == [False, False, False, True]
    [courier] = (courier for courier, _ in site.gateway.webhooks._couriers.values())
    later = courier.hook.rekeyed(hook["publicKey"], courier.hook.replaced_at + 86401, 3600)
    assert (later.replacements, later.next_try_at) == (1, None)


async def test_the_signing_key_is_rotated_and_outlives_a_takeover_without_being_stored(
    start_site, receiver, logs
):
    settings, key = {"secret_key": "k" * 32}, new_key()
    site = await start_site(webhooks=settings)
    hook = await seal(site, receiver.url, key)
    rotated = (await site.post(f"/v1/webhooks/{hook['id']}/rotate")).json
    assert rotated["secret"] is None and rotated["signingKey"] != hook["signingKey"]
    standby = await start_site(webhooks=settings, beside=site)
    await site.stop()

    async def sample():
        return (await standby.post(f"/v1/webhooks/{hook['id']}/test")).status == 200

    await eventually(sample)
    assert opened(hook, key, receiver.deliveries[-1]) == opened(rotated, key, receiver.deliveries[-1])
    last = (await standby.post(f"/v1/webhooks/{hook['id']}/rotate", {"overlap": 0})).json
    await sample()
    verify(last["signingKey"], receiver.deliveries[-1])
    with pytest.raises(InvalidSignature):
        verify(rotated["signingKey"], receiver.deliveries[-1])
    assert "whpk_" not in repr([await stored(standby), logs.getvalue()])


async def test_a_restored_backup_seals_and_signs_as_it_did(site, receiver, database_url, tmp_path):
    key = new_key()
    hook = await seal(site, receiver.url, key)
    await back_up(site.gateway.database, tmp_path / "backup.db")
    await put_key(site, hook, public(new_key()))
    await site.stop()
    database = Database(database_url)
    await restore(database, tmp_path / "backup.db")
    await database.close()
    await site.start()
    await alarms(site, [1])
    [delivery] = await eventually(lambda: receiver.deliveries)
    assert numbers_of([opened(hook, key, delivery)]) == [1]


async def test_only_the_known_reasons_are_counted_and_they_outlive_a_restart(site, receiver, logs):
    hook, receiver.status = await seal(site, receiver.url, new_key()), 400
    for said in (*REASONS, "<b>planted</b>", "no_wrap planted"):
        receiver.headers = {"Webhook-Refusal": said}
        error = (await site.post(f"/v1/webhooks/{hook['id']}/test")).json["error"]
        assert error.startswith(f"HTTP 400 {said}: ") if said in REASONS else error == "HTTP 400"
    receiver.headers = {"Webhook-Refusal": "aead"}
    await alarms(site, [1])
    await once(site, hook, status="unreachable")
    counts = dict.fromkeys(REASONS, 1) | {"aead": 8}
    assert {each: await metric(site, "webhook_refusals_total", reason=each) for each in REASONS} == counts
    assert "planted" not in repr([(await site.get("/metrics")).body, await stored(site), logs.getvalue()])

    await site.restart()
    refusals = (await once(site, hook))["refusals"]
    assert {each["reason"]: each["count"] for each in refusals} == counts
    assert refusals[0]["eventId"] == receiver.deliveries[-1].headers["webhook-id"]
