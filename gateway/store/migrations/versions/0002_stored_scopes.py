"""An entry stores its action and scopes, and holds are found by their entry.

Entries of format 0001 get what the release that wrote them decided. That classification is frozen here,
because the one in `policies` may change.
"""

from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_PAGE = 2000
_SCOPES = {
    "issue enable": ("/template", "taskCode"),
    "delete": ("/template", "taskCodes"),
    "create": ("/template-name", "taskName"),
    "resume task_other": ("/execution", "taskExecuteCode"),
    "charge charge_other": ("charge/robot", "dogCode"),
    "go_to": ("go-to/robot", "dogCode"),
    "move mode lie_down stand_up robot_other": ("manual/robot", "dogCode"),
    "camera_start autofocus camera_reset camera_other": ("/camera", "cameraCode"),
}
_SCOPE_OF = {action: scope for actions, scope in _SCOPES.items() for action in actions.split()}
_ONE_ACTION = {
    "issue": "issue",
    "batchCancelTask": "cancel",
    "onlySaveTaskModel": "create",
    "removeTaskModelByCodes": "delete",
    "setPosToDog": "go_to",
    "ptzReset": "camera_reset",
}
_ROBOT = {(1, 6): "mode", (2, 0): "cancel_motion", (2, 15): "lie_down", (2, 16): "stand_up"}
_ROBOT |= {(2, command): "move" for command in (1, 2, 3, 4, 11, 12)}


def upgrade() -> None:
    for name in ("action", "scopes"):
        op.add_column("entries", sa.Column(name, sa.String(), nullable=False, server_default=""))
    op.create_index("holds_by_entry", "holds", ["entry_id"])

    read = sa.text(f"SELECT id, operation, request FROM entries WHERE id > :after ORDER BY id LIMIT {_PAGE}")
    write = sa.text("UPDATE entries SET action = :action, scopes = :scopes WHERE id = :id")
    connection, after = op.get_bind(), ""
    while page := connection.execute(read, {"after": after}).all():
        rows = [{"id": row.id, **_decided(row.operation, orjson.loads(row.request))} for row in page]
        connection.execute(write, rows)
        after = page[-1].id


def _decided(operation: str, body: dict[str, Any]) -> dict[str, str]:
    action, scopes = _action(operation, body), []
    if action in _SCOPE_OF:  # A stop has none.
        prefix, field = _SCOPE_OF[action]
        codes = body[field] if isinstance(body[field], list) else [body[field]]
        scopes = [f"{prefix}:{code}" for code in codes]
    return {"action": action, "scopes": orjson.dumps(scopes).decode()}


def _action(operation: str, body: dict[str, Any]) -> str:
    match operation:
        case "taskCtrl":
            return {"2": "pause", "3": "resume", "4": "stop"}.get(body["command"], "task_other")
        case "switchTaskModelStatus":
            return "enable" if body["isEnable"] else "disable"
        case "chargeCtrl":
            return {"1": "charge", "2": "cancel_charge"}.get(body["command"], "charge_other")
        case "controlDog":
            return _ROBOT.get((body["type"], body["command"]), "robot_other")
        case "cameraCtrl" if body.get("value") == 0:
            return "camera_stop"
        case "cameraCtrl" if body["ctrlType"] in (4, 5) and body["command"] == 5:
            return "autofocus"
        case "cameraCtrl":
            listed = body["command"] <= {3: 8, 4: 4, 5: 4}.get(body["ctrlType"], -1)
            return "camera_start" if listed and body.get("value") == 1 else "camera_other"
    return _ONE_ACTION[operation]
