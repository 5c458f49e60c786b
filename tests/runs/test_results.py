"""`GET /v1/results`: the platform's results, with a broker, without one, and with gaps in what it gave."""

import asyncio

import pytest

from policies.run_views import ResultPage
from tests.events.support import RESULT, STATUS, message, subscribed
from tests.runs.support import answer_with, issued, now, prefer, rows_with

OPERATION = "taskPointResultPage"
READINGS = (
    *("taskExecuteCode", "taskCode", "dogCode", "devicePointCode", "devicePointName", "patrolValue"),
    *("patrolUnit", "patrolTime", "recognitionType", "valid", "confidence", "alarmLevel", "fileList"),
)


async def ask(site, code, wait=None, **query):
    query = {"taskExecuteCode": code, **query}
    return await site.get("/v1/results", caller="reader", headers=prefer(wait), params=query)


async def results(site, code, wait=None, **query):
    reply = await ask(site, code, wait, **query)
    assert reply.status == 200, reply.body
    return reply.json


def finished(site, template="TM-001"):
    [code] = site.sim.station.issue(template)
    site.sim.station.finish(code)
    return code


def readings(items):
    return [{name: item[name] for name in READINGS} for item in items]


async def long_run(start_site, **sim):
    """A site, a finished run, and its 240 points."""
    site = await start_site(sim={"robots": 60, **sim})
    points = sorted(site.sim.station.points)
    return site, finished(site, site.sim.station.add_template("All", point_codes=points)), points


async def test_the_platforms_results_have_the_shape_of_the_brokers_and_their_files_can_be_fetched(site):
    published = subscribed(site)
    code = finished(site)
    listed = await results(site, code)
    assert ResultPage.model_validate(listed).model_dump(mode="json") == listed
    assert (listed["task"]["status"], listed["settled"], listed["incomplete"]) == ("1", True, False)
    files = [file["filePath"] for item in listed["items"] for file in item["fileList"]]
    assert len(files) == 8
    fetched = await site.call("result/resource", {"filePath": files[0], "type": 2})
    assert fetched.headers["Content-Type"] == "application/octet-stream"

    await site.gateway.intake.receive(published)
    both = await results(site, code)
    site.fault("drop_before", OPERATION, count=None)
    told = await results(site, code)
    assert (told["incomplete"], told["settled"]) == (True, False)
    assert told["items"] == both["items"]
    assert readings(told["items"]) == readings(listed["items"])
    assert (told["items"][0].keys(), told["task"].keys()) == (
        listed["items"][0].keys(),
        listed["task"].keys(),
    )


async def test_a_missed_point_a_missed_analysis_and_a_missed_end_are_filled(site):
    published = subscribed(site)
    code = finished(site)
    whole = await results(site, code)
    of_points = [one for one in published if one.tag == RESULT]
    await site.gateway.intake.receive([published[0], *of_points[:3], *of_points[6:]])

    filled = await results(site, code)
    assert readings(filled["items"]) == readings(whole["items"])
    assert [item["dogName"] for item in filled["items"]] == ["North yard", "North yard", None, "North yard"]
    assert filled["task"]["status"] == "1"


@pytest.mark.parametrize("confidence", ["0.9", "1"])
async def test_a_read_that_lags_takes_back_no_alarm_and_no_point(start_site, confidence):
    site = await start_site(sim={"patrol_seconds": 8})
    code = await issued(site)
    await asyncio.sleep(1.5)  # The first point is captured, and not analysed.
    alarm = {"taskExecuteCode": code, "confidence": confidence, "alarmLevel": 3}
    await site.gateway.intake.receive(
        [message(RESULT, alarm | {"devicePointCode": f"P-001-{n}"}) for n in "12"]
    )
    found = await results(site, code)
    assert [(item["alarmLevel"], len(item["fileList"])) for item in found["items"]] == [("3", 1), ("3", 0)]
    assert not found["settled"]


@pytest.mark.parametrize(
    ("kind", "problem"),
    [
        ("drop_before", "PLATFORM_UNREACHABLE"),
        ("hang_before", "PLATFORM_TIMEOUT"),
        *((kind, "PLATFORM_ERROR") for kind in ("502_before", "refuse", "garbled")),
    ],
)
async def test_a_platform_that_fails_is_never_an_empty_list(site, kind, problem):
    site.fault(kind, OPERATION, count=None)
    assert (await ask(site, finished(site))).code == problem


@pytest.mark.parametrize(
    "data",
    [None, {}, {"records": [], "total": 4}, {"records": [{"valid": {}}], "total": 1}, {"total": 10**6}],
)
async def test_nor_is_an_answer_that_does_not_add_up(site, monkeypatch, data):
    answer_with(monkeypatch, OPERATION, lambda page: data)
    assert (await ask(site, finished(site))).code == "PLATFORM_ERROR"
    assert len(site.sim.arrivals(OPERATION)) <= 2


