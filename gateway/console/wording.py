"""Commands, states and actors in an operator's words."""

from collections.abc import Iterable
from dataclasses import dataclass

from gateway.console.language import Language
from gateway.inventory import Inventory
from policies.command import Command
from policies.entry import Alert, say
from policies.lockouts import Lockout
from policies.states import State

STATES = {
    State.SENDING: say("Being sent"),
    State.SUCCEEDED: say("Succeeded"),
    State.REJECTED: say("Rejected"),
    State.NOT_SENT: say("Not sent"),
    State.UNKNOWN: say("Unknown"),
    State.NEEDS_REVIEW: say("Needs review"),
    State.APPLIED: say("Applied"),
    State.NOT_APPLIED: say("Not applied"),
    State.PARTIAL: say("Partly applied"),
    State.MOOT: say("Moot"),
}
ALERTS = {
    Alert.REPLY_DIFFERS: say("The reply contradicts the verdict"),
    Alert.LATE_EFFECT: say("It took effect late"),
    Alert.MAY_FOLLOW_STOP: say("A command may follow a stop"),
    Alert.CONFIRMER: say("Check the equipment"),
    Alert.STOP_AFTER_FAILED: say("A timed stop failed"),
    Alert.STOP_FAILED: say("A stop did not get through"),
    Alert.CLEARING_SUSPENDED: say("Automatic clearing is suspended"),
}
ENDINGS = {
    None: say("Under way"),
    "ended": say("Ended by {who}"),
    "replaced": say("Ended by its driver's next drive"),
    "silence": say("Ended by its driver's silence"),
    "lockout": say("Ended by a lockout of {who}"),
    "stop": say("Ended by a stop from {who}"),
    "restart": say("Ended by a restart of the gateway"),
}
LINKS = {"platform": say("Platform"), "ledger": say("Ledger"), "broker": say("Message broker")}
STATUSES = {
    "connecting": say("connecting"),
    "connected": say("connected"),
    "reconnecting": say("unreachable"),
    "disconnected": say("disconnected"),
    "error": say("failing"),
}

_SEE_RUNS = say("On the platform, find the run in the task list. Include runs that are not executed yet.")
_SEE_TEMPLATES = say("On the platform, find the template in the template list.")
_SEE_REST = say("Look at the robot or its video. If it still moves, stop it first.")
_SEE_TRIP = say("Find the robot. If it stands still, check whether something blocks its way.")
_SEE_STANCE = say("Look at the robot or its remote control for its posture and mode.")
_SEE_VIDEO = say("Watch the camera's video for a few seconds. If the picture moves, stop the camera first.")
_SEE_UNLISTED = say(
    "The gateway does not know what this command does. Ask its caller what should have changed."
)

