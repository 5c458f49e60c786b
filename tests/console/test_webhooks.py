"""Making, testing, mending and deleting webhooks, and what the page says of each."""

import re

import pytest
from playwright.async_api import expect
from standardwebhooks import Webhook

from gateway.console.language import chinese
from tests.events.chats import PATHS, SECRET
from tests.events.conftest import chats, receiver
from tests.events.sealed import new_key, opened
from tests.events.support import alarms, closed_port
from tests.site import eventually

__all__ = ["chats", "receiver"]


@pytest.fixture
async def site(start_site, tmp_path):
    return await start_site(webhooks={"key_file": tmp_path / "hooks.key", "retry_delays": [10] * 6})


async def badge(console):
    return re.search(r'class="badge (\w+)">([^<]+)', (await console.get("/webhooks")).source).groups()


async def shows(console, tone, name):
    async def probe():
        return await badge(console) == (tone, name)

    return await eventually(probe)


async def only_path(site):
    [hook] = (await site.get("/v1/webhooks")).json["items"]
    return f"/webhooks/{hook['id']}"


async def test_only_one_that_is_known_to_work_is_green(site, console, receiver):
    await console.post(
        "/webhooks/new", format="standard", url=f"{receiver.url}?k=s3cret", types="robot.alarm"
    )
    path = await only_path(site)
    assert await badge(console) == ("untried", "Not tried yet")
    receiver.status = 500
    assert "not delivered. The receiver refused it. (HTTP 500)" in (await console.post(f"{path}/test")).text
    assert await badge(console) == ("unreachable", "Failing")
    receiver.status = 204
    await console.post(f"{path}/test")
    assert await badge(console) == ("ready", "Ready")

    receiver.status = 404
    await alarms(site, [1])
    await shows(console, "unreachable", "Failing")
    assert "not being delivered: 1" in (await console.get()).text
    await shows(console, "unreachable", "Unreachable")
    receiver.status = None
    page = await console.post(f"{path}/recover")
    assert "Events to deliver: 1" in page.text and "s3cret" not in page.source
    assert await badge(console) == ("sending", "Delivering")
    assert "has been deleted" in (await console.post("/webhooks/wh_0/recover")).text


async def test_a_changed_key_is_put_back_or_done_without(site, console, receiver, tmp_path):
    await console.post("/webhooks/new", format="standard", url=receiver.url, types="robot.alarm")
    path, file = await only_path(site), tmp_path / "hooks.key"

    async def lose_key():
        key = file.read_text()
        file.unlink()
        await site.restart()
        await console.log_in(site.tokens["operator"])
        await alarms(site, [len(receiver.taken)])
        await shows(console, "unreachable", "Key changed")
        return key

    key = await lose_key()
    assert f"{path}/recover" in (await console.get("/webhooks")).source
    assert "Put it back, or mend" in (await console.post(f"{path}/recover")).text
    file.write_text(key)
    await console.post(f"{path}/recover")
    await shows(console, "ready", "Ready")

    await lose_key()
    page = await console.post(f"{path}/mend", url=receiver.url, types="robot.alarm")
    await shows(console, "ready", "Ready")
    last = receiver.deliveries[-1]
    assert Webhook(re.search(r"whsec_\S+", page.text)[0]).verify(last.body, last.headers)
    assert receiver.taken == [0, 1]


async def test_a_chat_whose_key_is_lost_needs_its_signing_secret_again(site, console, chats, tmp_path):
    path = (await chats.subscribe(site, "feishu")).removeprefix("/v1")
    (tmp_path / "hooks.key").write_text("f" * 64)
    url = chats.url + PATHS["feishu"]
    assert "signing secret, on one line" in (await console.post(f"{path}/mend", url=url)).text
    assert "test was delivered" in (await console.post(f"{path}/mend", url=url, signingSecret=SECRET)).text


