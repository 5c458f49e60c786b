"""The site that a round plays on: the simulator's switches, and what the confirmers are told of it."""

from tests.proof.truth import POSITION_NOISE, POSITION_TOLERANCE

SWITCHES = {
    "page_order": ["newest_first", "oldest_first"] * 2 + ["shuffled"],
    "null_issue_data": [False, False, False, True],
    "null_create_data": [False, False, True],
    "not_found": ["failure", "null"],
    "cancelled_rows": ["terminated", "vanish"],
    "wrong_state": ["refuse", "accept"],
    "repeated_command": ["accept", "refuse"],
    "end_day_included": [True, False],
    "unique_template_names": [False, True],
    "utc_offset_hours": [8, 0, -5],
}


def confirm_settings(yards):
    """The `[confirm]` table of a site that names every state key and unit."""
    return {
        "position_unit": 1,
        "position_tolerance": POSITION_TOLERANCE,
        "position_noise": POSITION_NOISE,
        "mode": {"key": "controlMode", "values": {"0": "0", "1": "1"}},
        "posture": {"key": "motionState", "lying": "lying", "standing": "standing"},
        "ptz": {
            f"CAM-{n:03}": {"robot": f"DOG-{n:03}", "pan_key": "ptzPan", "tilt_key": "ptzTilt"}
            | {"home": {"pan": 0, "tilt": 0}}
            for n in range(yards + 1, 2 * yards + 1)
        },
    }
