"""What really happened: the simulator's log, and the state of the equipment at any moment, replayed from it."""

import asyncio
import contextlib
import math
from collections import defaultdict
from types import SimpleNamespace

from gateway.simulator import Options
from gateway.simulator.commands import COMMANDS
from gateway.simulator.fields import Fields
from gateway.simulator.station import Station
from gateway.simulator.station.refusal import Refusal
from tests.proof.equipment import motion_of

POSITION_TOLERANCE = 5
POSITION_NOISE = 2
"""Centimetres."""
_PAGE = 1000


class Arrival(SimpleNamespace):
    """A record of the log, with the fields that docs/simulator.md lists, and what is known of its way.

    `left_at` is when the gateway sent it. The campaign does not see that, and takes the time of its arrival.
    """

    # Only the simulation sees these.
    sender = None
    """The gateway process that sent it."""
    dialled_at = None
    """When that process began to connect."""
    left_by_wall = None
    """What its system clock read when the first byte left."""
    ended_at = None
    """When the connection ended."""

    @property
    def acted(self):
        return self.acted_at is not None

    @property
    def took_effect(self):
        """Some platforms accept, and ignore, a command for a run in the wrong state."""
        return bool(self.changed) or (self.accepted and self.path not in ("taskCtrl", "batchCancelTask"))

    @property
    def is_pending(self):
        may_wait = self.fault in (None, "act_late", "hold", "proxy_timeout", "freeze")
        return may_wait and not self.acted and self.refusal is None


class Log:
    """The commands in the simulator's log, followed as it grows."""

    def __init__(self, sim):
        self._sim = sim
        self._reading = asyncio.Lock()
        self._pending = set()
        self.length = 0
        self.commands = {}
        self.by_request = defaultdict(list)

    async def catch_up(self):
        async with self._reading:
            for seq in list(self._pending):
                [record] = await self._sim.control("GET", "/log", after=seq - 1, limit=1)
                self._keep(record)
            while True:
                page = await self._sim.control("GET", "/log", after=self.length, limit=_PAGE)
                self.length += len(page)
                for record in page:
                    if record["path"] in COMMANDS:
                        self._keep(record)
                if len(page) < _PAGE:
                    return

    def _keep(self, record):
        seq = record["seq"]
        if seq not in self.commands:
            self.commands[seq] = Arrival(left_at=record["time"])
            self.by_request[record["request_id"]].append(self.commands[seq])
        vars(self.commands[seq]).update(record)
        (self._pending.add if self.commands[seq].is_pending else self._pending.discard)(seq)


def ever_held(questions, arrivals, options):
    """For each `(test, intent, since, until)`: whether `test(station, intent)` was true at some time in between.

    The log is played on a fresh station, which is asked at both ends and around each command on the targets.
    """
    if not questions:
        return []
    acted = sorted((arrival for arrival in arrivals if arrival.acted), key=lambda arrival: arrival.acted_at)
    agenda = [(arrival.acted_at, 1, index) for index, arrival in enumerate(acted)]
    for index, (_, _, since, until) in enumerate(questions):
        agenda += [(since, 0, index), (until, 2, index)]
    agenda.sort()
    now = agenda[0][0] if agenda else 0
    station = Station(Options(**options, clock=lambda: now))
    answers, asking = [False] * len(questions), set()

    def ask():
        for index in list(asking):
            test, intent, *_ = questions[index]
            if test(station, intent):
                answers[index] = True
                asking.discard(index)

    for now, kind, index in agenda:  # noqa: B007 - the station's clock reads it
        station.timeline.advance()
        if kind == 0:
            asking.add(index)
        ask()
        if kind == 1:
            _play(station, acted[index])
            ask()
        elif kind == 2:
            asking.discard(index)
    return answers


def _play(station, arrival):
    with station.journal.recording(lagging=False) as effect, contextlib.suppress(Refusal):
        options = {"dispatch_fails": True} if arrival.fault == "dispatch_fails" else {}
        COMMANDS[arrival.path](station, Fields(arrival.fields), **options)
    assert effect.made == arrival.made, f"the replay has left the log at {arrival}"


def goal_holds(station, intent):
    """Whether the state that an absolute command names is the true one."""
    body, code = intent.body, intent.targets[0]
    robot, camera = station.robots.get(code), station.cameras.get(code)
    match intent.action:
        case "enable" | "disable":
            return code in station.templates and station.templates.get(code).enabled == body["isEnable"]
        case "delete":
            return not any(code in station.templates for code in intent.targets)
        case "pause" | "resume":
            return station.executions[code].status == {"pause": "3", "resume": "2"}[intent.action]
        case "stop" | "cancel":
            return is_pointless(station, intent)
        case "charge":
            return robot.charging
        case "go_to":
            return math.dist(robot.pose[:2], (body["x"], body["y"])) <= POSITION_TOLERANCE
        case "cancel_motion":
            return robot.activity not in ("point", "move")
        case "cancel_charge":
            return robot.activity != "charge"
        case "mode":
            return robot.mode == body["value"]
        case "lie_down" | "stand_up":
            return robot.posture == {"lie_down": "lying", "stand_up": "standing"}[intent.action]
        case "camera_start":  # A read shows that it turns, and not who started it.
            return camera.running.get(body["ctrlType"]) == body["command"]
        case "camera_stop":
            return motion_of(camera, body["ctrlType"]) is None
        case "camera_reset":
            return round(max(abs(camera.aim.pan), abs(camera.aim.tilt)), 4) <= 0.01  # As it is reported.
    return False


def is_pointless(station, intent):
    """Whether there is nothing left for the command to do, so that `moot` is the truth."""
    match intent.action:
        case "pause" | "resume" | "stop" | "cancel":
            return all(station.executions[code].status in "14" for code in intent.targets)
        case "enable" | "disable" | "delete":
            return not any(code in station.templates for code in intent.targets)
    return goal_holds(station, intent)
