"""The client's typed methods and records, which follow from the catalogue. `make generate` writes them.

They are written out, and not made at import, so that an editor reads them and the client needs no pydantic.
"""

import ast
import json
import textwrap
from datetime import datetime
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from policies import fields as f
from policies import records, requests
from policies.access_views import DriveView, LockoutDetail, LockoutView
from policies.catalogue import OPERATIONS, Kind
from policies.run_views import ResultPage, RunView
from policies.views import EntryDetail

CLIENT = Path(__file__).parents[1] / "gateway" / "client"
_WIDTH = 110
_NOTE = "Written by `make generate`: do not edit."

_ARGUMENTS = {
    "str": [f.Code, f.Text],
    "int": [f.Integer, f.Positive, f.Repeats, f.Flag, f.TextFlag],
    "bool": [bool],
    "int | str": [f.Choice],
    "float | str": [f.Quantity],
    "Sequence[str]": [f.Codes, f.DistinctCodes],
    "Sequence[str | int]": [f.Joined],
    "date | str": [f.DateTime, f.EndDateTime, f.Date],
    "time | str": [f.Time],
}
"""What a caller may give for each kind of field. The gateway converts and validates it."""
_READERS = {str: "text", int: "integer", float: "number", bool: "flag", datetime: "moment"}
_KEYS = {
    records.Robot: ["dogCode"],
    records.Stream: ["code"],
    records.Point: ["pointCode", "dogCode"],
    records.MaintenanceArea: ["maintainAreaCode", "dogCode"],
    records.PointResult: ["devicePointCode", "dogCode"],
    records.Alarm: [],
    records.Template: ["taskCode"],
    records.Execution: ["taskExecuteCode", "dogCode"],
}
"""What tells the rows of a paged list apart. An alarm has no id."""
_OPTIONS = {"key": "str", "timeout": "float", "not_after": "datetime", "repeat_of": "str"}
_VIEWS = (RunView, ResultPage, EntryDetail, LockoutView, LockoutDetail, DriveView)


def method_name(operation):
    return to_snake(operation.operation_id)


def _wrapped(indent, opening, items, closing):
    """On one line, or as the formatter leaves it with one item on each."""
    pad = " " * indent
    if len(line := f"{pad}{opening}{', '.join(items)}{closing}") <= _WIDTH:
        return [line]
    return [pad + opening, *(f"{pad}    {item}," for item in items), pad + closing]


def _docstring(indent, summary, *more):
    pad = " " * indent
    lines = [
        textwrap.wrap(part, _WIDTH, initial_indent=pad, subsequent_indent=pad) for part in (summary, *more)
    ]
    if not more and len(lines[0]) == 1:
        return [f'{pad}"""{summary}"""']
    rest = [line for part in lines[1:] for line in part]
    return [f'{pad}"""{lines[0][0].strip()}', *lines[0][1:], *([""] if rest else []), *rest, f'{pad}"""']


def _typed(kind, needed):
    """The annotation and the reader for a field's type. Models are added to `needed`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _typed(arguments[0], needed)
    if origin in (Union, UnionType):
        [present] = (each for each in arguments if each is not NoneType)
        annotation, reader = _typed(present, needed)
        return annotation if annotation.startswith("list[") else f"{annotation} | None", reader
    if origin is list:
        annotation, reader = _typed(arguments[0], needed)
        return f"list[{annotation}]", f"many({reader})"
    if origin is dict:
        return "dict[str, Any]", "Record._of"
    if origin is Literal:
        return f"Literal{json.dumps(arguments)}" if len(arguments) <= 3 else "str", "text"
    if issubclass(kind, Enum):
        needed[kind.__name__] = [each.value for each in kind]
        return kind.__name__, "text"
    if issubclass(kind, BaseModel):
        _add_record(kind, needed)
        return kind.__name__, f"{kind.__name__}._of"
    return kind.__name__, _READERS[kind]


def _add_record(model, needed):
    if model.__name__ in needed:
        return
    base = next((each for each in model.__mro__ if each.__name__ in needed), records.Record)
    lines = [f"class {model.__name__}({base.__name__}):"]
    if model.__doc__:
        lines += [*_docstring(4, " ".join(model.__doc__.split())), ""]
    if secrets := [field.alias for field in model.model_fields.values() if not field.repr]:
        lines += [f"    _secrets = frozenset({{{json.dumps(secrets)[1:-1]}}})", ""]
    for name, field in model.model_fields.items():
        if name in base.model_fields:
            continue
        annotation, reader = _typed(field.annotation, needed)
        attribute = f"{name}_" if hasattr(dict, name) else name
        lines.append(f'    {attribute}: {annotation} = field("{field.alias or name}", {reader})')
        lines += _docstring(4, field.description) if field.description else []
    if "file_list" in model.model_fields:
        lines += [
            '    files: list[ResultFile] = field("fileList", with_paths(ResultFile._of))',
            '    """Those of `file_list` that can be downloaded"""',
            '    alarmed: bool = field("alarmLevel", is_positive)',
            '    """Whether it has a level above 0"""',
        ]
    needed[model.__name__] = "\n".join(lines)


def _module(summary, blocks, importable):
    """Imports those of the `importable` names that the blocks use."""
    body, imports = "\n\n\n".join(blocks), []
    names = (node for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name))
    used = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    for group in importable:
        for module, offered in group.items():
            if wanted := [name for name in offered.split() if name in used]:
                line = f"from {module} import {', '.join(wanted)}"
                imports += (
                    [line] if len(line) <= _WIDTH else _wrapped(0, f"from {module} import (", wanted, ")")
                )
        imports.append("")
    return f'"""{summary} {_NOTE}"""\n\n' + "\n".join(imports).lstrip() + f"\n\n{body}\n"


_STANDARD = {
    "collections.abc": "AsyncIterator Sequence",
    "datetime": "date datetime time",
    "typing": "Any Literal",
}
_RECORD = "Record field flag inside_text integer is_positive many moment number text with_paths"


def _records(summary, types):
    needed = {}
    for kind in types:
        _typed(kind, needed)
    words = [
        "\n".join(_wrapped(0, f"{name} = Literal[", [f'"{word}"' for word in block], "]"))
        for name, block in needed.items()
        if not isinstance(block, str)
    ]
    blocks = [block for block in needed.values() if isinstance(block, str)]
    text = _module(summary, [*words, *blocks], [_STANDARD, {"gateway.client.record": _RECORD}])
    return text.replace("\n\n\n", "\n\n", 1) if words else text


def _row_of(operation):
    """The type of a paged query's rows, or None."""
    if issubclass(operation.request, requests.Paged):
        return operation.data.__pydantic_generic_metadata__["args"][0]
    return None


