"""An entry keeps the action and scopes that were decided when it arrived, whatever a later release decides."""

import dataclasses
import importlib
import itertools

import orjson
import pytest

from gateway.store.tables import holds
from policies.actions import ACTIONS
from policies.classification import COMMANDS, Classifier
from policies.command import Command
from tests.site import FORWARD, HALT
from tests.store.rows import column


@pytest.mark.parametrize("change", ["another family", "another action", "now a stop"])
async def test_a_hold_is_freed_after_its_command_is_classified_anew(site, monkeypatch, change):
    lost = await site.lose("drop_before", *FORWARD)
    await site.stop()
    with monkeypatch.context() as release:
        if change == "another family":
            release.setitem(ACTIONS, "move", dataclasses.replace(ACTIONS["move"], family="steps"))
        else:
            action = "go_to" if change == "another action" else "cancel_motion"
            release.setitem(COMMANDS, "controlDog", Classifier("dogCode", lambda _: action))
        await site.restart()
        assert (await site.entry(lost))["action"] == "move"
        await site.clear(lost)
        assert await column(site.gateway.database, holds.c.scope) == []
    assert (await site.call(*FORWARD, key="next")).outcome == "succeeded"


def bodies():
    yield "issue", {"taskCode": "T"}
    yield "onlySaveTaskModel", {"taskName": "夜巡 1"}
    yield "removeTaskModelByCodes", {"taskCodes": ["T", "U"]}
    yield "batchCancelTask", {"taskExecuteCodeList": ["E", "F"]}
    yield "setPosToDog", {"dogCode": "D"}
    yield "ptzReset", {"cameraCode": "C"}
    for flag in (0, 1):
        yield "switchTaskModelStatus", {"taskCode": "T", "isEnable": flag}
    for code in "12345":
        yield "taskCtrl", {"taskExecuteCode": "E", "command": code}
        yield "chargeCtrl", {"dogCode": "D", "command": code}
    for kind, code in itertools.product((1, 2, 3), range(18)):
        yield "controlDog", HALT[1] | {"type": kind, "command": code}
    for unit, code, value in itertools.product(range(1, 7), range(1, 10), ({}, {"value": 0}, {"value": 1})):
        yield "cameraCtrl", {"cameraCode": "C", "ctrlType": unit, "command": code, **value}


def test_the_migration_classifies_every_command_as_format_0001_did():
    """When the classification changes, put the old answers here: the migration's must not change."""
    migration = importlib.import_module("gateway.store.migrations.versions.0002_stored_scopes")
    actions = set()
    for operation, body in bodies():
        decided, command = migration._decided(operation, body), Command.of(operation, body)
        assert (decided["action"], tuple(orjson.loads(decided["scopes"]))) == (command.action, command.scopes)
        actions.add(command.action)
    assert actions == set(ACTIONS)
