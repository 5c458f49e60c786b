"""A body goes out as its caller wrote it, and bodies that mean the same are twins all the same."""

import pytest

from policies.command import Command

MOVE = {"dogCode": "DOG-001", "type": 2, "command": 1}
MODE = {"dogCode": "DOG-001", "type": 1, "command": 6}
GO_TO = {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1"}
ROUND = {"taskName": "Round", "pointCodes": "P-001-1,P-001-2,P-001-1", "endAction": "1"}
SHORT_ROUND = ROUND | {"pointCodes": "P-001-1,P-001-2"}
SPELLINGS = [  # As written, and as release 0.1.0 stored it.
    ("controlDog", MOVE | {"value": "0.30"}, MOVE | {"value": "0.3", "speed": 1}),
    ("controlDog", MODE | {"value": "01"}, MODE | {"value": "1", "speed": 1}),
    (
        "setPosToDog",
        GO_TO | {"x": "1.0E2", "y": "+.50", "z": "-0.0"},
        GO_TO | {"x": "100", "y": "0.5", "z": "0"},
    ),
    ("removeTaskModelByCodes", {"taskCodes": ["A", "B", "A"]}, {"taskCodes": ["A", "B"]}),
]


@pytest.mark.parametrize(("path", "written", "_"), [*SPELLINGS, ("onlySaveTaskModel", ROUND, None)])
async def test_what_the_vendors_sdk_would_send_is_sent_and_kept_unchanged(site, path, written, _):
    reply = await site.call(path, written)
    assert site.sim.arrivals(path)[0].fields == written == (await site.entry(reply.id))["request"]


async def test_only_what_the_platform_could_not_read_is_respelt(site):
    body = '{"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "x": 1.50, "y": 1e2, "z": "－０.５"}'
    await site.request("POST", "/remoteApi/setPosToDog", data=body.encode())
    assert site.sim.arrivals("setPosToDog")[0].fields == GO_TO | {"x": "1.50", "y": "100", "z": "-0.5"}
    for path, typed, sent in [
        ("batchCancelTask", {"taskExecuteCodeList": "A"}, {"taskExecuteCodeList": ["A"]}),
        ("removeTaskModelByCodes", {"taskCodes": "A\r\nB\r\n"}, {"taskCodes": ["A", "B"]}),
        ("switchTaskModelStatus", {"taskCode": "A", "isEnable": "FALSE"}, {"taskCode": "A", "isEnable": 0}),
        ("taskCtrl", {"taskExecuteCode": "A", "command": "4.0"}, {"taskExecuteCode": "A", "command": "4"}),
    ]:
        await site.call(path, typed)
        assert site.sim.arrivals(path)[0].fields == sent


@pytest.mark.parametrize(("path", "written", "respelt"), SPELLINGS)
def test_another_spelling_is_a_twin_with_the_same_scopes(path, written, respelt):
    one, other = Command.of(path, written), Command.of(path, respelt)
    assert one.is_twin_of(other) and (one.codes, one.scopes) == (other.codes, other.scopes)


async def test_a_retry_may_be_spelt_otherwise_but_not_mean_otherwise(site):
    first = await site.call("controlDog", MOVE | {"value": "0.30"}, key="k")
    assert (await site.call("controlDog", MOVE | {"value": 0.3, "speed": 1}, key="k")).id == first.id
    for other in ({"value": "0.31"}, {"value": "0.3", "speed": 2}):
        assert (await site.call("controlDog", MOVE | other, key="k")).code == "IDEMPOTENCY_KEY_REUSED"
    assert len(site.sim.arrivals("controlDog")) == 1


async def test_a_round_that_visits_a_point_twice_is_another_round(site):
    await site.call("onlySaveTaskModel", SHORT_ROUND, key="k")
    assert (await site.call("onlySaveTaskModel", ROUND, key="k")).code == "IDEMPOTENCY_KEY_REUSED"
    await site.call("onlySaveTaskModel", ROUND)
    assert [arrival.fields for arrival in site.sim.arrivals("onlySaveTaskModel")] == [SHORT_ROUND, ROUND]


async def test_a_lost_create_of_such_a_round_is_found(site):
    await site.reaches(await site.lose("drop_after", "onlySaveTaskModel", ROUND), "applied")


async def test_a_repeated_code_does_not_keep_a_cancel_from_the_rest(site):
    first, second = (site.sim.station.issue(template)[0] for template in ("TM-001", "TM-002"))
    assert (
        await site.call("batchCancelTask", {"taskExecuteCodeList": [first, first, second]})
    ).outcome == "succeeded"
    assert site.sim.station.executions[second].status == "4"


async def test_the_end_of_a_day_is_not_taken_for_the_next(site, refused):
    await refused(
        site.call("taskPage", {"patrolEndTime": "2026-03-02 24:00:00"}), "patrolEndTime", "whole day"
    )
