"""The oracles of a round with lockouts and drives: their own, and all the usual ones."""

from tests.proof import oracles, report
from tests.sim.access import drive_checks, lockout_checks
from tests.sim.access.record import PLATFORM

ORACLES = (
    lockout_checks.nothing_leaves,
    lockout_checks.nothing_fires_on_release,
    lockout_checks.refused_for_a_reason,
    lockout_checks.only_owner_or_operator,
    lockout_checks.terminates_nothing,
    lockout_checks.stop_leaves_it_at_rest,
    lockout_checks.begun_runs_are_alerted,
    lockout_checks.no_false_alert,
    drive_checks.nobody_else_moves_it,
    drive_checks.in_use_for_a_reason,
    drive_checks.newest_step_wins,
    drive_checks.one_on_the_wire,
    drive_checks.steps_are_prompt,
    drive_checks.lost_steps_are_stopped,
    drive_checks.steps_block_nothing,
    drive_checks.the_drive_goes_on,
    drive_checks.silence_stops_the_robot,
    drive_checks.ends_for_its_causes,
)


def violations_in(evidence):
    """What the platform starts by itself is not the gateway's to record."""
    usual = oracles.violations_in(evidence)
    usual = [e for e in usual if not (e.check == "recorded" and e.intent.caller == PLATFORM)]
    return usual + [violation for oracle in ORACLES for violation in oracle(evidence)]


def story_of(evidence, violation):
    """The usual story, with the calls for lockouts and drives of that time among its lines."""
    head, *lines = report.story_of(evidence, violation).split("\n")
    if not lines:
        return head
    start, robots = violation.intent.tries[0].sent_at, evidence.robots(violation.intent)
    since, until = (float(line.split()[0]) for line in (lines[0], lines[-1]))
    for claimed in (e for e in (*evidence.holds, *evidence.rides) if e.covers(robots)):
        for verb, calls in (("begins", claimed.begins), ("ends", claimed.ends)):
            for caller, this, _ in (
                e for e in calls if since - 30 < (e.this.received_at or 0) - start < until
            ):
                what = f"{caller} {verb} it for {claimed.robot or 'the site'} at {this.instance}"
                lines.append(f"{this.received_at - start:9.3f} {claimed.name:<7} {what}")
                if this.answered:
                    lines.append(
                        f"{this.closed_at - start:9.3f} {claimed.name:<7} is given {this.answered[:3]}"
                    )
    return "\n".join([head, *sorted(lines, key=lambda line: float(line.split()[0]))])
