"""Reading settings from a TOML file, the environment and secret files. The environment wins."""

import codecs
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gateway.settings import LedgerSettings, Settings

Model = TypeVar("Model", bound=BaseModel)

PREFIX = "STATION_GATEWAY_"
_FOR_CLIENTS = {"URL", "TOKEN"}  # Read by `station-gateway ledger`, perhaps in the same shell.
_SECRETS = {"access_token", "app_key", "secret_key", "access_key", "password", "database"}
_LOOKALIKES = frozenset("\u00a0\u3000“”‘’＝［］＃")
_OF_A_LINK = re.compile(
    r"([A-Z0-9]+_)*(SERVICE_(HOST|PORT\w*)=|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP)\w*=|ENV_[^=]+=|NAME=/)"
)
"""What Kubernetes and Docker's links set for a neighbour named station-gateway, or station-gateway-db."""


class BadSettings(Exception):
    """Its text is one line that names the setting, and quotes no value."""

    def __init__(self, text: str) -> None:
        super().__init__(" ".join(text.splitlines()))


def load_settings(path: Path | None, environ: Mapping[str, str] = os.environ) -> Settings:
    return _validate(Settings, *_gather(path, environ), path)


def load_ledger_settings(path: Path | None, environ: Mapping[str, str] = os.environ) -> LedgerSettings:
    """The ledger's settings alone, so that tokens and backups need no platform credentials."""
    values, variables = _gather(path, environ)
    rest = Settings.model_fields.keys() - LedgerSettings.model_fields.keys()
    # A `database` line under a table would otherwise pass unseen, and the token go into another ledger.
    for name in rest:
        if isinstance(values.get(name), dict) and "database" in values[name]:
            raise BadSettings(f"setting {name}.database: {_unknown([name, 'database'])}")
    own = {name: values[name] for name in values.keys() - rest}
    return _validate(LedgerSettings, own, variables, path)


