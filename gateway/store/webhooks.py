"""Webhooks' rows."""

from dataclasses import fields
from typing import Any

import msgspec
from sqlalchemy import RowMapping, bindparam, delete, insert, select, update

from gateway.store.database import Database
from gateway.store.tables import webhooks
from gateway.store.writer import Row
from policies.sealing import Reason
from policies.webhooks import Format, Tally, Webhook, WebhookStatus

_NAMES = [field.name for field in fields(Webhook)]
_LISTS = ("types", "secret_ids", "told_entries", "told_links")
_AS_JSON: dict[str, Any] = {"public_key": dict[str, str] | None, "refusals": dict[Reason, Tally]}
_ADD = insert(webhooks)
_SAVE = update(webhooks).where(webhooks.c.id == bindparam("hook"))
_REMOVE = delete(webhooks).where(webhooks.c.id == bindparam("hook"))


async def read_webhooks(database: Database) -> list[Webhook]:
    async with database.reading() as connection:
        rows = await connection.execute(select(webhooks).order_by(webhooks.c.created_at))
    return [_webhook_of(row) for row in rows.mappings()]


def _webhook_of(row: RowMapping) -> Webhook:
    named = {"status": WebhookStatus(row["status"]), "format": Format(row["format"])}
    parsed = {name: msgspec.json.decode(row[name], type=kind) for name, kind in _AS_JSON.items()}
    return Webhook(**{**row, **{name: row[name].split() for name in _LISTS}, **parsed, **named})


def _values(hook: Webhook) -> dict[str, Any]:
    values = {name: getattr(hook, name) for name in _NAMES}
    values |= {name: " ".join(values[name]) for name in _LISTS}
    return values | {name: msgspec.json.encode(values[name]).decode() for name in _AS_JSON}


def row_to_add(hook: Webhook) -> Row:
    return _ADD, _values(hook)


def row_to_save(hook: Webhook) -> Row:
    values = _values(hook)
    return _SAVE, {"hook": values.pop("id"), **values}


def row_to_remove(hook_id: str) -> Row:
    return _REMOVE, {"hook": hook_id}
