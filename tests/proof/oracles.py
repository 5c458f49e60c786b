"""Every oracle, for the simulation and the campaign alike. Each takes `Evidence` and yields violations."""

from tests.proof import answer_checks, checks, endings, owed_checks, sending_checks, stop_checks

ORACLES = (
    checks.one_attempt,
    checks.acts_once,
    checks.recorded_first,
    checks.verdicts,
    checks.late_effects_alert,
    checks.comes_to_rest,
    sending_checks.in_order_of_arrival,
    sending_checks.one_holder,
    sending_checks.never_sent_late,
    sending_checks.nobody_left_waiting,
    stop_checks.never_held_back,
    stop_checks.never_undone,
    owed_checks.timed_stops,
    owed_checks.accepted_stops_are_pursued,
    answer_checks.answers,
    answer_checks.client_errors,
    answer_checks.wanted_patrols_run,
    answer_checks.superseded_for_a_reason,
    endings.still_after_a_stop,
    endings.newest_in_force,
    endings.success_is_of_this_call,
    endings.no_needless_alert,
    endings.own_stops_spare_newer_work,
)


def violations_in(evidence):
    return [violation for oracle in ORACLES for violation in oracle(evidence)]