_ACTIONS = {
    "issue": (
        say("Start the patrol “{name}”"),
        say(
            "On the platform, look for a run of this template from that time. Include runs that are not executed yet."
        ),
    ),
    "create": (say("Create the template “{name}”"), _SEE_TEMPLATES),
    "enable": (say("Enable the template “{name}”"), _SEE_TEMPLATES),
    "disable": (say("Disable the template “{name}”"), _SEE_TEMPLATES),
    "delete": (say("Delete from the templates: {name}"), _SEE_TEMPLATES),
    "pause": (say("Pause the run “{name}”"), _SEE_RUNS),
    "resume": (say("Resume the run “{name}”"), _SEE_RUNS),
    "stop": (say("Stop the run “{name}”"), _SEE_RUNS),
    "cancel": (say("Cancel runs: {name}"), _SEE_RUNS),
    "task_other": (say("Send unlisted command {command} to the run “{name}”"), _SEE_UNLISTED),
    "charge": (say("Send {name} to charge"), _SEE_TRIP),
    "cancel_charge": (say("Cancel the return of {name} to its charger"), _SEE_REST),
    "charge_other": (say("Send unlisted charging command {command} to {name}"), _SEE_UNLISTED),
    "go_to": (say("Send {name} to the point ({x}, {y})"), _SEE_TRIP),
    "cancel_motion": (say("Halt {name}"), _SEE_REST),
    "move": (say("Steer {name}: {way}"), _SEE_REST),
    "mode": (say("Switch {name} to mode {value}"), _SEE_STANCE),
    "lie_down": (say("Make {name} lie down"), _SEE_STANCE),
    "stand_up": (say("Make {name} stand up"), _SEE_STANCE),
    "robot_other": (say("Send unlisted command {command} to {name}"), _SEE_UNLISTED),
    "camera_start": (say("Start {name}: {way}"), _SEE_VIDEO),
    "camera_stop": (say("Stop {name}: {way}"), _SEE_VIDEO),
    "autofocus": (say("Autofocus {name}"), say("Check on the camera's video whether the picture is sharp.")),
    "camera_reset": (say("Return {name} to its home pose"), _SEE_VIDEO),
    "camera_other": (say("Send unlisted command {command} to {name}"), _SEE_UNLISTED),
}
_STEPS = {
    1: say("forward"),
    2: say("back"),
    3: say("turn left"),
    4: say("turn right"),
    11: say("step left"),
    12: say("step right"),
}
_TURNS = {
    1: say("tilt up"),
    2: say("tilt down"),
    3: say("pan left"),
    4: say("pan right"),
    5: say("up and left"),
    6: say("up and right"),
    7: say("down and left"),
    8: say("down and right"),
}
_LENS = {1: say("zoom in"), 2: say("zoom out"), 3: say("focus"), 4: say("focus"), 5: say("focus")}
_ACTORS = {
    "gateway": say("the gateway"),
    "platform": say("the platform"),
    "caller": say("caller {name}"),
    "confirmer": say("the gateway's check"),
    "operator": say("operator {name}"),
}


@dataclass(frozen=True, slots=True)
class Wording:
    language: Language
    inventory: Inventory

    def command(self, command: Command) -> str:
        name = self.language.listing(command.targets, name=self.inventory.name)
        values = {**command.fields, "name": name, "way": self._way(command)}
        return self.language.say(_ACTIONS[command.action][0], **values)

    def check(self, command: Command) -> str:
        """What to look at in the field."""
        return self.language.say(_ACTIONS[command.action][1])

    def equipment(self, command: Command) -> list[str]:
        """The robots or cameras that act on it, each with its code. Empty if they are not known."""
        if command.moves_equipment:
            return [*map(self.with_code, command.targets)]
        return [*map(self.robot, self.inventory.robots_of(command))]

    def with_code(self, target: str) -> str:
        """Its name and code, or the code alone where no name is known."""
        name, code = self.inventory.name(target), target.partition(":")[2]
        return code if name == code else f"{name} ({code})"

    def robot(self, code: str | None) -> str:
        """What a lockout or a drive is for."""
        return self.with_code(f"robot:{code}") if code else self.language.say("The whole site")

    def locked(self, lockouts: Iterable[Lockout]) -> str:
        """What these lockouts cover, the whole site first. One of an unverified robot covers the site."""
        robots = {lockout.robot if lockout.robot and lockout.is_listed else "" for lockout in lockouts}
        return self.language.listing(sorted(robots), name=self.robot)

    def drive(self, robot: str, driver: str) -> str:
        return self.language.say("Drive of {name} by {who}", name=self.robot(robot), who=driver)

    def state(self, state: State) -> str:
        return self.language.say(STATES[state])

    def actor(self, by: str) -> str:
        kind, _, name = by.partition(":")
        return self.language.say(_ACTORS[kind], name=name)

    def _way(self, command: Command) -> str:
        unit, code = command.fields.get("ctrlType"), command.fields.get("command", 0)
        ways = _STEPS if unit is None else _TURNS if unit == 3 else _LENS
        way = self.language.say(ways[code]) if code in ways else str(code)
        return self.language.say("{way} (infrared)", way=way) if unit == 5 else way


IN_OLDER_HISTORIES = (
    say("A stop came after its first try, so it was never sent."),
    say("Its timed stop was dropped: a stop or a newer start came first."),
    say("Its timed stop was not acknowledged. The camera may still be moving."),
    say("Its timed stop was sent."),
    say("The platform refused it with an HTTP error."),
)
"""Sentences that only ledgers of format 0001 hold. Naming them keeps their translations."""
