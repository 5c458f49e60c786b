"""A bad body names its field and cause and sends nothing. A body as people really send it just works."""

import asyncio
import gzip
import io
import json
import sys
import threading

import pytest

from gateway.api import inputs
from gateway.api.openapi.examples import REQUESTS
from policies.catalogue import OPERATIONS
from policies.classification import COMMANDS, action_of
from tests.site import HALT, PATIENCE

MIB = 1024 * 1024
MOVE = '{"dogCode": "DOG-001", "type": 2, "command": 1, %s}'
GO_TO = '{"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "y": 0, "x": %s}'


def post(site, path, data, content_type="application/json", **headers):
    headers |= {"Content-Type": content_type} if content_type else {}
    data = data.encode() if isinstance(data, str) else data
    return site.request(
        "POST", f"/remoteApi/{path}", data=data, headers=headers, skip_auto_headers=["Content-Type"]
    )


BAD = {
    "shape": [
        ("issue", "", "taskCode", "is required"),
        ("issue", "null", "taskCode", "is required"),
        ("issue", '{"taskCode": null}', "taskCode", "is required"),
        ("issue", '["TM-001"]', "body", "must be a JSON object"),
        ("issue", "taskCode=TM-001", "body", "is not JSON"),
        ("issue", "{'taskCode': 'TM-001'}", "body", "line 1, column 2"),
        ("issue", "'{taskCode:TM-001}'", "body", "a Windows shell removes them"),
        ("issue", '{"taskCode": "TM-001"}\n{"taskCode": "TM-002"}', "body", "line 2"),
        ("issue", '{"taskCode": "TM-001", "taskCode": "TM-002"}', "taskCode", "is given twice"),
        ("issue", '{"task_code": "TM-001"}', "task_code", "the nearest known one is taskCode"),
        ("dogPage", '{"pageNum": 2}', "pageNum", "the nearest known one is pageNo"),
        ("issue", '{"taskCode": ' + "[" * 100_000 + "]" * 100_000 + "}", "body", "nested too deeply"),
        ("issue", '{"taskCode": ' + '{"a":' * 200 + "1" + "}" * 201, "taskCode", "must be text"),
        ("issue", json.dumps({f"f{n}": n for n in range(50_000)}), "body", "has 50000 fields"),
        ("issue", '{"taskCode": "巡检"}'.encode("gbk"), "body", "is not in UTF-8"),
    ],
    "text": [
        ("issue", '{"taskCode": " \\u3000"}', "taskCode", "must not be blank"),
        ("issue", '{"taskCode": true}', "taskCode", "must be text"),
        ("issue", '{"taskCode": "TM\\u0000001"}', "taskCode", "NUL"),
        ("issue", '{"taskCode": "TM\\ud83d"}', "taskCode", "surrogate"),
        ("issue", '{"taskCode": "TM-001", "\\ud83d": 1}', "?", "is not a known field"),
        ("issue", json.dumps({"taskCode": "x" * 256}), "taskCode", "at most 255"),
        ("dogPage", '{"dogName": "\\u0000"}', "dogName", "NUL"),
        ("alarmPage", '{"startTime": "02/03/2026"}', "startTime", "the day or the month first"),
        ("alarmPage", '{"startTime": "2026-03-02T08:00:00Z"}', "startTime", "without an offset"),
    ],
    "numbers": [
        ("issue", '{"taskCode": NaN}', "taskCode", "NaN"),
        ("setPosToDog", GO_TO % "NaN", "x", "NaN"),
        ("setPosToDog", GO_TO % '"nan"', "x", "NaN"),
        ("setPosToDog", GO_TO % "-Infinity", "x", "must be a number"),
        ("setPosToDog", GO_TO % "1e999", "x", "too large"),
        ("setPosToDog", GO_TO % '"1,500"', "x", "not a comma"),
        ("setPosToDog", GO_TO % '"1_5"', "x", "must be a number"),
        ("setPosToDog", GO_TO % ("9" * 5000), "body", "number that is too long"),
        ("controlDog", MOVE % '"value": 0.61', "value", "within ±0.6"),
        ("controlDog", MOVE % '"value": "-1"', "value", "within ±0.6"),
        ("controlDog", MOVE % '"value": "NaN"', "value", "NaN"),
        ("controlDog", MOVE % '"speed": 1.5', "speed", "whole number"),
        ("controlDog", MOVE % '"speed": 6', "speed", "less than or equal to 5"),
        ("switchTaskModelStatus", '{"taskCode": "TM-001", "isEnable": 2}', "isEnable", "0 or 1"),
        ("dogPage", '{"pageNo": 0}', "pageNo", "greater than or equal to 1"),
    ],
    "lists": [
        ("removeTaskModelByCodes", json.dumps({"taskCodes": [*range(10_001)]}), "taskCodes", "at most 10000"),
        ("removeTaskModelByCodes", '{"taskCodes": []}', "taskCodes", "at least one"),
        ("removeTaskModelByCodes", '{"taskCodes": {"0": "TM-001"}}', "taskCodes", "must be a list"),
        ("removeTaskModelByCodes", '{"taskCodes": [["TM-001"]]}', "taskCodes", "must be text"),
        (
            "onlySaveTaskModel",
            json.dumps({"taskName": "a", "pointCodes": "P," * 10_001}),
            "pointCodes",
            "at most 10000",
        ),
    ],
    "paths": [
        ("result/resource", json.dumps({"filePath": path, "type": 1}), "filePath", cause)
        for path, cause in {
            "map/../other.bin": "'..'",
            "map\\..\\other.bin": "'..'",
            "map/%2e%2e/other.bin": "'..'",
            "file:map/DOG-001.bin": "scheme",
            "map/a\nb": "control character",
        }.items()
    ],
}