async def test_results_need_no_list_of_runs_and_a_code_that_names_none_has_no_task(site):
    nothing = await results(site, "TE-NONE", wait=100)
    assert (nothing["task"], nothing["items"], nothing["settled"]) == (None, [], False)
    site.fault("502_before", "taskPage", count=None)
    assert len((await results(site, finished(site)))["items"]) == 4


async def test_a_code_in_quotes_is_not_a_run_that_found_nothing(site):
    assert len((await results(site, f'"{finished(site)}"'))["items"]) == 4


async def test_another_runs_rows_are_left_out_and_none_of_its_own(site, monkeypatch):
    def widen(page):
        [own, *_] = rows = page["records"]
        rows += [own | {"taskExecuteCode": f"{code}1", "devicePointCode": "OTHER"}]
        rows += [own | {"taskExecuteCode": None, "devicePointCode": None, "patrolValue": n} for n in (1, 2)]
        return {"records": rows, "total": len(rows)}

    code = finished(site)
    answer_with(monkeypatch, OPERATION, widen)
    first = await results(site, code, limit=5)
    items = first["items"] + (await results(site, code, cursor=first["nextCursor"]))["items"]
    assert [item["devicePointCode"] for item in items] == [*(f"P-001-{n}" for n in "1234"), None, None]
    assert [(item["taskExecuteCode"], item["patrolValue"]) for item in items[4:]] == [
        (code, "1"),
        (code, "2"),
    ]


async def test_a_reading_may_be_a_flag(site, monkeypatch):
    answer_with(monkeypatch, OPERATION, rows_with(patrolValue=True))
    assert {item["patrolValue"] for item in (await results(site, finished(site)))["items"]} == {"true"}


async def test_a_reading_keeps_its_digits(site, monkeypatch):
    query = site.gateway.platform.query

    async def with_a_number(*arguments, **options):
        reply = await query(*arguments, **options)
        return reply._replace(body=reply.body.replace(b'"45.00"', b"45.00"))

    answer_with(monkeypatch, OPERATION, rows_with(patrolValue="45.00"))
    monkeypatch.setattr(site.gateway.platform, "query", with_a_number)
    assert {item["patrolValue"] for item in (await results(site, finished(site)))["items"]} == {"45.00"}


@pytest.mark.parametrize("confidence", ["0.9", "1.00", None])
async def test_a_point_that_was_visited_twice_is_one_result_with_the_higher_alarm(
    site, monkeypatch, confidence
):
    def twice(page):
        row = page["records"][0]
        visits = [("08:00:00", 3, confidence, "a.jpg"), ("08:05:00", 0, "0.9", "b.jpg")]
        rows = [
            row | {"patrolTime": at, "alarmLevel": n, "confidence": sure, "fileList": [{"filePath": f}]}
            for at, n, sure, f in visits
        ]
        return {"records": rows, "total": 2}

    answer_with(monkeypatch, OPERATION, twice)
    [item] = (await results(site, finished(site)))["items"]
    assert (item["alarmLevel"], [file["filePath"] for file in item["fileList"]]) == ("3", ["a.jpg", "b.jpg"])


async def test_no_message_takes_back_an_alarm_that_the_platform_lists(site, monkeypatch):
    answer_with(monkeypatch, OPERATION, rows_with(confidence="1", alarmLevel=3, fileList=[]))
    code = finished(site)
    normal = {"taskExecuteCode": code, "devicePointCode": "P-001-1", "confidence": "0.9", "alarmLevel": 0}
    await site.gateway.intake.receive([message(RESULT, normal)])
    assert [item["alarmLevel"] for item in (await results(site, code))["items"]] == ["3"] * 4


async def test_equal_rows_do_not_keep_a_long_run_from_adding_up(site):
    template = site.sim.station.add_template("Again", point_codes=["P-001-1"] * 150)
    assert len((await results(site, finished(site, template)))["items"]) == 1


@pytest.mark.parametrize("page_order", ["newest_first", "shuffled"])
async def test_a_long_run_comes_whole_in_pages_that_are_cut_from_one_reading(start_site, page_order):
    site, code, points = await long_run(start_site, page_order=page_order)
    await site.gateway.intake.receive(
        [message(RESULT, {"taskExecuteCode": code, "devicePointCode": "P-030"})]
    )
    page = await results(site, code, limit=50)
    items, reads = page["items"], len(site.sim.arrivals(OPERATION))
    while cursor := page["nextCursor"]:
        page = await results(site, code, limit=50, cursor=cursor)
        items += page["items"]
    assert [item["devicePointCode"] for item in items] == sorted([*points, "P-030"])
    assert len(site.sim.arrivals(OPERATION)) == reads

    await asyncio.sleep(31)
    assert len((await results(site, code, cursor=points[-3]))["items"]) == 2
    assert len(site.sim.arrivals(OPERATION)) > reads


