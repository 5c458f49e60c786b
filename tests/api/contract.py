"""The committed OpenAPI document, as the tests read it."""

import json
from functools import cache
from pathlib import Path

import jsonschema_rs
import yaml

FILE = Path(__file__).parents[2] / "openapi.yaml"


@cache
def document():
    return yaml.load(FILE.read_bytes(), yaml.CSafeLoader)


def operations():
    """By operation id, each with its `method` and `path`."""
    return {
        operation["operationId"]: operation | {"method": method.upper(), "path": path}
        for path, methods in document()["paths"].items()
        for method, operation in methods.items()
    }


def resolved(part):
    if "$ref" not in part:
        return part
    kind, name = part["$ref"].split("/")[2:]
    return document()["components"][kind][name]


def check(schema, value):
    _validator(json.dumps(schema)).validate(value)


@cache
def _validator(schema):
    whole = json.loads(schema) | {"components": {"schemas": document()["components"]["schemas"]}}
    return jsonschema_rs.Draft202012Validator(whole, validate_formats=True)
