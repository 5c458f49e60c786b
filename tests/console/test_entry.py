"""An entry's page: its evidence, and offering only what is legal."""

import asyncio
import re
import time
from datetime import UTC, datetime

from gateway.console import drawings
from gateway.inventory import RoadMap
from policies.judgement import Evidence
from policies.records import Edge
from tests.console.support import CHARGE, GO_TO, NIGHTLY, in_doubt
from tests.site import FORWARD, HALT, ISSUE, eventually


def marks(source):
    found = re.findall(
        r'class="mark (\w+)" transform="translate\((\S+) (\S+)\)', source.partition("<figcaption")[0]
    )
    return {side: (float(x), float(y)) for side, x, y in found}


async def test_an_entry_tells_what_was_asked_why_it_is_unknown_and_who_waits(site, console):
    entry_id = await in_doubt(site, CHARGE, "502_before", key="k-7", headers={"X-Request-Id": "<b>r-7"})
    await site.call(*CHARGE, caller="other")
    await eventually(lambda: site.gateway.entries.waiting([entry_id]))
    page = await console.get(f"/entries/{entry_id}")
    for told in (
        "Asked by service",
        "<b>r-7",
        "k-7",
        "HTTP 502",
        "Find the robot",
        "other (tries: 1",
        "Charging – no yes",
    ):
        assert told in page.text
    assert (await console.get(f"/entries/{'0' * 20}")).status == 404


async def test_positions_are_drawn_to_scale_on_the_road_map(site, console):
    entry_id = await in_doubt(site, GO_TO)
    site.sim.station.move_robot("DOG-002", 1000, 0)
    page = await console.post(f"/entries/{entry_id}/look")
    at = marks(page.source)
    (left, bottom), (right, top) = at["before"], at["goal"]
    assert at["after"] == ((left + right) / 2, bottom) and (bottom - top) / (right - left) == 750 / 2000
    assert page.source.count('<path class="road') == 5 and "has not set the unit" in page.text


def test_a_road_map_with_odd_coordinates_loses_only_those_edges():
    ends = ["1,1,0", "", "north", "nan,1", "1e308,-1e308", "7"]
    edges = [Edge(startCoordinate="0,0", endCoordinate=end) for end in ends]
    assert len(drawings.positions(Evidence(after={"x": 0, "y": 0}), RoadMap(edges, [])).roads) == 1


def test_a_camera_that_turned_right_and_up_and_zoomed_in_is_drawn_so_in_any_unit():
    for most in (0.5, 170):
        aim = drawings.aim(
            Evidence(
                before={"pan": 0, "tilt": 0, "zoom": 0}, after=dict.fromkeys(("pan", "tilt", "zoom"), most)
            )
        )
        (before, after), (wide, close) = aim.head, aim.zoom
        assert before.x < after.x <= 500 and 20 <= after.y < before.y and wide.x < close.x <= 500


async def test_a_batch_that_half_worked_shows_each_item(site, console):
    first, ended, last = (site.sim.station.issue(template)[0] for template in ("TM-001", "TM-002", "TM-003"))
    site.sim.station.finish(ended)
    reply = await site.call("batchCancelTask", {"taskExecuteCodeList": [first, ended, last]})
    await site.reaches(reply.id, "partial")
    text = (await console.get(f"/entries/{reply.id}")).text
    assert f"{first} Applied" in text and f"{last} Not applied" in text
    assert f"Transformer bay round ({last}) running" in text


async def test_not_applied_is_not_offered_while_the_command_could_still_act(site, visit):
    entry_id, console = await site.lose("drop_before", *FORWARD), await visit(site)
    page = await console.get(f"/entries/{entry_id}")
    assert re.findall(r'value="(\w+)" required disabled', page.source) == ["not_applied"]
    assert "settling time has not passed" in page.text and "Send again" not in page.text

    page = await console.post(f"/entries/{entry_id}/verdict", verdict="not_applied", note="<Typed with care>")
    assert "<Typed with care>" in page.text and (await site.entry(entry_id))["state"] != "not_applied"


