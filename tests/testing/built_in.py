"""The trials of the built-in confirmers, on a site that gives each of them something to read."""

from importlib.metadata import entry_points

from gateway.plugins import GROUP
from gateway.testing.trials import trials_of

SITE = {
    "sim": {"extra_state_keys": True},
    "confirm": {
        "mode": {"key": "controlMode", "values": {"0": "0", "1": "1"}},
        "posture": {"key": "motionState", "lying": "lying", "standing": "standing"},
        "ptz": {
            "CAM-001": {
                "robot": "DOG-001",
                "pan_key": "ptzPan",
                "tilt_key": "ptzTilt",
                "home": {"pan": 0, "tilt": 0},
            }
        },
    },
}
TRIALS = [
    trial
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name)
    for trial in trials_of(point.load(), **SITE)
]