@pytest.mark.parametrize("subject", BAD)
async def test_a_bad_body_is_refused_by_field_and_cause(site, refused, subject):
    for path, body, field, cause in BAD[subject]:
        await refused(post(site, path, body), field, cause)


async def test_a_body_over_1_mib_is_refused_however_it_is_framed(site, refused):
    body = b'{"taskCode": "TM-001"}'.ljust(MIB + 1)

    async def chunks():
        yield body

    await refused(post(site, "issue", io.BytesIO(body)), "body", str(MIB), 413)
    await refused(post(site, "issue", chunks()), "body", str(MIB), 413)
    packed = post(site, "issue", gzip.compress(body), **{"Content-Encoding": "gzip"})
    await refused(packed, "Content-Encoding", "uncompressed")
    assert (await post(site, "issue", io.BytesIO(body[:MIB]))).data


@pytest.mark.parametrize(
    ("path", "field"), [("batchCancelTask", "taskExecuteCodeList"), ("removeTaskModelByCodes", "taskCodes")]
)
async def test_the_longest_list_goes_out_whole_and_is_judged_code_by_code(site, path, field):
    codes = [f"T-{number:020}" for number in range(10_000)]
    entry_id = await site.lose("drop_after", path, {field: codes})
    assert site.sim.arrivals(path)[0].fields == {field: codes}
    await asyncio.sleep(PATIENCE)
    entry = await site.entry(entry_id)
    assert entry["request"] == {field: codes}
    assert list(entry["history"][-1]["evidence"]["after"]) == codes


async def test_a_body_that_stops_short_is_refused(site):
    reply = await post(site, "issue", '{"taskCode": "TM-001"}', **{"Content-Length": "99"})
    assert (reply.status, reply.json["detail"]) == (400, "body did not arrive whole, or not in time")
    assert not site.sim.arrivals("issue")


async def test_any_usual_encoding_and_content_type_is_read_alike(site):
    text = '{\r\n  "dogName": "北区",\r\n  "deviceMode": null\r\n}\r\n'
    forms = [
        (text.encode("utf-8-sig"), "application/json"),
        (text.encode("utf-8-sig"), "application/json; charset=UTF-8"),
        (text.encode("utf-16"), "application/json"),
        (text.encode("gbk"), "application/json;charset=GBK"),
        (text.encode("gb18030"), 'text/plain; charset="gb18030"'),
        (text.encode(), "application/x-www-form-urlencoded"),
        (text.encode(), None),
    ]
    for body, content_type in forms:
        assert (await post(site, "dogPage", body, content_type)).status == 200, content_type
    sent = [arrival.fields for arrival in site.sim.arrivals("dogPage")]
    assert sent == [{"dogName": "北区", "pageNo": 1, "pageSize": 10}] * len(forms)


async def test_a_call_without_fields_needs_no_body(site):
    for body in (b"", b" \r\n", b"\xef\xbb\xbf", b"null", b"{}"):
        assert (await post(site, "mapList", body, None)).data


async def test_typed_values_go_out_in_the_platforms_form(site):
    typed = {
        "taskName": " 夜间巡检\u3000",
        "pointCodes": "P-001-1， P-001-2,,P-001-1",
        "cycleWeek": [1, 3],
        "isEnable": True,
        "priority": "",
        "cycleExecuteTime": "08:30",
        "fixedStartTime": "2026-03-02T08:00",
        "appKey": "a",
        "timestamp": "1",
        "nonce": "n",
        "sign": "S",
    }
    await site.call("onlySaveTaskModel", typed)
    assert site.sim.arrivals("onlySaveTaskModel")[0].fields == {
        "taskName": "夜间巡检",
        "pointCodes": "P-001-1,P-001-2,P-001-1",
        "cycleWeek": "1,3",
        "isEnable": "1",
        "endAction": "1",
        "cycleExecuteTime": "08:30:00",
        "fixedStartTime": "2026-03-02 08:00:00",
    }


