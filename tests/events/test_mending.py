"""Testing a program's webhook, and changing it without losing its place."""

from standardwebhooks import Webhook

from policies.events import Event
from tests.events.support import alarms, closed_port, numbers_of
from tests.events.test_webhooks import once, signers, site, start, subscribe
from tests.site import eventually

__all__ = ["site", "start"]


async def test_with_its_key_lost_it_is_mended_with_a_new_secret_and_loses_no_event(site, receiver, tmp_path):
    hook = await subscribe(site, f"{receiver.url}/in?token=1")
    (tmp_path / "hooks.key").unlink()
    await site.restart()
    await alarms(site, [1, 2])
    await once(site, hook, status="key_changed", pendingCount=2)
    path = f"/v1/webhooks/{hook['id']}/mend"
    assert "mend the webhook with its URL" in (await site.post(path)).json["detail"]

    secret = (await site.post(path, {"url": f"{receiver.url}/in?token=2"})).json["secret"]
    await once(site, hook, status="ready", pendingCount=0)
    assert numbers_of(Webhook(secret).verify(one.body, one.headers) for one in receiver.deliveries) == [1, 2]
    assert {one.path for one in receiver.deliveries} == {"/in?token=2"}
    await site.restart()
    assert await signers(site, receiver, hook["secret"], secret) == [False, True]


async def test_moved_to_another_url_it_keeps_its_secret_and_its_place(site, receiver):
    with closed_port() as port:
        hook = await subscribe(site, f"http://127.0.0.1:{port}")
        await alarms(site, [1])
        await once(site, hook, status="unreachable")
    mended = (await site.post(f"/v1/webhooks/{hook['id']}/mend", {"url": receiver.url})).json
    assert (mended["secret"], mended["pendingCount"], mended["types"]) == (None, 1, ["robot.alarm"])
    await eventually(lambda: receiver.taken == [1])
    assert await signers(site, receiver, hook["secret"]) == [True]


async def test_a_sample_is_signed_like_an_event_and_spends_no_attempt(site, receiver):
    hook, receiver.status = await subscribe(site, receiver.url), 410
    path = f"/v1/webhooks/{hook['id']}/test"
    assert (await site.post(path)).json == {"delivered": False, "status": 410, "error": "HTTP 410"}
    await once(site, hook, status="ready", failures=0, lastError="HTTP 410", deliveredAt=None)
    receiver.status = 204
    assert (await site.post(path)).json == {"delivered": True, "status": 204, "error": None}
    await once(site, hook, lastError=None)
    sample = receiver.deliveries[-1]
    event = Event.model_validate(Webhook(hook["secret"]).verify(sample.body, sample.headers)).root
    assert (event.type, event.data.webhook_id) == ("webhook.test", hook["id"])