async def test_one_page_that_fails_fails_the_whole(start_site):
    site, code, _ = await long_run(start_site)
    site.fault("502_before", OPERATION, match={"pageNo": 3}, count=None)
    assert (await ask(site, code)).code == "PLATFORM_ERROR"


async def test_a_standby_gives_results(site, start_site):
    standby = await start_site(beside=site)
    standby.tokens |= site.tokens
    assert len((await results(standby, finished(site)))["items"]) == 4


async def test_callers_share_a_reading(site):
    code = finished(site)
    site.fault("slow_reply", OPERATION, seconds=0.2, count=None)
    pages = await asyncio.gather(*(results(site, code) for _ in range(30)))
    assert {len(page["items"]) for page in pages} == {4}
    assert len(site.sim.arrivals(OPERATION)) <= 2


@pytest.mark.parametrize(
    "early",
    [
        pytest.param(lambda page: {"records": page["records"][:3], "total": 3}, id="a point"),
        pytest.param(rows_with(confidence="1", alarmLevel=None, fileList=[]), id="an analysis"),
    ],
)
async def test_a_wait_lasts_until_what_comes_after_the_runs_end_is_there(site, monkeypatch, early):
    code = await issued(site)
    wait = asyncio.gather(*(results(site, code, wait=100) for _ in range(5)))
    await asyncio.sleep(3)
    assert site.sim.arrivals(OPERATION) == []
    with monkeypatch.context() as patch:
        answer_with(patch, OPERATION, early)
        site.sim.station.finish(code)
        await asyncio.sleep(6)
        assert not wait.done() and not (await results(site, code))["settled"]
    for found in await asyncio.wait_for(wait, 2):
        assert found["settled"] and [item["alarmLevel"] is None for item in found["items"]] == [False] * 4
    assert len(site.sim.arrivals(OPERATION)) < 20


async def test_an_analysis_that_never_comes_is_awaited_only_for_settle(start_site, monkeypatch):
    site = await start_site(commands={"settle": 5})
    answer_with(monkeypatch, OPERATION, rows_with(confidence="1", fileList=[]))
    code, began = finished(site), now()
    assert (await results(site, code, wait=100))["settled"]
    assert 3 < now() - began < 8


async def test_a_run_whose_end_the_broker_gave_needs_no_search(start_site):
    site = await start_site(commands={"settle": 5})
    published = subscribed(site)
    code = finished(site)
    await site.gateway.intake.receive(published)
    await asyncio.sleep(6)
    assert (await results(site, code))["settled"]
    assert site.sim.arrivals("taskPage") == []


async def test_a_run_that_was_stopped_is_not_settled_while_an_analysis_may_come(start_site, monkeypatch):
    site = await start_site(sim={"patrol_seconds": 8})
    code = await issued(site)
    await asyncio.sleep(1.5)  # The first point is captured, and not analysed.
    site.sim.station.stop(code)
    found = await results(site, code)
    assert (len(found["items"]), found["settled"]) == (1, False)
    answer_with(monkeypatch, OPERATION, rows_with(confidence="0.9", alarmLevel=3))
    assert (await results(site, code))["settled"]


@pytest.mark.parametrize("end", [None, "2999-01-01 00:00:00"])
async def test_without_a_usable_end_time_an_analysis_is_awaited_for_settle(start_site, monkeypatch, end):
    site = await start_site(commands={"settle": 5})
    answer_with(monkeypatch, OPERATION, rows_with(confidence="1", alarmLevel=None, fileList=[]))
    answer_with(monkeypatch, "taskPage", rows_with(endTime=end))
    code, began = finished(site), now()
    assert (await results(site, code, wait=100))["settled"]
    assert 3 < now() - began < 8


@pytest.mark.parametrize(
    ("run", "listed"),
    [
        ({"allCount": None, "pointCount": None, "alarmCount": 0}, lambda page: {"records": [], "total": 0}),
        ({"alarmCount": 1}, rows_with(alarmLevel=0)),
    ],
)
async def test_results_that_may_lag_behind_their_run_are_not_settled(site, monkeypatch, run, listed):
    answer_with(monkeypatch, "taskPage", rows_with(**run))
    answer_with(monkeypatch, OPERATION, listed)
    assert not (await results(site, finished(site)))["settled"]


async def test_a_broker_does_not_delay_settling(site):
    published = subscribed(site)
    code = finished(site)
    await site.gateway.intake.receive(published)
    assert (await results(site, code))["settled"]


async def test_a_wait_lasts_until_settled_for_a_run_that_only_messages_tell_of(start_site, monkeypatch):
    site = await start_site(sim={"hidden_runs": True}, commands={"settle": 5})
    answer_with(monkeypatch, OPERATION, rows_with(confidence="1", alarmLevel=None, fileList=[]))
    code, began = finished(site), now()
    await site.gateway.intake.receive([message(STATUS, {"taskExecuteCode": code, "status": 1})])
    assert (await results(site, code, wait=100))["settled"]
    assert 3 < now() - began < 8
