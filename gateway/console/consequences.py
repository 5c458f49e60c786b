"""What sending a command will do, for the question that comes before it."""

from confirmers.runs import IMMEDIATE
from gateway.console.wording import Wording
from policies.command import Command
from policies.entry import say

_MOVES = say("{equipment} will move. Check that nobody is in the way.")
_RECORDS = say("It changes templates on the platform, and starts no patrol.")
_UNLISTED = say("The gateway does not know what this command does. {equipment} may move.")
_ENDS_RUN = say(
    "It ends the run. {equipment} stops only if it is on that run, and may then begin a waiting one."
)
_BY_ACTION = {
    "issue": say("{equipment} will patrol: at once or at the planned times, as the template says."),
    "create": _RECORDS,
    "delete": _RECORDS,
    "enable": _RECORDS,
    "disable": say(
        "It turns the template off and removes its waiting runs. Do not count on it to end a patrol."
    ),
    "pause": say("It pauses the run. {equipment} stops only if it is on that run."),
    "resume": say("If the run is paused, {equipment} will move on. Check that nobody is in the way."),
    "stop": _ENDS_RUN,
    "cancel": _ENDS_RUN,
    "charge": say(
        "{equipment} will walk to its charger, unless it is there. Check that nobody is in the way."
    ),
    "cancel_charge": say(
        "It cancels the return of {equipment} to its charger. Do not count on it to stop other motion."
    ),
    "cancel_motion": say(
        "It cancels the steering or the trip of {equipment}, even a newer one. Do not count on it to end a patrol."
    ),
    "go_to": _MOVES,
    "move": _MOVES,
    "mode": say("{equipment} will change its control mode. It is not sent anywhere."),
    "lie_down": say("{equipment} will lie down where it is. Check that nobody is close to it."),
    "stand_up": say("{equipment} will stand up where it is. Check that nobody is close to it."),
    "camera_start": say("The view of {equipment} will keep changing until it is stopped. No robot moves."),
    "camera_stop": say("It stops this one motion of {equipment}. It stops no robot."),
    "autofocus": say("{equipment} will focus. No robot moves."),
    "camera_reset": say("{equipment} will turn to its home pose. No robot moves."),
    **dict.fromkeys(("task_other", "charge_other", "robot_other", "camera_other"), _UNLISTED),
}
_AT_ONCE = say("{equipment} will set off now, or after its present run. Check that nobody is in the way.")
_SCHEDULED = say("It starts the template's schedule. {equipment} will patrol at the planned times.")


def consequence(words: Wording, command: Command, baseline: object = None) -> str:
    """What sending it will do, in a sentence. An issue's `baseline` tells whether its template runs at once."""
    language, sentence = words.language, _BY_ACTION[command.action]
    if command.action == "issue" and isinstance(baseline, dict) and baseline.get("plan") is not None:
        sentence = _AT_ONCE if baseline["plan"] == IMMEDIATE else _SCHEDULED
    equipment = language.listing(words.equipment(command), 10)
    return language.say(
        sentence, equipment=equipment or language.say("The robot (the platform has not told which)")
    )
