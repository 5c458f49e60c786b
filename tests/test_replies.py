"""What each scripted answer of the platform makes of a command."""

import pytest

from tests.platform.script import Script
from tests.site import ISSUE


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
        ('{"success":false}', "rejected"),
    ],
)
async def test_an_explicit_envelope_is_relayed_byte_for_byte(answered, body, outcome):
    reply = await answered[1](*ISSUE, body)
    assert (reply.status, reply.body, reply.outcome) == (200, body.encode(), outcome)


@pytest.mark.parametrize(
    "body",
    ["", "null", "[]", "{}", '{"code":500}', '{"success":true}', '{"success":true,"code":500}',
     '{"success":false,"code":200}', '{"success":true,"code":200'],
)  # fmt: skip
async def test_anything_less_is_unknown(answered, body):
    site, call = answered
    reply = await call(*ISSUE, body)
    assert (reply.code, (await site.entry(reply.id))["code"]) == ("RESULT_UNKNOWN", "UNREADABLE_REPLY")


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
