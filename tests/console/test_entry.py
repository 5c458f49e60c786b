"""An entry's page: its evidence, and offering only what is legal."""

import asyncio
import re
import time
from datetime import UTC, datetime

import pytest

from confirmers.settings import ConfirmSettings
from gateway.console import drawings
from gateway.console.evidence import rows
from gateway.console.language import Language
from gateway.console.units import Units
from gateway.console.wording import Wording
from gateway.inventory import RoadMap
from policies.judgement import Evidence
from policies.records import Edge
from tests.console.support import CHARGE, GO_TO, NIGHTLY, in_doubt
from tests.rules.test_lockouts import lock
from tests.site import FORWARD, HALT, ISSUE, eventually


def units(**settings):
    return Units(ConfirmSettings(**settings), Language("en", UTC))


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


async def test_the_map_and_the_api_follow_the_robot_though_the_looks_say_nothing_new(site, console):
    entry_id = await in_doubt(site, GO_TO)
    steps = len((await site.entry(entry_id))["history"])
    site.sim.station.move_robot("DOG-002", 300, 0)
    await asyncio.sleep(80)
    entry, text = await site.entry(entry_id), (await console.get(f"/entries/{entry_id}")).text
    assert (len(entry["history"]), entry["reading"]["evidence"]["after"]["x"]) == (steps, 300)
    assert "x 0 cm 300 cm 2000 y" in text and "3 m from where it was" in text and "Heading 0° 0°" in text
    await site.verdict(entry_id, "moot")
    assert "3 m from where it was" in (await console.get(f"/entries/{entry_id}")).text


@pytest.mark.parametrize("command", [FORWARD, GO_TO], ids=["it gives its baseline", "it gives nothing"])
async def test_a_look_whose_read_fails_says_so_and_the_last_reading_stays(site, console, command):
    entry_id = await in_doubt(site, command)
    site.sim.station.move_robot(command[1]["dogCode"], 300, 0)
    assert "no reading" not in (await console.post(f"/entries/{entry_id}/look")).text
    site.fault("502_before", "dogPos", count=None)
    text = (await console.post(f"/entries/{entry_id}/look")).text
    assert "The look got no reading" in text and "What follows is older" in text and "0 cm 300 cm" in text
    assert (await site.entry(entry_id))["lastLook"]["failed"]
    site.sim.clear_faults()
    assert "no reading" not in (await console.post(f"/entries/{entry_id}/look")).text
    await site.verdict(entry_id, "moot")
    assert "did not look" in (await console.post(f"/entries/{entry_id}/look")).text


@pytest.mark.parametrize(
    ("settings", "x", "written", "moved", "bar"),
    [
        ({}, 300, "300 cm", "3 m", "50 cm"),
        ({}, 5, "5 cm", "5 cm", "50 cm"),
        ({"position_unit": 0.01, "position_tolerance": 1}, 30, "30 m", "30 m", "5 m"),
        ({"position_unit": 0.3, "position_tolerance": 1}, 900, "900 map units", "30 m", "5 m"),
        ({"position_reports": "pixel"}, 3000, "3000 px", "3000 px", "500 px"),
    ],
)
def test_the_scale_bar_is_true_in_the_sites_units(settings, x, written, moved, bar):
    evidence = Evidence(before={"x": 0, "y": 0}, after={"x": x, "y": 0})
    drawn = drawings.positions(evidence, None, units(**settings))
    assert (units(**settings).coordinate(x), drawn.moved, drawn.scale[1]) == (written, moved, bar)

    def length(text):
        return float(text.split()[0]) * (100 if text.endswith(" m") else 1)

    walked = drawn.marks[1].x - drawn.marks[0].x
    assert walked / drawn.scale[0] == pytest.approx(length(moved) / length(bar), rel=0.02)


async def test_a_heading_is_in_degrees(site, console):
    entry = site.gateway.commands.ledger.current(await in_doubt(site))
    words = Wording(Language("en", UTC), site.gateway.inventory)
    [row] = rows(Evidence(before={"yaw": 1.5708}, after={"yaw": -1.5708}), entry.command, words, units())
    assert (row.before, row.after) == ("90°", "270°")


