"""Every oracle, for the simulation and the campaign alike. Each takes `Evidence` and yields violations."""

from tests.proof import checks, sending_checks, stop_checks

ORACLES = (
    checks.one_attempt,
    checks.acts_once,
    checks.recorded_first,
    checks.verdicts,
    checks.answers,
    checks.client_errors,
    checks.late_effects_alert,
    checks.comes_to_rest,
    sending_checks.in_order_of_arrival,
    sending_checks.one_holder,
    sending_checks.never_sent_late,
    sending_checks.nobody_left_waiting,
    stop_checks.never_held_back,
    stop_checks.never_undone,
    stop_checks.timed_stops,
)


def violations_in(evidence):
    return [violation for oracle in ORACLES for violation in oracle(evidence)]
