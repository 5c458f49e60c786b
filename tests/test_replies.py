"""What each scripted answer of the platform makes of a command."""

import pytest

from gateway.simulator import replies
from tests.platform.script import Script
from tests.site import ENABLE, ISSUE

UNUSUAL_FAILURES = [
    '{"success":false,"code":200}',
    '{"code":401}',
    '{"success":true,"code":500}',
    '{"code":-1}',
]


@pytest.fixture
async def answered(start_site):
    site = await start_site(plugins={})

    async def call(operation, fields, body, **options):
        with Script(site.sim.url, passthrough_unmatched=True) as script:
            script.answer(operation, body)
            return await site.call(operation, fields, **options)

    return site, call


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ('{ "success":true,\n"code":200, "data":"TE-1", "extra": 35.60 }', "succeeded"),
        ('{"success":"true","code":"200","data":7}', "succeeded"),
        ('{"success":1,"code":200,"data":null}', "succeeded"),
        ('{"success":false,"code":50000,"msg":"机器人离线"}', "rejected"),
        ('{"success":" TRUE","code":200.0,"data":"TE-1"}', "succeeded"),
        ('{"success":2,"code":" +200 ","data":"TE-1"}', "succeeded"),
        ('{"success":false}', "rejected"),
        *((body, "rejected") for body in UNUSUAL_FAILURES),
    ],
)
async def test_an_explicit_envelope_is_relayed_byte_for_byte(answered, body, outcome):
    reply = await answered[1](*ISSUE, body)
    assert (reply.status, reply.body, reply.outcome) == (200, body.encode(), outcome)


@pytest.mark.parametrize(
    "body",
    ["", "null", "[]", "{}", '{"code":200}', '{"success":true}', '{"success":true,"code":0}',
     '{"success":true,"code":202}', '{"status":500}', '{"success":true,"code":200'],
)  # fmt: skip
async def test_anything_less_is_unknown(answered, body):
    site, call = answered
    reply = await call(*ISSUE, body)
    assert (reply.code, (await site.entry(reply.id))["code"]) == ("RESULT_UNKNOWN", "UNREADABLE_REPLY")


@pytest.mark.parametrize("body", UNUSUAL_FAILURES)
async def test_an_unusual_failure_that_followed_the_work_is_overridden_by_its_look(
    start_site, monkeypatch, body
):
    monkeypatch.setattr(replies, "TIMED_OUT", replies.Reply(body.encode()))
    site = await start_site()
    site.fault("fail_after", "issue")
    reply = await site.call(*ISSUE, key="k")
    assert (reply.outcome, [reply.data]) == ("applied", [run.code for run in site.sim.patrols("TM-001")])


async def test_an_expired_token_behind_an_error_page_is_named(start_site):
    site = await start_site(sim={"bad_credential": "html_500"}, platform={"access_token": "expired-token"})
    assert "expired token" in (await site.call("dogPage")).json["detail"]
    assert "expired token" in (await site.get("/health")).json["platform"]["detail"]
    await site.call(*ISSUE, key="first")
    refused = await site.call(*ENABLE, key="next")
    assert (refused.code, "credentials" in refused.json["detail"]) == ("NOT_SENT", True)


async def test_a_secret_in_a_refusal_is_not_kept(answered):
    site, call = answered
    message = f"bad {site.sim.options.access_token} password=hunter2 at rtsp://admin:p@ss@cam/1"
    await call(*ISSUE, f'{{"success":false,"code":1,"msg":"{message}"}}', key="k")
    replay = await site.call(*ISSUE, key="k")
    assert replay.json["msg"] == "bad <redacted> password=<redacted> at rtsp://cam/1"


async def test_a_code_belongs_to_one_entry(answered):
    site, call = answered
    body = '{"success":true,"code":200,"data":"TE-1"}'
    first, second = await call(*ISSUE, body, key="a"), await call(*ISSUE, body, key="b")
    assert (await site.alerts(first.id), await site.alerts(second.id)) == ([], ["reply_differs"])