def _gather(path: Path | None, environ: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values, and for each dotted name that the environment set, its variable."""
    saved = _read(path, str(path)) if path else ""
    try:
        values = tomllib.loads(saved)
    except tomllib.TOMLDecodeError as error:
        raise BadSettings(f"{path} is not valid TOML: {error}{_hint(saved, str(error))}") from None
    variables = {}
    for variable, text in environ.items():
        name = variable.removeprefix(PREFIX)
        if name == variable or name in _FOR_CLIENTS or _OF_A_LINK.match(f"{name}={text}"):
            continue
        if (value := _value_of(variable, text.strip())) != "":
            variables[_override(values, name.split("__"), value)] = variable
    _read_secret_files(values, path.parent if path else Path())
    return values, variables


def _hint(saved: str, error: str) -> str:
    """The likely cause of a TOML error, from the line that it names."""
    number = re.search(r"at line (\d+)", error)
    line = saved.split("\n")[int(number[1]) - 1 if number else -1]
    if not _LOOKALIKES.isdisjoint(line):
        return "; look for a no-break or wide space, wide punctuation, or curly quotes"
    if "\\" in line:
        return "; text with a backslash needs single quotes"
    if line.count('"') == 1:
        return "; the closing quote must be on the same line, so remove any line end that was pasted"
    if re.match(r"[^=]+= *[^\s\"']", line) and "overwrite" not in error:
        return '; all but a number, true and false needs quotes, as in "30s"'
    return ""


def _read(path: Path, called: str) -> str:
    try:
        saved = path.read_bytes()
        is_wide = saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell's `>` writes.
        return re.sub(r"\r\n?", "\n", saved.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError:
        raise BadSettings(f"{called} is not UTF-8: save it again with that encoding") from None
    except (OSError, ValueError) as error:
        raise BadSettings(f"{called} cannot be read: {getattr(error, 'strerror', error)}") from None


def _value_of(variable: str, text: str) -> object:
    name = variable.removeprefix(PREFIX).rpartition("__")[2].lower()
    if quoted := re.fullmatch(r"([\"'])(.*)\1", text):  # `docker run --env-file` keeps them.
        text = quoted[2]
        if text and name in _SECRETS - {"database"}:
            raise BadSettings(
                f"{variable}: is in quotes; remove them, or if they belong, use the settings file"
            )
    if text[:1] + text[-1:] not in ("[]", "{}") or name in _SECRETS:
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text  # Such as [5s, 30s], or a site called [East].


def _override(table: dict[str, Any], names: list[str], value: object, keep_case: bool = False) -> str:
    """Returns the dotted name. A variable's name cannot hold a hyphen, so CAM_1 finds `[cameras.CAM-1]`."""
    typed, *rest = names
    spelled = (name for name in table if name.replace("-", "_").lower() == typed.lower())
    name = next(spelled, typed if keep_case else typed.lower())
    if rest:
        if not isinstance(table.get(name), dict):
            table[name] = {}
        return f"{name}.{_override(table[name], rest, value, keep_case=name == 'cameras')}"
    for either in (name.removesuffix("_file"), f"{name}_file"):
        table.pop(either, None)
    table[name] = value
    return name


def _read_secret_files(table: dict[str, Any], folder: Path, prefix: str = "") -> None:
    for name, value in list(table.items()):
        secret = name.removesuffix("_file")
        if isinstance(value, dict):
            _read_secret_files(value, folder, f"{prefix}{name}.")
        elif secret != name and secret in _SECRETS:
            if secret in table:
                raise BadSettings(f"setting {prefix}{secret}: give it or {name}, not both")
            # The file is not named: the secret itself is easily put here by mistake.
            table[secret] = _read(folder / str(table.pop(name)), f"setting {prefix}{name}: its file").strip()
        elif name in _SECRETS and type(value) is int:
            table[name] = str(value)


def _validate(
    model: type[Model], values: dict[str, Any], variables: dict[str, str], path: Path | None
) -> Model:
    try:
        settings = model.model_validate(values, context={"folder": path.parent if path else Path()})
    except ValidationError as error:
        # A misspelt name also makes the right one missing; the misspelling is the cause.
        fault = min(error.errors(include_input=False), key=lambda fault: fault["type"] != "extra_forbidden")
        name = ".".join(map(str, fault["loc"]))
        variable = variables.get(name) or variables.get(name.rpartition(".")[0])
        source = f" (from {variable})" if variable else ""
        raise BadSettings(f"setting {name}{source}: {_cause(fault, path)}") from None
    if name := next(_flags_read_as_numbers(values, settings), ""):
        raise BadSettings(f"setting {name}: must be a number, not true or false")
    return settings


def _cause(fault: ErrorDetails, path: Path | None) -> str:
    where = [str(part) for part in fault["loc"]]
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    match fault["type"]:
        case "extra_forbidden":
            return _unknown(where)
        case "missing":
            return "is required" if path else "is required; give --config FILE, or set it in the environment"
        case "model_type" | "dict_type":
            return f"must be a table, [{'.'.join(where)}]"
        case "value_error" if where and where[-1].endswith("url") and not message.startswith("must"):
            return "is not a valid URL"  # The parser's own words quote it, login and all.
    return message


def _unknown(where: list[str]) -> str:
    if where in (["host"], ["port"]):
        return 'is not a known setting; listen has both host and port, as in "127.0.0.1:8080"'
    names = _names(Settings)
    homes = [name.rpartition(".")[0] for name in names if name.rpartition(".")[2] == where[-1]]
    if len(homes) == 1:
        place = f"in [{homes[0]}]" if homes[0] else "above the first [table]"
        return f"is not a known setting; {where[-1]} belongs {place}"
    return f"is not a known setting; the nearest is {get_close_matches('.'.join(where), names, 1, 0)[0]}"


def _flags_read_as_numbers(values: dict[str, Any], settings: object) -> Iterator[str]:
    """Pydantic reads `true` as 1, so `settle = true` would be one second."""
    for name, value in values.items():
        read = settings.get(name) if isinstance(settings, dict) else getattr(settings, name, None)
        if isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _flags_read_as_numbers(value, read))
        elif any(isinstance(item, bool) for item in _items(value)) and type(_items(read)[0]) in (int, float):
            yield name


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _names(model: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        names.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                names += _names(kind, f"{prefix}{name}.")
    return names
