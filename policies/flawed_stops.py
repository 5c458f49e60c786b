"""Recognising a stop in a body that is not valid. No flaw beside its target and its stop value refuses it."""

from typing import Any

from policies.catalogue import OPERATIONS
from policies.classification import COMMANDS
from policies.command import HEAD, Command
from policies.fields import MAX_CODES
from policies.validation import Invalid, printable, validate

_STOP_VALUES = {
    "taskCtrl": ("command",),
    "batchCancelTask": (),
    "switchTaskModelStatus": ("isEnable",),
    "chargeCtrl": ("command",),
    "controlDog": ("type", "command"),
    "cameraCtrl": ("value",),
}
"""For each operation that can be a stop, the fields that say so."""
_REQUIRED = {"cameraCtrl": {"ctrlType": HEAD, "command": 1}}
"""What stands in for a required field that was dropped: the camera's head, in any direction."""


def recognise(operation: str, body: dict[str, Any]) -> tuple[Command, list[str]] | None:
    """The stop that a body asks for, and the names of the fields that it goes without. None if it is no stop."""
    if operation not in _STOP_VALUES:
        return None
    model, target = OPERATIONS[operation].request, COMMANDS[operation].target_field
    essential = {name: body.get(name) for name in (target, *_STOP_VALUES[operation])}
    kept, dropped = _REQUIRED.get(operation, {}) | essential, []

    def is_valid(fields: dict[str, Any]) -> bool:
        try:
            validate(model, fields)
        except Invalid:
            return False
        return True

    if isinstance(codes := kept[target], list) and len(codes) <= MAX_CODES and not is_valid(kept):
        kept[target] = [code for code in codes if is_valid(kept | {target: [code]})]
        dropped.append(target)
    if not is_valid(kept):
        return None
    known = {field.alias for field in model.model_fields.values()}
    for name, value in body.items():
        if name in essential or value is None:
            continue
        if name in known and is_valid(kept | {name: value}):
            kept[name] = value
        else:
            dropped.append(printable(name))
    dropped += [name for name in _REQUIRED.get(operation, ()) if body.get(name) is None]
    command = Command.of(operation, validate(model, kept).as_sent())
    return (command, dropped) if command.is_stop else None
