"""A platform that quotes the gateway's credential does not show it to callers, nor put it in the ledger."""

import asyncio
import json
from urllib.parse import quote

import pytest
from aiohttp import web
from sqlalchemy import select, update

from gateway.check.survey import survey
from gateway.store import tables
from tests.confirmers.test_template import CREATE
from tests.events.support import ALARM, message
from tests.operations.support import server
from tests.site import ENABLE, ISSUE

MARK = "hush7Q"
TOKEN = f"{MARK}/a+b=="
QUOTED = f"{TOKEN} {quote(TOKEN, safe='')} {json.dumps(TOKEN).replace('/', chr(92) + '/')}"
READS = [("taskPage", {}), ("streamPage", {}), ("result/resource", {"filePath": "map/a.bin", "type": 1})]


async def stored(site):
    """Every row. Unlike `reading`, a transaction masks nothing."""
    async with site.gateway.database.transaction() as connection:
        return str([(await connection.execute(select(each))).all() for each in tables.metadata.sorted_tables])


@pytest.mark.parametrize("success", [True, False])
@pytest.mark.parametrize("signed", [False, True], ids=["token", "signature"])
async def test_no_reply_replay_or_row_has_it(start_site, signed, success):
    secrets = [MARK]

    async def answer(call):
        sent = await call.json()
        secrets.extend(sent[name] for name in ("sign", "nonce") if name in sent)
        text = f"{QUOTED} {' '.join(map(str, sent.values()))}"
        return web.json_response(
            {"success": success, "code": 200 if success else 5, "msg": text, "data": text}
        )

    keys = {"access_token": None, "app_key": f"{MARK}-app", "secret_key": TOKEN}
    async with server(answer) as url:
        site = await start_site(platform={"url": url, **(keys if signed else {"access_token": TOKEN})})
        replies = [await site.call(*read, caller="reader") for read in READS]
        replies += [await site.call(*ISSUE, key="k") for _ in range(2)]
    assert all("<redacted>" in reply.json["msg"] for reply in replies if reply.status == 200)
    assert [reply.json["success"] for reply in replies[:3]] == [success] * 3
    shown = str([reply.body for reply in replies]) + await stored(site)
    assert [secret for secret in secrets if secret in shown] == []


async def test_baselines_evidence_messages_and_the_check_do_not_have_it(start_site):
    async def answer(call):
        items = [{"status": name, "value": TOKEN} for name in ("batteryData.chargeState.title", TOKEN)]
        data = {
            "time": "2026-03-02 08:00:00",
            "getDogStateData": {"props": [{"list": items}]},
            "dogPage": {"total": 1, "records": [{"dogCode": "DOG-001"}]},
            "taskModelByCode": {"taskCode": "TM-001", "isEnable": TOKEN},
        }.get(operation := call.path.rpartition("/")[2], {"total": 0, "records": []})
        status = 502 if operation == ENABLE[0] else 200
        return web.json_response({"success": True, "code": 200, "data": data}, status=status)

    async with server(answer) as url:
        site = await start_site(platform={"url": url, "access_token": TOKEN})
        await site.call(*ENABLE)
        report = (await survey(site.settings, {})).model_dump_json()
    assert "<redacted>" in await stored(site)
    await site.gateway.intake.receive([message(ALARM, {"alarmContent": QUOTED})])
    assert "<redacted>" in report
    assert MARK not in report + await stored(site)


async def test_a_name_that_was_masked_is_no_evidence_that_a_command_had_no_effect(start_site):
    site = await start_site(sim={"access_token": "plant-north"})
    lost = await site.lose("drop_after", CREATE[0], CREATE[1] | {"taskName": "plant-north by night"})
    assert (await site.reaches(lost, "needs_review", "not_applied", within=1000))["state"] == "needs_review"


async def test_what_an_earlier_release_stored_is_masked_when_it_is_read(start_site):
    site = await start_site(sim={"access_token": TOKEN})
    first = await site.call(*ISSUE, key="k")
    await asyncio.sleep(2 * site.settings.commands.watch_for)  # Nothing writes to its entry after this.
    reply = {"success": True, "code": 200, "msg": QUOTED, "data": TOKEN}
    async with site.gateway.database.transaction() as connection:
        await connection.execute(update(tables.entries).values(reply=json.dumps(reply), result=TOKEN))
        evidence = json.dumps({"after": {"run": TOKEN}})
        await connection.execute(update(tables.steps).values(evidence=evidence, detail=QUOTED))
        await connection.execute(update(tables.events).values(data=json.dumps({"reply": reply})))
    await site.restart()
    paths = ("/v1/ledger", f"/v1/ledger/{first.id}", "/v1/ledger.csv", "/v1/events")
    for shown in [await site.call(*ISSUE, key="k"), *[await site.get(path) for path in paths]]:
        assert b"<redacted>" in shown.body
        assert MARK.encode() not in shown.body


@pytest.mark.parametrize("token", ["1", "200", "true", "admin", "password"])
async def test_a_credential_that_looks_like_data_changes_no_data(start_site, token):
    site = await start_site(sim={"access_token": token, "camera_password": f"{MARK}-camera"})
    run = (await site.call(*ISSUE, key="k")).data
    await site.restart()
    assert (await site.call(*ISSUE, key="k")).data == run
    for operation in ("taskPage", "dogPage", "streamPage"):
        reply = await site.call(operation)
        assert reply.data["records"]
        assert b"<redacted>" not in reply.body
        assert MARK.encode() not in reply.body