async def test_faults_and_failures_are_put_in_the_readers_language(site, console):
    await console.get(lang="zh")
    page = await console.post(
        "/webhooks/new", format="feishu", url="example", signingSecret=SECRET, types="x"
    )
    assert (page.status, page.source.count("notice bad")) == (400, 2)
    assert "完整地址" in page.text and 'value="example"' in page.source and "planted" not in page.source
    with closed_port() as port:
        page = await console.post("/webhooks/new", format="slack", url=f"http://127.0.0.1:{port}/planted")
    assert "测试消息未送达。无法连接接收方。" in page.text and "planted" not in page.source


@pytest.mark.real_time
async def test_in_a_browser_a_chat_is_made_mended_and_deleted(site, open_tab, chats):
    say = chinese().get
    tab = await open_tab(site, locale="zh-CN", viewport={"width": 820, "height": 1100})
    await tab.goto("/console/webhooks")
    await tab.get_by_role("link", name=say("Add a webhook")).click()
    await expect(tab.locator("[name=signingSecret]")).to_be_hidden()
    await tab.locator("[name=format]").select_option("dingtalk")
    await tab.locator("[name=url]").fill(chats.url + PATHS["dingtalk"])
    await tab.get_by_role("button", name=say("Save and test")).click()
    await expect(tab.locator(".hooks .badge")).to_have_text(say("Failing"))
    await expect(tab.locator(".hooks")).to_contain_text("请检查签名密钥")

    await tab.get_by_role("link", name=say("Mend…")).click()
    await tab.locator("[name=signingSecret]").fill(SECRET)
    await tab.get_by_role("button", name=say("Save and test")).click()
    await expect(tab.locator(".hooks .badge")).to_have_text(say("Ready"))
    assert "这是一条测试消息" in await chats.next("dingtalk")

    await tab.get_by_role("link", name=say("Delete…")).click()
    await tab.get_by_role("button", name=say("Delete it")).click()
    await expect(tab.locator(".empty")).to_contain_text(say("There are no webhooks"))


async def test_a_form_that_had_a_key_makes_no_plain_webhook_and_repeats_no_private_key(
    site, console, receiver
):
    key, form = new_key(), {"format": "standard", "url": receiver.url}
    page = await console.post("/webhooks/new", **form, publicKey=key.export_private())
    assert "That is a private key" in page.text and key["d"] not in page.source
    assert 'name="sealed" checked' in page.source
    assert (await console.post("/webhooks/new", **form, sealed="on")).status == 400
    page = await console.post("/webhooks/new", **form, types="x", publicKey=key.export_public())
    assert key["x"] in page.source
    page = await console.post(
        "/webhooks/new", format="slack", url=receiver.url, publicKey=key.export_public()
    )
    assert "A chat cannot have one" in page.text and key["x"] not in page.source
    assert (await site.get("/v1/webhooks")).json["items"] == []


async def test_a_sealed_one_shows_its_key_its_refusals_and_a_key_that_keeps_changing(site, console, receiver):
    key, form = new_key(), {"format": "standard", "url": receiver.url, "types": "robot.alarm"}
    page = await console.post("/webhooks/new", **form, publicKey=key.export_public())
    path = await only_path(site)
    hook = dict(zip(("signingKey", "id"), re.findall(r"wh(?:pk)?_\S+", page.text), strict=True))
    await console.post(f"{path}/mend", types="robot.alarm")
    receiver.status, receiver.headers = 400, {"Webhook-Refusal": "no_wrap"}
    page = await console.post(f"{path}/test")
    event = opened(hook, key, receiver.deliveries[0])
    for shown in (
        "not sealed for the receiver's key. (HTTP 400)",
        "Refusals: 1",
        event["id"],
        key.thumbprint(),
    ):
        assert shown in page.text

    for number in range(3):
        assert "in a row" not in page.text
        page = await console.post(f"{path}/mend", publicKey=new_key(kid=f"<{number}>").export_public())
    assert "replaced 3 times in a row" in page.text and "&lt;2&gt;" in page.source
    await console.post(f"{path}/test")
    page = await console.get("/webhooks", lang="zh")
    assert all(shown in page.text for shown in ("不是接收方的公钥", "拒收 2 次", "已连续更换 3 次"))
