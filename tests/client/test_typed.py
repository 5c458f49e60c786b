"""The typed methods and records that follow from the catalogue."""

import inspect
import json
from datetime import date, datetime, time
from decimal import Decimal

import pytest
from aiohttp import web

from gateway.client import BusinessError, Client, Drive, Run, SyncClient, SyncDrive, SyncRun, records, views
from gateway.client.record import Record
from policies.catalogue import OPERATIONS, Kind
from tests.client.test_commands import client_of, scripted
from tests.generated_client import CLIENT, files, method_name

pytestmark = pytest.mark.virtual_time


def envelope(data):
    headers = {"X-Ledger-Id": "0" * 20, "X-Outcome": "succeeded"}
    return lambda: web.json_response({"success": True, "code": 200, "data": data}, headers=headers)


def attributes(kind):
    return [name for name, _ in inspect.getmembers(kind, inspect.isdatadescriptor) if name[0] != "_"]


def test_generated_files_are_current():
    for name, text in files().items():
        assert (CLIENT / name).read_text() == text, "run `make generate`"


@pytest.mark.parametrize(("plain", "blocking"), [(Client, SyncClient), (Run, SyncRun), (Drive, SyncDrive)])
def test_both_clients_have_the_same_methods(plain, blocking):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: inspect.signature(each).parameters for name, each in found if name[0] != "_"}

    assert methods(blocking) == methods(plain)


async def test_every_query_gives_records_whose_attributes_are_the_platforms_fields(start_site):
    site = await start_site(sim={"patrol_seconds": 0})
    [run] = site.sim.station.issue("TM-001")
    site.sim.station.raise_alarm("DOG-001")
    values = {"dog_code": "DOG-001", "task_code": "TM-001", "task_execute_code": run}
    async with client_of(site) as client:
        for operation in (each for each in OPERATIONS.values() if each.kind is Kind.QUERY):
            required = (name for name, field in operation.request.model_fields.items() if field.is_required())
            answer = getattr(client, method_name(operation))(*(values[name] for name in required))
            answer = await answer if inspect.isawaitable(answer) else [row async for row in answer]
            assert answer, operation.path
            if isinstance(first := answer[0] if isinstance(answer, list) else answer, Record):
                assert any(getattr(first, name) for name in attributes(type(first)))
        assert (await client.get_dog_position("DOG-001")).x == json.loads(
            await client.query("dogPos", {"dogCode": "DOG-001"})
        )["x"]
        [finished] = [each async for each in client.page_tasks(status_arr=[1, 4], show_un_executed=True)]
        assert (finished.task_execute_code, finished.send_status) == (run, 1)


async def test_every_command_takes_pythons_own_values(site):
    async with client_of(site) as client:
        run = (await client.issue_task("TM-001", key="round")).data
        await client.control_task(run, 2)
        await client.batch_cancel_tasks({run})
        made = await client.create_template(
            "Night",
            ("P-001-1", "P-001-2"),
            execute_type=3,
            is_enable=False,
            cycle_execute_time=time(2, 30),
            cycle_start_time=datetime(2030, 1, 1, 8, 0, 0, 123),
            cycle_end_time=date(2030, 2, 1),
        )
        template = await client.get_template(made.data)
        await client.switch_template(made.data, True)
        await client.delete_templates([made.data])
        await client.control_charge("DOG-002", 1)
        await client.control_dog("DOG-003", 2, 1, value=0.3)
        await client.set_dog_position("DOG-003", "EDGE-003-1", Decimal("1.50"), 2)
        await client.control_camera("CAM-001", 3, 4, value=1, stop_after=5)
        await client.reset_ptz("CAM-002")
    assert (template.point_codes, template.cycle_execute_time) == ("P-001-1,P-001-2", "02:30:00")
    assert (template.cycle_start_time, template.cycle_end_time) == (
        "2030-01-01 08:00:00",
        "2030-02-01 23:59:59",
    )
    commands = {path for path, each in OPERATIONS.items() if each.kind is Kind.COMMAND}
    assert {each["operation"] for each in await site.entries(state="succeeded")} == commands


@pytest.mark.parametrize(
    "value", [None, "", "x", -1, 1.5, 10**400, True, [], [None, 1, {}], {"new": 1}], ids=type
)
def test_no_value_makes_an_attribute_raise(value):
    class Anything(dict):
        def get(self, name):
            return value

    kinds = [each for module in (records, views) for _, each in inspect.getmembers(module, inspect.isclass)]
    for kind in (each for each in kinds if issubclass(each, Record)):
        record = type("Odd", (Anything, kind), {})()
        for name in attributes(kind):
            if name in ("files", "file_list", "history"):
                assert isinstance(getattr(record, name), list)
            else:
                getattr(record, name)


def test_a_record_reads_either_spelling_and_keeps_what_is_new():
    fields = {"alarmLevel": "2", "valid": 1.0, "patrolValue": 35.6, "phase": {}, "new": 1}
    result = records.PointResult(fields | {"fileList": [{"filePath": "a.jpg"}, None, {"filePath": None}]})
    assert (result.alarm_level, result.valid, result.patrol_value, result.phase) == (2, 1, "35.6", None)
    assert (result.alarmed, result["new"], [file.file_path for file in result.files]) == (True, 1, ["a.jpg"])
    assert json.loads(json.dumps(records.PointResult(fields))) == fields


def test_a_cameras_secrets_are_not_shown():
    stream = records.Stream(code="CAM-1", password="hunter2", streamUrl="rtsp://a:hunter2@camera")
    assert (
        "hunter2" not in f"{stream} {[stream]}" and "CAM-1" in repr(stream) and stream.password == "hunter2"
    )


@pytest.mark.parametrize(("data", "code"), [(None, None), ({"id": 1}, None), (" ", None), (17, "17")])
async def test_a_command_that_succeeded_does_not_raise_whatever_its_data(data, code):
    async with scripted(envelope(data)) as (client, _):
        assert (await client.create_template("Night", "P-1")).state == "succeeded"
        assert (await client.patrol("TM-001")).code == code


async def test_a_query_without_data_is_refused_empty_or_none():
    async with scripted(envelope(None)) as (client, _):
        with pytest.raises(BusinessError, match="has nothing for taskModelByCode"):
            await client.get_template("TM-9")
        assert (await client.list_maps(), await client.get_dog_position("DOG-001")) == ([], None)
        assert [each async for each in client.page_dogs()] == []