def _data_of(operation):
    return records.Position | None if operation.path == "dogPos" else _row_of(operation) or operation.data


def _argument(model, name):
    if (model, name) == (requests.RobotControl, "value"):  # A mode, or an amplitude.
        return "float | str"
    kind = get_type_hints(model, include_extras=True)[name]
    while not (found := [typed for typed, kinds in _ARGUMENTS.items() if kind in kinds]):
        kind = get_args(kind)[0]
    return found[0]


def _method(operation, options, returns, call):
    model = operation.request
    fields = {
        name: each for name, each in model.model_fields.items() if name not in requests.Paged.model_fields
    }
    required = [f"{name}: {_argument(model, name)}" for name, each in fields.items() if each.is_required()]
    optional = [
        f"{name}: {_argument(model, name)} | None = None"
        for name, each in fields.items()
        if not each.is_required()
    ]
    parameters = ["self", *required, *(["*"] if optional or options else []), *optional, *options]
    is_paged = returns.startswith("AsyncIterator")
    described = (f"`{name}`: {each.description}." for name, each in fields.items() if each.description)
    opening = f"{'' if is_paged else 'async '}def {method_name(operation)}("
    helper, *arguments = call
    lines = [
        *_wrapped(4, opening, parameters, f") -> {returns}:"),
        *_docstring(8, f"{operation.summary} (`{operation.path}`).", *described),
        *_wrapped(8, "body = {", [f'"{each.alias}": {name}' for name, each in fields.items()], "}")
        * bool(fields),
        *_wrapped(
            8,
            f"return {helper}(",
            [f'"{operation.path}"', "given(body)" if fields else "{}", *arguments],
            ")",
        ),
    ]
    return "\n".join(lines)


def _query(operation):
    annotation, reader = _typed(_data_of(operation), {})
    if row := _row_of(operation):
        return _method(
            operation, [], f"AsyncIterator[{annotation}]", ["self._rows", annotation, json.dumps(_KEYS[row])]
        )
    call = ["await self._required", reader, "max_age"]
    if operation.path == "dogPos":
        call = ["await self._read", f"inside_text({reader})", "max_age"]
    return _method(operation, ["max_age: float = 0"], annotation, call)


def _command(operation):
    options = _OPTIONS | ({"stop_after": "float"} if operation.path == "cameraCtrl" else {})
    parameters = [f"{name}: {kind} | None = None" for name, kind in options.items()]
    return _method(
        operation, parameters, "Outcome", ["await self.command", *(f"{name}={name}" for name in options)]
    )


def _is_record(kind):
    return isinstance(kind, type) and records.Record in kind.__mro__[1:]


def _operations(name, kind, method):
    chosen = [each for each in OPERATIONS.values() if each.kind is kind]
    twins = (
        f"    {method_name(each)} = {'iterating' if _row_of(each) else 'blocking'}({name}.{method_name(each)})"
        for each in chosen
    )
    blocks = [
        f"class {name}(Calls):\n" + "\n\n".join(map(method, chosen)),
        f"class Sync{name}(Blocking):\n" + "\n".join(twins),
    ]
    ours = {
        "gateway.client.calls": "Calls given",
        "gateway.client.outcome": "Outcome",
        "gateway.client.portal": "Blocking blocking iterating",
        "gateway.client.record": _RECORD,
        "gateway.client.records": " ".join(
            sorted(name for name, each in vars(records).items() if _is_record(each))
        ),
    }
    return _module(f"A typed method for each of the platform's {name.lower()}.", blocks, [_STANDARD, ours])


def files():
    """The text of each, by its name."""
    answers = [_data_of(each) for each in OPERATIONS.values() if each.kind is Kind.QUERY]
    return {
        "records.py": _records("The platform's records.", answers),
        "views.py": _records("The gateway's own answers.", _VIEWS),
        "queries.py": _operations("Queries", Kind.QUERY, _query),
        "commands.py": _operations("Commands", Kind.COMMAND, _command),
    }


if __name__ == "__main__":
    for name, text in files().items():
        (CLIENT / name).write_text(text)
