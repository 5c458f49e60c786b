"""Each robot's state keys and position, and each camera's pose."""

import re

from confirmers import NoEvidence, Site, telemetry
from confirmers.ptz import Unit
from confirmers.settings import PtzSettings
from confirmers.spaces import Space
from gateway.check.report import Result, Status

_SECRET_KEY = re.compile("pass|pwd|secret|token|url", re.IGNORECASE)


async def robot_state(site: Site, robot: str) -> Result:
    state = await telemetry.state(site, robot)
    shown = {key: "(hidden)" if _SECRET_KEY.search(key) else value for key, value in state.items()}
    named = [table.key for table in (site.settings.mode, site.settings.posture) if table]
    result = Result(
        check=f"state {robot}",
        status=Status.OK,
        found=", ".join(f"{key}={value}" for key, value in shown.items()) or "No keys.",
        data={"keys": {**shown}},
    )
    if missing := [key for key in named if key not in state]:
        result.status = Status.FAIL
        result.fix = f"It does not report {', '.join(missing)}. Correct confirm.mode or confirm.posture."
    elif state.get(telemetry.CHARGE_KEY) not in ("0", "1"):
        result.status = Status.WARN
        result.fix = f"It does not report {telemetry.CHARGE_KEY}. Check that it is online."
    return result


async def robot_position(site: Site, robot: str) -> Result:
    check = f"position {robot}"
    first = await telemetry.position(site, robot)
    second = await telemetry.next_position(site, robot, first)
    if second is None:
        return Result(
            check=check,
            status=Status.WARN,
            found="Its time does not advance." if first else "The platform has none.",
            fix="Check that the robot is online. If it reports rarely, raise confirm.sample_gap.",
            data={"fresh": False},
        )
    found = f"Fresh: x={second.x:g}, y={second.y:g}, as reported."
    return Result(
        check=check, status=Status.OK, found=found, data={"fresh": True, "x": second.x, "y": second.y}
    )


async def camera(site: Site, code: str, *, listed: bool) -> Result:
    result = Result(check=f"camera {code}", status=Status.FAIL, found="The platform has no such camera.")
    if not listed:
        result.fix = "Name its settings by the `code` that streamPage gives."
        return result
    settings = site.settings.ptz.get(code) or PtzSettings()
    try:
        head = await Unit(site, code, settings, ("pan", "tilt")).sample()
        lens = await Unit(site, code, settings, ("zoom",)).sample()
    except NoEvidence as error:
        result.found = f"Cannot be read: {error}."
        result.fix = f"Check that it is online, and the address and login in [cameras.{code}]."
        return result
    sample = head or lens
    if sample is None:
        result.status, result.found = Status.WARN, "Nothing reports its pose."
        result.fix = f"Add [cameras.{code}] with onvif_url, username and password."
        return result

    source = "ONVIF" if sample.direct else "Robot state"
    unit = ", in degrees" if sample.space is Space.DEGREES else ""
    result.found = (
        f"{source}{unit}: {', '.join(f'{axis}={at:g}' for axis, at in sample.pose.items()) or 'no pose'}."
    )
    move_status = bool(head and head.moving is not None)
    result.data = {
        "source": source,
        "pose": {**sample.pose},
        "moveStatus": move_status,
        "space": sample.space,
    }
    keys = {"pan": settings.pan_key, "tilt": settings.tilt_key, "zoom": settings.zoom_key}
    if not sample.direct and (
        missing := [key for axis, key in keys.items() if key and axis not in sample.pose]
    ):
        result.fix = f"No number, or an alarm, for {', '.join(missing)}. Correct [confirm.ptz.{code}]."
    elif sample.flaw:
        result.status = Status.WARN
        parts = {"head": "pan", "zoom": "zoom"}
        blind = " or ".join(part for part, axis in parts.items() if axis not in sample.pose)
        result.found += f" No evidence of its {blind}: {sample.flaw}."
        result.fix = "Clear the camera's fault, or choose a `profile` that uses the generic position spaces."
    elif sample.direct and (len(sample.pose) < len(keys) or not move_status):
        result.status = Status.WARN
        result.fix = "Its status lacks a position or MoveStatus. Try another `profile`, or newer firmware."
    else:
        result.status = Status.OK
    return result
