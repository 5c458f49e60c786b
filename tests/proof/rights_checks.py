"""Whether limited tokens kept to their limits, judged from what reached the platform and whose it truly was."""

from tests.proof.record import intent_number

_HARMLESS = {"pause", "cancel_motion", "cancel_charge", "camera_stop"}


def true_robots(station, fields):
    """The robots that a command's body bears on, deleted templates and vanished runs included."""
    if "dogCode" in fields:
        return {fields["dogCode"]}
    if "cameraCode" in fields:
        return {code for code, robot in station.robots.items() if robot.camera.code == fields["cameraCode"]}
    if "pointCodes" in fields:
        return {station.points[code]["dogCode"] for code in fields["pointCodes"].split(",")}
    things = station.templates._by_code | station.executions
    codes = fields.get("taskCodes") or fields.get("taskExecuteCodeList")
    codes = codes or [fields.get("taskCode") or fields["taskExecuteCode"]]
    return {robot for code in codes for robot in things[code].robots}


def trespasses(station, arrivals, intents, rights, *, reads_failed):
    """A line for each command that arrived and should not have, and each 403 that hid an effect.

    `rights` has each caller's role and limits. Only while `reads_failed` may a harmless stop pass unchecked.
    """
    for arrival in arrivals:
        if not arrival.request_id[0].isdigit() or "." not in arrival.request_id:
            continue  # One of the gateway's own stops.
        intent = intents[intent_number(arrival.request_id)]
        (role, limits), robots = rights[intent.caller], true_robots(station, arrival.fields)
        what = f"{intent.caller}'s {intent.action} {arrival.fields}"
        is_harmless = intent.action in _HARMLESS
        is_excused = is_harmless and reads_failed and "dogCode" not in arrival.fields
        if role == "guard" and not is_harmless:
            yield f"{what} is not for a guard"
        if limits.operations and arrival.path not in limits.operations:
            yield f"{what} is not among its operations"
        if limits.robots and not robots <= {*limits.robots} and not is_excused:
            yield f"{what} is for another robot"
        if intent.key and arrival.took_effect and any(this.status == 403 for this in intent.tries):
            yield f"{what} took effect, and was answered with 403"
