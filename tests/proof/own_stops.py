"""The stops that the gateway sent by itself, as intents of their own, so that the oracles judge them too."""

import json

from tests.proof.record import Intent, Try, intent_number

LOCKOUT, DRIVE = "a lockout", "a drive"
"""The callers of the stops that a lockout sends, and a drive as it begins."""


def is_own(request_id):
    """Such a stop has the request id of the call that meant it, a `+` and a unique ending."""
    return "+" in request_id


def own_stops(intents, arrivals, claims):
    """An intent with one try for each of them, numbered after `intents`."""
    found = {a.request_id: (a.dialled_at or a.time, a.fields) for a in arrivals if is_own(a.request_id)}
    for row in (claim.row for claim in claims.values() if is_own(claim.row.request_id)):
        found[row.request_id] = (row.created_at, json.loads(row.request))
    stops = []
    for request_id, (at, fields) in sorted(found.items(), key=lambda pair: pair[1][0]):
        if "." not in request_id:
            stops.append(_of_a_lockout(len(intents) + len(stops), request_id, at, fields))
            continue
        meant = intents[intent_number(request_id)]
        targets = fields.get("taskExecuteCodeList", meant.targets)
        action = meant.action if meant.is_stop else "cancel_motion" if meant.is_step else "camera_stop"
        stop = Intent(len(intents) + len(stops), action, meant.operation, fields, targets, meant.caller, None)
        stop.ordered_with, stop.tries = meant, [Try(request_id, at)]
        stops.append(stop)
    return stops


def _of_a_lockout(number, request_id, at, fields):
    """No command called for it. Whatever a lockout sends must be one of these two, which an oracle checks."""
    if run := fields.get("taskExecuteCode"):
        what = "pause", "taskCtrl", fields, [run]
    else:
        what = "cancel_motion", "controlDog", fields, [fields["dogCode"]]
    caller = DRIVE if request_id.startswith("drive") else LOCKOUT
    return Intent(number, *what, caller, None, tries=[Try(request_id, at, received_at=at, closed_at=at)])
