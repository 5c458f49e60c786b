"""Runs whose every call and fault a test writes out."""

from dataclasses import replace

from tests.proof.callers import Habits
from tests.proof.evidence import Evidence
from tests.proof.oracles import violations_in
from tests.proof.report import story_of
from tests.proof.site import confirm_settings
from tests.sim.loop import now
from tests.sim.plan import Plan
from tests.sim.run import Run, simulate

ISSUE = ("issue", "issue", {"taskCode": "TM-001"}, ["TM-001"])
HALT = ("cancel_motion", "controlDog", {"dogCode": "DOG-002", "type": 2, "command": 0}, ["DOG-002"])
PAN = (
    "camera_start",
    "cameraCtrl",
    {"cameraCode": "CAM-002", "ctrlType": 3, "command": 3, "value": 1},
    ["CAM-002"],
)


def pan(**fields):
    """Another command for the camera of `PAN`."""
    body = PAN[2] | fields
    return "camera_start" if body["value"] else "camera_stop", PAN[1], body, PAN[3]


def go_to(x):
    return (
        "go_to",
        "setPosToDog",
        {"dogCode": "DOG-002", "edgeCode": "EDGE-002-1", "x": x, "y": 0},
        ["DOG-002"],
    )


def switch(action, flag):
    return action, "switchTaskModelStatus", {"taskCode": "TM-001", "isEnable": flag}, ["TM-001"]


def play(script, *, machines=1, kind=Run, **options):
    """The round of `await script(run)`, on a site with one yard and no faults of its own."""
    plan = replace(
        Plan.of(0),
        habits=Habits(platform_faults=0, network_faults=0, patience=30, yards=1),
        options={"robots": 2, "extra_state_keys": True, **options},
        confirm=confirm_settings(1),
        rate_limit=0,
        machines=machines,
        one_disk=False,
        flaws=False,
        strays=0,
        platform_delay=0.01,
        database_delay=0.001,
    )
    return simulate(plan, script, kind).round


def intend(run, command, **wishes):
    return run.callers.intend("planner", *command, **wishes)


async def attempt(run, intent, fault=None, **how):
    """Make one try of an intent, with a fault at the platform if one is named. Returns the try."""
    this = intent.new_try(now())
    if fault:
        await run.network.order(kind=fault, request_id=this.request_id, **how)
    await run.callers.send(intent, this, intent.headers, run.world.dice("script"))
    return this


def stories(round_):
    """The story of each violation."""
    evidence = Evidence(round_)
    return [story_of(evidence, violation) for violation in violations_in(evidence)]
