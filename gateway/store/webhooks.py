"""Webhooks' rows."""

from dataclasses import asdict

from sqlalchemy import bindparam, delete, insert, select, update

from gateway.store.database import Database
from gateway.store.tables import webhooks
from gateway.store.writer import Row
from policies.webhooks import Webhook, WebhookStatus

_CHANGING = ("cursor", "status", "failures", "last_error", "next_try_at", "delivered_at", "old_secrets_until")
_LISTS = ("types", "secret_ids")
_ADD = insert(webhooks)
_SAVE = update(webhooks).where(webhooks.c.id == bindparam("hook"))
_REMOVE = delete(webhooks).where(webhooks.c.id == bindparam("hook"))


async def read_webhooks(database: Database) -> list[Webhook]:
    async with database.reading() as connection:
        rows = await connection.execute(select(webhooks).order_by(webhooks.c.created_at))
    return [
        Webhook(
            **{**row, **{name: row[name].split() for name in _LISTS}, "status": WebhookStatus(row["status"])}
        )
        for row in rows.mappings()
    ]


def row_to_add(hook: Webhook) -> Row:
    return _ADD, asdict(hook) | {name: " ".join(getattr(hook, name)) for name in _LISTS}


def row_to_save(hook: Webhook) -> Row:
    changed = {name: getattr(hook, name) for name in _CHANGING}
    return _SAVE, {"hook": hook.id, "secret_ids": " ".join(hook.secret_ids), **changed}


def row_to_remove(hook_id: str) -> Row:
    return _REMOVE, {"hook": hook_id}
