"""`station-gateway check` against the simulator."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from gateway.simulator import Fault, Options, Simulator
from policies.catalogue import OPERATIONS, Kind
from tests.rocketmq.broker import cluster
from tests.rocketmq.watching import consuming, probe_until

__all__ = ["cluster"]

SETTINGS = """
[platform]
url = "{url}"
access_token = "{token}"
[confirm]
sample_gap = 0.02
"""
FULL = """
position_unit = 1
position_tolerance = 30
mode = {{ key = "controlMode", values = {{ 0 = 0, 1 = 1 }} }}
posture = {{ key = "motionState", lying = "lying", standing = "standing" }}
ptz.CAM-001.home = {{ pan = 0, tilt = 0 }}
ptz.CAM-002 = {{ robot = "DOG-002", pan_key = "ptzPan", tilt_key = "ptzTilt" }}
[cameras.CAM-001]
onvif_url = "{onvif}"
username = "operator"
password = "{password}"
"""


class Checked:
    def __init__(self, sim, folder):
        self.sim, self._file = sim, folder / "gateway.toml"

    async def output(self, *options, more="", **values):
        given = self.sim.options
        defaults = {"url": self.sim.url, "token": given.access_token, "password": given.camera_password}
        self._file.write_text(
            (SETTINGS + more).format(onvif=self.sim.onvif_url("CAM-001"), **defaults | values)
        )
        arguments = ["check", "--config", str(self._file), *options]
        done = await asyncio.to_thread(
            CliRunner(env={"COLUMNS": "250"}).invoke, app, arguments, catch_exceptions=False
        )
        self.status = done.exit_code
        return done.stdout

    async def run(self, more="", **values):
        """Each check's row by its name. `commands` then has each action's."""
        report = json.loads(await self.output("--json", more=more, **values))
        assert report["ok"] == (self.status == 0)
        assert all(row["fix"] for row in report["checks"] if row["status"] != "ok")
        self.commands = {row["action"]: (row["settles"], row["targets"]) for row in report["commands"]}
        return {row["check"]: row for row in report["checks"]}


@pytest.fixture
async def checked(tmp_path):
    async with Simulator(Options(extra_state_keys=True)) as sim:
        yield Checked(sim, tmp_path)


async def test_it_only_reads_and_shows_no_secret(checked, tmp_path):
    shown = await checked.output(more=FULL) + await checked.output("--json", more=FULL)
    assert checked.status == 0
    assert {OPERATIONS[call.path].kind for call in checked.sim.log} == {Kind.QUERY}
    assert all(operation.startswith("Get") for _, operation in checked.sim.onvif_calls)
    assert [file.name for file in tmp_path.iterdir()] == ["gateway.toml"]
    for secret in (checked.sim.options.access_token, checked.sim.options.camera_password, "rtsp:"):
        assert secret not in shown


async def test_the_table_gives_the_fix_beside_the_finding(checked):
    rows = (await checked.output()).splitlines()
    assert any("camera CAM-003" in row and "warn" in row and "Add [cameras.CAM-003]" in row for row in rows)
    assert any("go_to" in row and "never" in row and "confirm.position_unit" in row for row in rows)


async def test_what_can_be_confirmed_follows_the_settings_and_the_site(checked):
    await checked.run()
    assert checked.commands["issue"] == (["applied", "not_applied"], None)
    assert {checked.commands[action][0] == [] for action in ("go_to", "mode", "camera_start", "move")} == {
        True
    }

    checked.sim.station.freeze_position("DOG-003")
    rows = await checked.run(FULL)
    assert (rows["position DOG-001"]["status"], rows["position DOG-003"]["status"]) == ("ok", "warn")
    assert rows["state DOG-001"]["data"]["keys"]["motionState"] == "standing"
    assert checked.commands["go_to"] == (["applied"], ["DOG-001", "DOG-002"])
    assert checked.commands["lie_down"] == (["applied", "not_applied"], ["DOG-001", "DOG-002"])
    assert checked.commands["camera_stop"] == (["applied", "not_applied"], ["CAM-001", "CAM-002"])
    assert checked.commands["camera_reset"][1] == ["CAM-001"]

    await checked.run("[commands]\nauto_clear = false")
    assert checked.commands["issue"] == (["applied"], None)


@pytest.mark.parametrize("refusal", ["http_401", "envelope", "html_500"])
async def test_wrong_credentials_fail(checked, refusal):
    checked.sim.options.bad_credential = refusal
    rows = await checked.run(token="mistyped")
    assert (checked.status, list(rows)) == (1, ["credentials"])
    assert "platform.access_token" in rows["credentials"]["fix"]


async def test_a_missing_context_path_and_a_platform_that_is_down_are_told_apart(checked):
    rows = await checked.run(url=checked.sim.url.removesuffix("/web"))
    assert "context path" in rows["connection"]["fix"]
    checked.sim.order(Fault("outage"))
    assert "can reach it" in (await checked.run())["connection"]["fix"]


async def test_the_clock_is_split_into_zone_and_offset(checked):
    checked.sim.options.utc_offset_hours, checked.sim.options.clock_offset_seconds = -3.5, 120
    clock = (await checked.run())["clock"]
    assert (clock["status"], clock["data"]["zoneMinutes"]) == ("warn", -210)
    assert clock["data"]["offsetSeconds"] == pytest.approx(120, abs=10)
    assert clock["found"].startswith("UTC-03:30")


@pytest.mark.parametrize(
    ("switch", "order", "settles"),
    [("newest_first", "newest first", 2), ("oldest_first", "oldest first", 2), ("shuffled", "unstable", 0)],
)
async def test_the_page_order_is_found(checked, switch, order, settles):
    checked.sim.options.page_order = switch
    checked.sim.station.seed_history(250, days=0.5)
    rows = await checked.run()
    assert rows["page order"]["data"] == {"order": order, "runs": 250}
    assert rows["task scan"]["data"]["complete"] == bool(settles)
    assert len(checked.commands["issue"][0]) == settles


async def test_a_scan_too_slow_for_a_baseline_names_the_setting(checked):
    checked.sim.order(Fault("slow_reply", path="modelPage", seconds=0.1))
    assert "commands.wait" in (await checked.run("[commands]\nwait = 0.2"))["template scan"]["fix"]


async def test_an_offline_robot_fails_alone(checked):
    checked.sim.station.set_offline("DOG-002")
    rows = await checked.run()
    assert (checked.status, rows["state DOG-002"]["status"], rows["state DOG-001"]["status"]) == (
        1,
        "fail",
        "ok",
    )
    assert checked.commands["charge"][1] == ["DOG-001", "DOG-003"]


async def test_named_keys_that_are_not_reported_fail(checked):
    checked.sim.options.extra_state_keys = False
    rows = await checked.run(FULL)
    assert "controlMode, motionState" in rows["state DOG-001"]["fix"]
    assert "ptzPan, ptzTilt" in rows["camera CAM-002"]["fix"]


async def test_each_fault_of_a_camera_is_named(checked):
    rows = await checked.run(FULL + '[cameras.CAM-9]\nonvif_url = "{onvif}"', password="mistyped")
    assert "refused the username or password" in rows["camera CAM-001"]["found"]
    assert "no such camera" in rows["camera CAM-9"]["found"]

    checked.sim.options.onvif_omit = {"move_status"}
    assert (await checked.run(FULL))["camera CAM-001"]["status"] == "warn"
    assert checked.commands["camera_start"][0] == ["applied"]


@pytest.mark.parametrize(
    ("switch", "value", "words"),
    [
        ("onvif_status", "unknown", "reports an error"),
        ("onvif_status", "nan", "not a number"),
        ("onvif_space", "vendor", "unknown space"),
    ],
)
async def test_a_camera_that_gives_no_evidence_is_named(checked, switch, value, words):
    setattr(checked.sim.options, switch, value)
    row = (await checked.run(FULL))["camera CAM-001"]
    assert (row["status"], "No evidence" in row["found"], words in row["found"]) == ("warn", True, True)
    assert "CAM-001" not in checked.commands["camera_stop"][1]


async def test_a_camera_in_degrees_clears_no_start(checked):
    checked.sim.options.onvif_space = "degrees"
    row = (await checked.run(FULL.replace("ptz.CAM-002", "# ")))["camera CAM-001"]
    assert (row["status"], row["data"]["space"]) == ("ok", "degrees")
    assert checked.commands["camera_start"] == (["applied"], ["CAM-001"])


async def test_a_broker_out_of_reach_fails(checked, unused_tcp_port):
    rows = await checked.run(f'[rocketmq]\nname_server = "127.0.0.1:{unused_tcp_port}"\ngroup = "g"')
    assert (checked.status, "rocketmq.name_server" in rows["broker"]["fix"]) == (1, True)


async def test_another_consumer_in_the_group_fails(checked, cluster):
    topic = await asyncio.to_thread(cluster.create_topic, queues=2)
    table = f'[rocketmq]\nname_server = "{cluster.name_server}"\ngroup = "shared"\ntopic = "{{}}"'
    assert (await checked.run(table.format("absent")))["broker"]["status"] == "warn"
    row = (await checked.run(table.format(topic)))["broker"]
    assert (row["status"], row["data"]["queues"]) == ("ok", 2)

    where = cluster.name_server, "shared", topic
    async with consuming(*where), consuming(*where):
        await probe_until(lambda report: len(report.own_consumers) == 2, *where)
        row = (await checked.run(table.format(topic)))["broker"]
    assert (row["status"], row["data"]["gateways"]) == ("warn", 2)

    with cluster.java_member("shared", topic) as member:
        await probe_until(lambda report: report.other_consumers, cluster.name_server, "shared", topic)
        row = (await checked.run(table.format(topic)))["broker"]
    assert (row["status"], row["data"]["otherConsumers"]) == ("fail", [member])