def test_a_road_map_with_odd_coordinates_loses_only_those_edges():
    ends = ["1,1,0", "", "north", "nan,1", "1e308,-1e308", "7"]
    edges = [Edge(startCoordinate="0,0", endCoordinate=end) for end in ends]
    assert len(drawings.positions(Evidence(after={"x": 0, "y": 0}), RoadMap(edges, []), units()).roads) == 1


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


async def test_a_greyed_not_applied_names_the_time_at_which_it_is_then_offered(site, console):
    entry_id = await site.lose("drop_before", *FORWARD)
    console.http.cookie_jar.update_cookies({"station_zone": "UTC"})
    promised = []
    for pause in (0, 70):
        await asyncio.sleep(pause)
        text = (await console.get(f"/entries/{entry_id}")).text
        promised += re.findall(r"Offered from about \w+ \d+ (\d+):(\d+):(\d+)", text)
    quiet_at = await eventually(lambda: site.gateway.commands.ledger.current(entry_id).quiet_at)
    late_by = [(quiet_at - int(h) * 3600 - int(m) * 60 - int(s) + 60) % 86400 - 60 for h, m, s in promised]
    assert late_by == pytest.approx([0, 0], abs=4)
    assert "Offered from" not in (await console.get(f"/entries/{entry_id}")).text


async def test_the_runs_that_were_found_are_offered_and_one_is_picked(site, console):
    site.fault("502_before", "taskPage", skip=1, count=None)
    entry_id = await in_doubt(site, ISSUE, "drop_after")
    site.sim.station.issue("TM-001")
    site.sim.clear_faults()
    page, runs = await console.post(f"/entries/{entry_id}/look"), site.sim.patrols("TM-001")
    assert re.findall(r'name="found" value="([^"]+)"', page.source) == sorted(run.code for run in runs)
    site.fault("502_before", "taskPage", count=None)
    await console.post(f"/entries/{entry_id}/verdict", verdict="applied", note="x", found=runs[0].code)
    assert (await site.entry(entry_id))["result"] == runs[0].code


async def test_a_verdict_records_its_note_and_the_recovered_code(site, console):
    entry_id = await in_doubt(site, NIGHTLY)
    path = f"/entries/{entry_id}/verdict"
    assert "at most 4000" in (await console.post(path, verdict="applied", note="长" * 4001)).text
    assert "Choose a verdict" in (await console.post(path, note="x")).text
    refused = await console.post(path, verdict="applied", note="Seen it", result="TE-9")
    assert "not recorded. The platform lists no run" in refused.text and "Seen it" in refused.text
    run = site.sim.station.issue("TM-PERIODIC")[0]
    await console.post(path, verdict="applied", note="Seen\r\n已核实", result=f" {run} ")
    entry = await site.entry(entry_id)
    assert (entry["state"], entry["result"], entry["history"][-1]["detail"]) == (
        "applied",
        run,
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


async def test_a_command_is_not_repeated_while_its_robot_is_locked_out(site, console):
    entry_id = await cleared(site, FORWARD)
    await lock(site)
    await assert_not_offered(site, console, entry_id, "the robot is locked out")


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
    assert "North yard (DOG-001) will walk" in page.text and "Switch North yard to mode 1" in page.text
    assert len(site.sim.arrivals("chargeCtrl")) == 1


async def test_evidence_is_shown_as_text_and_not_as_markup(site, console):
    cancel = ("batchCancelTask", {"taskExecuteCodeList": ["<b>TE-1"]})
    page = await console.post(f"/entries/{await in_doubt(site, cancel)}/look")
    assert '<th scope="row">&lt;b&gt;TE-1</th>' in page.source and "<b>TE-1" not in page.source


async def test_a_not_after_is_shown_unless_it_stands_for_never(site, console):
    console.http.headers["Cookie"] = "station_zone=Asia/Shanghai"
    for not_after, shown in {"2999-06-01T00:00:00Z": ["2999"], "9999-12-31T23:59:59Z": []}.items():
        answer = await site.call(*CHARGE, headers={"Not-After": not_after})
        page = await console.get(f"/entries/{answer.id}")
        assert page.status == 200
        assert re.findall(r'Not-After</dt><dd><time datetime="(\d+)', page.source) == shown
