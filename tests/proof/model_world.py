"""The model's own world: a platform with one template and one robot, that keeps the promise's one condition.

It acts on a request, and shows it, within `SETTLE` of the connection's end, or never.
"""

from dataclasses import dataclass

from policies.command import Command
from policies.judgement import Finding, Judgement

SETTLE = 10
COMMANDS = {
    "issue": Command.of("issue", {"taskCode": "TM"}),
    "enable": Command.of("switchTaskModelStatus", {"taskCode": "TM", "isEnable": 1}),
    "disable": Command.of("switchTaskModelStatus", {"taskCode": "TM", "isEnable": 0}),
    "move": Command.of("controlDog", {"dogCode": "DOG", "type": 2, "command": 1, "value": "0.3"}),
    "cancel_motion": Command.of("controlDog", {"dogCode": "DOG", "type": 2, "command": 0}),
}
STOP_OF = {"issue": "disable", "enable": "disable", "move": "cancel_motion"}


@dataclass(eq=False)
class Request:
    """A command that has left the gateway."""

    entry_id: str
    action: str
    wish: object
    sent_at: float
    ended_at: float | None = None
    """When its connection ended."""
    acted_at: float | None = None
    lost: bool = False
    shown: bool = False
    made: str | None = None

    @property
    def is_on_its_way(self):
        return self.acted_at is None and not self.lost


class World:
    def __init__(self):
        self.now = 1000.0
        self.requests = {}
        self._acts = []

    def tick(self):
        self.now += 0.001
        return self.now

    def act(self, request, *, shown):
        request.acted_at, request.shown = self.tick(), shown
        request.made = f"RUN-{len(self._acts)}" if request.action == "issue" else None
        self._acts.append(request)

    def pass_time(self, seconds):
        self.now += seconds
        for request in self.requests.values():
            if request.ended_at is not None and self.now > request.ended_at + SETTLE - 0.5:
                request.lost, request.shown = request.acted_at is None, True

    def was_enabled(self, since, until):
        """Each value that the template's flag truly had in that time."""
        switches = [each for each in self._acts if each.action in ("enable", "disable")]
        before = [True, *(each.action == "enable" for each in switches if each.acted_at <= since)]
        return {before[-1], *(each.action == "enable" for each in switches if since < each.acted_at <= until)}

    def runs_shown(self):
        return [each.made for each in self._acts if each.made and each.shown]

    def _is_shown_enabled(self):
        switches = [each.action for each in self._acts if each.shown and each.action in ("enable", "disable")]
        return switches[-1:] != ["disable"]

    def baseline(self, command):
        return self.runs_shown() if command.makes else self._is_shown_enabled()

    def judge(self, entry, neighbours, quiet):
        """A plain confirmer. It compares a read with the baseline, and leaves lagging reads to the rules."""
        action = entry.command.action
        if action == "issue":
            taken = {other.result for other in neighbours}
            new = [run for run in self.runs_shown() if run not in entry.baseline and run not in taken]
            rivals = [other for other in neighbours if other.command.makes and not other.result]
            if not new:
                return Judgement(finding=Finding.NOT_APPLIED, summary="No new run.")
            if len(new) == 1 and not rivals:
                return Judgement(finding=Finding.APPLIED, summary="One new run.", result=new[0])
        elif action in ("enable", "disable"):
            matches = self._is_shown_enabled() == (action == "enable")
            if matches and action == "enable" and entry.baseline and not quiet:
                return Judgement(finding=Finding.NOT_YET, summary="It was so before.")
            return Judgement(finding=Finding.APPLIED if matches else Finding.NOT_APPLIED, summary="The flag.")
        return Judgement(finding=Finding.ASK_PERSON, summary="Nothing shows it.")