PAGE = {"pageNo": 2, "pageSize": 2}
WIRE = {  # Every field that can hold a number, in the JSON type that the vendor's SDK sends.
    "time": {},
    "dogPage": PAGE | {"dogName": "2", "deviceMode": "2"},
    "mapList": {"floor": "2", "dogCode": "2"},
    "streamPage": PAGE | {"name": "2", "bindDeviceCode": "2", "videoMode": "2"},
    "pointPage": PAGE | {"pointCode": "2", "dogCode": "2"},
    "maintainAreaPage": PAGE | {"maintainAreaCode": "2", "floor": "2", "issued": 1},
    **{
        path: {"dogCode": "2"}
        for path in ("roadMapList", "dockList", "nodeList", "getDogStateData", "dogPos")
    },
    "taskPointResultPage": PAGE | {"taskExecuteCode": "2"},
    "alarmPage": PAGE | {"alarmCode": "2"},
    "taskModelByCode": {"taskCode": "2"},
    "modelPage": PAGE | {"patrolType": "2", "priority": "2", "isEnable": 1},
    "taskPage": PAGE | {"status": "2", "statusArr": "2", "sendStatus": 2, "priority": 2},
    "result/resource": {"filePath": "2", "type": 2},
    "issue": {"taskCode": "2"},
    "taskCtrl": {"taskExecuteCode": "2", "command": "2"},
    "batchCancelTask": {"taskExecuteCodeList": ["2"]},
    "onlySaveTaskModel": {
        "taskName": "2",
        "pointCodes": "2",
        "endAction": "2",
        "patrolType": "2",
        "isEnable": "1",
    }
    | {"executeType": 2, "priority": 2, "deviceLevel": 2, "intervalNumber": 2, "intervalType": 2}
    | {"cycleMonth": "2", "cycleWeek": "2"},
    "switchTaskModelStatus": {"taskCode": "2", "isEnable": 1},
    "removeTaskModelByCodes": {"taskCodes": ["2"]},
    "chargeCtrl": {"dogCode": "2", "command": "2"},
    "controlDog": {"dogCode": "2", "type": 2, "command": 2, "value": "0.5", "speed": 2},
    "setPosToDog": {"dogCode": "2", "edgeCode": "2", "x": "2", "y": "-2.5", "z": "0"},
    "cameraCtrl": {"cameraCode": "2", "ctrlType": 3, "command": 2, "value": 1, "channelNum": 2},
    "ptzReset": {"cameraCode": "2"},
}


@pytest.mark.parametrize("spell", [str, lambda value: json.loads(str(value))], ids=["text", "number"])
async def test_a_number_and_its_text_go_out_in_the_endpoints_type(site, spell):
    assert WIRE.keys() == OPERATIONS.keys()
    for path, wanted in WIRE.items():
        body = {
            name: [*map(spell, item)] if isinstance(item, list) else spell(item)
            for name, item in wanted.items()
        }
        await site.call(path, body, headers={"X-Request-Id": f"typed {path}"})
        await site.sim.arrived(path)
        sent = [
            arrival.fields for arrival in site.sim.arrivals(path) if arrival.request_id == f"typed {path}"
        ]
        assert json.dumps(sent[0], sort_keys=True) == json.dumps(wanted, sort_keys=True), path


async def test_every_call_but_a_stop_refuses_an_unknown_field(site, refused):
    valid = {path: REQUESTS[operation.operation_id] for path, operation in OPERATIONS.items()}
    stops = [path for path in COMMANDS if action_of(path, valid[path]).stop]
    for path in valid.keys() - stops:
        await refused(site.call(path, valid[path] | {"colour": "red"}), "colour", "is not a known field")
    for path in stops:
        await site.call(path, valid[path] | {"colour": "red"})
        assert [arrival.fields.keys() for arrival in site.sim.arrivals(path)] == [valid[path].keys()]


@pytest.mark.real_time
async def test_a_stop_passes_a_large_body_that_is_still_being_read(site, monkeypatch):
    began, passed = threading.Event(), threading.Event()
    usual, interval = inputs.read_object, sys.getswitchinterval()

    def held(text):
        if len(text) > MIB // 2:
            began.set()
            assert passed.wait(PATIENCE) and sys.getswitchinterval() < interval
        return usual(text)

    monkeypatch.setattr(inputs, "read_object", held)
    large = asyncio.create_task(site.call(HALT[0], HALT[1] | {"dogCode": "DOG-002", "x": [{}] * 200_000}))
    await asyncio.to_thread(began.wait, PATIENCE)
    try:
        assert (await site.call(*HALT)).outcome == "succeeded"
    finally:
        passed.set()
    assert ((await large).outcome, sys.getswitchinterval()) == ("succeeded", interval)
