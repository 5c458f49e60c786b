"""An entry stores its action and scopes, and when the platform had done with it. Standbys post their stops.
The ledger records its site, the clock's readings, spent keys, robots, the ids of retries, lockouts and drives.
A webhook names its secrets, and may be a chat, or sealed. A token has limits.

Entries of format 0001 get what the release that wrote them decided. That classification is frozen here,
because the one in `policies` may change.
"""

from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")
_WORK_LEFT = sa.text(
    "(over_at IS NULL OR stop_due IS NOT NULL OR watch_until IS NOT NULL OR suspends_clearing)"
)
# An entry in doubt without a reply is left pending, so that it waits for quiet from the next start.
_END_ATTEMPTS = """
    UPDATE entries SET over_at = coalesce(ended_at, changed_at), quiet_at = coalesce(ended_at, changed_at) + 30,
        sent_at = CASE WHEN reply IS NOT NULL THEN created_at END
    WHERE reply IS NOT NULL OR state NOT IN ('sending', 'unknown', 'needs_review')
"""
# Format 0001 let a watch run out without a trace.
_END_WATCHES = """
    UPDATE entries SET watch_until = NULL, watch_over = TRUE
    WHERE watch_until < (SELECT max(changed_at) FROM entries)
"""
# Format 0001 took a 4xx for a refusal. The latest such issues and creates get a look before any repeat.
_DOUBT_HTTP_REFUSALS = """
    UPDATE entries SET watch_until = changed_at
    WHERE state = 'rejected' AND reply IS NULL AND repeated_by IS NULL AND action IN ('issue', 'create')
    AND changed_at > (SELECT max(changed_at) FROM entries) - 600
"""
_SEEK_ROBOTS = """
    INSERT INTO robots (entry_id, code)
    SELECT id, '' FROM entries WHERE operation NOT IN ('chargeCtrl', 'controlDog', 'setPosToDog')
"""
_NOTE_READINGS = """
    INSERT INTO clock_readings (at)
    SELECT max(at) FROM (SELECT changed_at AS at FROM entries UNION ALL SELECT at FROM events) AS seen
    GROUP BY CAST(at / 3600 AS BIGINT)
"""
_EXCEPTIONAL = sa.text("state <> 'succeeded'")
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
    for name in ("sent_at", "over_at", "quiet_at"):
        op.add_column("entries", sa.Column(name, sa.Double()))
    for name in ("held", "watch_over", "suspends_clearing", "rewritten"):
        op.add_column("entries", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("entries", sa.Column("client_errors", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("entries", sa.Column("owed_key", sa.String()))
    op.create_table(
        "posted_stops", sa.Column("id", ID, primary_key=True), sa.Column("stop", sa.String(), nullable=False)
    )
    op.create_table(
        "posted_tries",
        *(sa.Column(name, sa.String(), primary_key=True) for name in ("caller", "identity")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("first_at", "last_at")),
    )
    op.create_index("ix_posted_tries_last_at", "posted_tries", ["last_at"])
    op.add_column("waiters", sa.Column("spent", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("webhooks", sa.Column("secret_ids", sa.String(), nullable=False, server_default=""))
    op.add_column("webhooks", sa.Column("old_secrets_until", sa.Double()))
    op.execute("UPDATE webhooks SET secret_ids = id")
    _add_chats()
    _seal_webhooks()
    op.create_index("holds_by_entry", "holds", ["entry_id"])
    op.drop_index("entries_by_stop_due", "entries")

    _limit_tokens()
    _add_tables()
    _add_lockouts_and_drives()
    _index_undriven_entries()
    _shrink()

    _classify()
    op.execute("UPDATE entries SET rewritten = TRUE WHERE action = 'create'")
    op.execute(_SEEK_ROBOTS)
    op.execute(_NOTE_READINGS)
    op.execute(_END_ATTEMPTS)
    op.execute(_END_WATCHES)
    op.execute(_DOUBT_HTTP_REFUSALS)
    op.create_index(
        "entries_with_work_left", "entries", ["id"], sqlite_where=_WORK_LEFT, postgresql_where=_WORK_LEFT
    )


def _limit_tokens() -> None:
    """A token has limits, an expiry and a last use. Those that exist keep their rights."""
    op.add_column("tokens", sa.Column("limits", sa.String(), nullable=False, server_default="{}"))
    for name in ("expires_at", "last_used_at", "warned_at"):
        op.add_column("tokens", sa.Column(name, sa.Double()))


def _add_tables() -> None:
    op.create_table(
        "bindings",
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.String(), nullable=name == "site") for name in ("by", "platform", "site")),
    )
    op.create_table("clock_readings", sa.Column("at", sa.Double(), primary_key=True))
    op.create_table(
        "queue_marks",
        sa.Column("queue", sa.String(), primary_key=True),
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("queue_offset", "stored_ms", "forgotten_ms")
        ),
    )
    digest = sa.Column("digest", sa.BigInteger(), primary_key=True, autoincrement=False)
    op.create_table("spent_keys", digest, sqlite_with_rowid=False)
    for table, column, index in (
        ("robots", "code", "robots_by_code"),
        ("requests", "request_id", "requests_by_id"),
    ):
        entry = sa.ForeignKey("entries.id", ondelete="CASCADE", initially="DEFERRED", deferrable=True)
        key = (
            sa.Column("entry_id", ID, entry, primary_key=True),
            sa.Column(column, sa.String(), primary_key=True),
        )
        op.create_table(table, *key, sqlite_with_rowid=False)
        op.create_index(index, table, [column, "entry_id"])


def _index_undriven_entries() -> None:
    undriven = sa.text("drive IS NULL")
    op.create_index("entries_undriven", "entries", ["id"], sqlite_where=undriven, postgresql_where=undriven)


def _add_lockouts_and_drives() -> None:
    op.add_column("entries", sa.Column("drive", sa.String()))
    driven = sa.text("drive IS NOT NULL")
    op.create_index(
        "entries_by_drive", "entries", ["drive", "id"], sqlite_where=driven, postgresql_where=driven
    )
    op.create_table(
        "lockouts",
        sa.Column("id", ID, primary_key=True),
        *(sa.Column(name, sa.String()) for name in ("robot", "released_by", "key")),
        *(
            sa.Column(name, sa.String(), nullable=False)
            for name in ("reason", "placed_by", "runs", "breaches")
        ),
        sa.Column("placed_at", sa.Double(), nullable=False),
        sa.Column("released_at", sa.Double(), index=True),
        sa.Column("stop", sa.Boolean(), nullable=False),
        sa.Column("is_listed", sa.Boolean()),
    )
    op.create_table(
        "drives",
        sa.Column("id", ID, primary_key=True),
        *(sa.Column(name, sa.String(), nullable=False) for name in ("robot", "driver")),
        sa.Column("began_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), index=True),
        *(sa.Column(name, sa.String()) for name in ("ended_by", "ending")),
    )


def _add_chats() -> None:
    for name, usual in {"format": "standard", "language": "en", "told_entries": "", "told_links": ""}.items():
        op.add_column("webhooks", sa.Column(name, sa.String(), nullable=False, server_default=usual))
    for name in ("sealed_path", "sealed_secret"):
        op.add_column("webhooks", sa.Column(name, sa.String()))
    op.add_column("webhooks", sa.Column("reminded_at", sa.Double()))


def _seal_webhooks() -> None:
    for name, usual in {"public_key": "null", "refusals": "{}"}.items():
        op.add_column("webhooks", sa.Column(name, sa.String(), nullable=False, server_default=usual))
    op.add_column("webhooks", sa.Column("replacements", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("webhooks", sa.Column("replaced_at", sa.Double()))


def _shrink() -> None:
    """Index no state that nearly every entry has, and on SQLite store two tables' keys once."""
    op.drop_index("entries_by_state", "entries")
    op.create_index(
        "entries_by_state",
        "entries",
        ["state", "id"],
        sqlite_where=_EXCEPTIONAL,
        postgresql_where=_EXCEPTIONAL,
    )
    connection = op.get_bind()
    for table in ("steps", "targets") if connection.dialect.name == "sqlite" else ():
        made = (
            f"SELECT sql FROM sqlite_master WHERE tbl_name = '{table}' AND sql IS NOT NULL ORDER BY type DESC"
        )
        create, *indexes = connection.exec_driver_sql(made).scalars()
        op.execute(f"ALTER TABLE {table} RENAME TO old")
        op.execute(f"{create} WITHOUT ROWID")
        op.execute(f"INSERT INTO {table} SELECT * FROM old")
        for statement in ("DROP TABLE old", *indexes):
            op.execute(statement)


def _classify() -> None:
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
