"""What makes two bodies the same command. A body is sent as it was written, so equal ones can differ in spelling."""

import hashlib

import orjson

from policies.classification import Fields
from policies.fields import choice, decimal_text

_JOINED = ("pointCodes", "cycleMonth", "cycleWeek")
_ENDS = ("cycleEndTime", "intervalEndTime", "invalidEndTime")


def fingerprint_of(operation: str, fields: Fields) -> str:
    meant = orjson.dumps([operation, _meant(operation, fields)], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(meant).hexdigest()[:32]


def _meant(operation: str, fields: Fields) -> Fields:
    """One spelling for each command. A batch names a code once, but a round may visit a point twice."""
    match operation:
        case "controlDog":
            spell = decimal_text if fields.get("type") == 2 else choice
            return {"speed": 1, **fields, "value": spell(fields.get("value", 0))}
        case "setPosToDog":
            return {**fields, **{axis: decimal_text(fields[axis]) for axis in "xyz" if axis in fields}}
        case "removeTaskModelByCodes":
            return {name: [*dict.fromkeys(codes)] for name, codes in fields.items()}
    return fields


def as_first_released(create: Fields) -> Fields:
    """A create without what release 0.1.0 lost: repeats in a list, and that a day was meant to its end."""
    lists = {name: ",".join(dict.fromkeys(create[name].split(","))) for name in _JOINED if name in create}
    ends = {name: create[name].replace("23:59:59", "00:00:00") for name in _ENDS if name in create}
    return {**create, **lists, **ends}
