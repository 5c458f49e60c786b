"""Reading settings from a TOML file, the environment and secret files. The environment wins."""

import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from gateway.settings import LedgerSettings, Settings

Model = TypeVar("Model", bound=BaseModel)

PREFIX = "STATION_GATEWAY_"
_FOR_CLIENTS = {"URL", "TOKEN"}  # Read by `station-gateway ledger`, perhaps in the same shell.
_SECRETS = {"access_token", "app_key", "secret_key", "access_key", "password", "database"}


class BadSettings(Exception):
    """Its text is one line that names the setting."""


def load_settings(path: Path | None, environ: Mapping[str, str] = os.environ) -> Settings:
    return _validate(Settings, _gather(path, environ), path)


def load_database_url(path: Path | None, environ: Mapping[str, str] = os.environ) -> str:
    """The database alone, so that tokens and backups need no platform credentials."""
    values = _gather(path, environ)
    rest = Settings.model_fields.keys() - LedgerSettings.model_fields.keys()
    return _validate(LedgerSettings, {name: values[name] for name in values.keys() - rest}, path).database


def _gather(path: Path | None, environ: Mapping[str, str]) -> dict[str, Any]:
    try:
        values = tomllib.loads(_read(path)) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise BadSettings(f"{path} is not valid TOML: {error}") from None
    for variable, text in environ.items():
        name = variable.removeprefix(PREFIX)
        if name != variable and name not in _FOR_CLIENTS and text.strip():
            _override(values, name.split("__"), text.strip())
    _read_secret_files(values, path.parent if path else Path())
    return values


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise BadSettings(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadSettings(f"{path} is not UTF-8: save it again with that encoding") from None


def _override(table: dict[str, Any], names: list[str], text: str, keep_case: bool = False) -> None:
    """A variable's name cannot hold a hyphen, so CAM_1 finds the file's `[cameras.CAM-1]`."""
    typed, *rest = names
    spelled = (name for name in table if name.replace("-", "_").lower() == typed.lower())
    name = next(spelled, typed if keep_case else typed.lower())
    if rest:
        if not isinstance(table.get(name), dict):
            table[name] = {}
        _override(table[name], rest, text, keep_case=name == "cameras")
        return
    for either in (name.removesuffix("_file"), f"{name}_file"):
        table.pop(either, None)
    table[name] = text
    if name not in _SECRETS and text[0] + text[-1] in ("[]", "{}"):
        try:
            table[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            raise BadSettings(
                f"setting {name}: the environment's value is not a TOML list or table"
            ) from None


def _read_secret_files(table: dict[str, Any], folder: Path) -> None:
    for name, value in list(table.items()):
        secret = name.removesuffix("_file")
        if isinstance(value, dict):
            _read_secret_files(value, folder)
        elif secret != name and secret in _SECRETS:
            if secret in table:
                raise BadSettings(f"setting {secret}: give it or {name}, not both")
            table[secret] = _read(folder / str(table.pop(name))).strip()
        elif name in _SECRETS and type(value) is int:
            table[name] = str(value)


def _validate(model: type[Model], values: dict[str, Any], path: Path | None) -> Model:
    try:
        return model.model_validate(values, context={"folder": path.parent if path else Path()})
    except ValidationError as error:
        # A misspelt name also makes the right one missing; the misspelling is the cause.
        fault = min(error.errors(include_input=False), key=lambda fault: fault["type"] != "extra_forbidden")
    where = [str(part) for part in fault["loc"]]
    if fault["type"] == "extra_forbidden":
        nearest = get_close_matches(".".join(where), _names(Settings), n=1, cutoff=0)
        cause = f"is not a known setting; the nearest is {nearest[0]}"
    elif fault["type"] == "missing":
        cause = "is required" if path else "is required; give --config FILE, or set it in the environment"
    else:
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    raise BadSettings(f"setting {'.'.join(where)}: {cause}")


def _names(model: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        names.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                names += _names(kind, f"{prefix}{name}.")
    return names