async def test_a_verdict_records_its_note_and_the_recovered_code(site, console):
    entry_id = await in_doubt(site, NIGHTLY)
    path = f"/entries/{entry_id}/verdict"
    assert "at most 4000" in (await console.post(path, verdict="applied", note="长" * 4001)).text
    assert "Choose a verdict" in (await console.post(path, note="x")).text
    await console.post(path, verdict="applied", note="Seen\r\n已核实", result=" TE-9 ")
    entry = await site.entry(entry_id)
    assert (entry["state"], entry["result"], entry["history"][-1]["detail"]) == (
        "applied",
        "TE-9",
        "Seen\n已核实",
    )


async def cleared(site, command, **options):
    entry_id = await in_doubt(site, command, **options)
    await site.clear(entry_id)
    return entry_id


async def assert_not_offered(site, console, entry_id, why):
    sent = len(site.sim.arrivals("controlDog"))
    for page in (
        await console.get(f"/entries/{entry_id}"),
        await console.post(f"/entries/{entry_id}/repeat"),
    ):
        assert why in page.text and "Send again" not in page.text
    assert len(site.sim.arrivals("controlDog")) == sent


async def test_a_held_scope_is_named_in_place_of_a_repeat(site, console):
    entry_id = await cleared(site, FORWARD)
    holder = await in_doubt(site, ("controlDog", FORWARD[1] | {"command": 2}))
    await assert_not_offered(site, console, entry_id, "is unresolved")
    assert holder in (await console.get(f"/entries/{entry_id}")).ids


async def test_a_command_is_not_repeated_after_a_stop(site, console):
    entry_id = await cleared(site, FORWARD)
    await site.call(*HALT)
    await assert_not_offered(site, console, entry_id, "A stop came after it")


async def test_a_command_is_not_repeated_after_a_newer_one_which_is_named(site, console):
    entry_id = await cleared(site, FORWARD)
    assert "Send it now" in (await console.get(f"/entries/{entry_id}/repeat")).text
    newer = await site.call("controlDog", FORWARD[1] | {"command": 2}, caller="other")
    await assert_not_offered(site, console, entry_id, "A newer command came after it")
    question = await console.get(f"/entries/{entry_id}/repeat")
    assert question.url.path == f"/console/entries/{entry_id}" and newer.id in question.ids


async def test_a_command_is_not_repeated_after_its_not_after(site, console):
    later = time.time() + 200
    entry_id = await cleared(
        site, FORWARD, headers={"Not-After": datetime.fromtimestamp(later, UTC).isoformat()}
    )
    assert "Send again" in (await console.get(f"/entries/{entry_id}")).text
    await asyncio.sleep(later + 1 - time.time())
    await assert_not_offered(site, console, entry_id, "Not-After time, which has passed")


async def test_two_operators_who_send_again_at_once_send_one_command(site, console, visit):
    entry_id, colleague = await cleared(site, ISSUE), await visit(site)
    pages = await asyncio.gather(*(each.post(f"/entries/{entry_id}/repeat") for each in (console, colleague)))
    assert sorted("This is the repeat" in page.text for page in pages) == [False, True]
    assert any("already sent again by operator operator" in page.text for page in pages)
    assert len(site.sim.patrols("TM-001")) == 1


async def test_a_repeat_is_not_sent_when_the_last_look_fails(site, console):
    entry_id = await cleared(site, ISSUE)
    site.fault("502_before", "taskPage", count=None)
    assert "Nothing was sent" in (await console.post(f"/entries/{entry_id}/repeat")).text
    assert len(site.sim.arrivals("issue")) == 1


async def test_the_question_lists_what_the_equipment_was_told_since(site, console):
    entry_id = await cleared(site, CHARGE)
    await site.call("controlDog", {"dogCode": "DOG-001", "type": 1, "command": 6, "value": "1"})
    page = await console.get(f"/entries/{entry_id}/repeat")
    assert "North yard (DOG-001) will move" in page.text and "Switch North yard to mode 1" in page.text
    assert len(site.sim.arrivals("chargeCtrl")) == 1


async def test_evidence_is_shown_as_text_and_not_as_markup(site, console):
    cancel = ("batchCancelTask", {"taskExecuteCodeList": ["<b>TE-1"]})
    page = await console.post(f"/entries/{await in_doubt(site, cancel)}/look")
    assert '<th scope="row">&lt;b&gt;TE-1</th>' in page.source and "<b>TE-1" not in page.source
