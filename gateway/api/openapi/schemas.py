"""JSON Schemas of the models that routes name, in the forms that client generators read best."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from policies import messages, records

Json = dict[str, Any]

# A generated class takes its schema's name, and Map and Stream are Java's own.
_NAMES: dict[Any, str] = {
    records.Map: "SiteMap",
    records.Stream: "CameraStream",
    messages.ResultFile: "TaskResultFile",
    str: "Text",
    Any: "",
}


def _name(kind: Any) -> str:
    """`Envelope[Page[Robot]]` is RobotPageEnvelope."""
    generic = getattr(kind, "__pydantic_generic_metadata__", {})
    if origin := get_origin(kind) or generic.get("origin"):
        inner = "".join(map(_name, get_args(kind) or generic["args"]))
        return inner + origin.__name__[0].upper() + origin.__name__[1:]  # type: ignore[no-any-return]
    return _NAMES.get(kind, str(kind.__name__))


class _Generator(GenerateJsonSchema):
    def __init__(self) -> None:
        super().__init__(ref_template="#/components/schemas/{model}")

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model = schema["cls"]
        generated = super().model_schema(schema) | {"title": _name(model)}
        if (origin := model.__pydantic_generic_metadata__["origin"]) and origin.__doc__:
            generated["description"] = origin.__doc__
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        inner = self.generate_inner(schema["schema"])
        if isinstance(inner.get("type"), str) and not inner.keys() & {"enum", "const"}:
            return inner | {"type": [inner["type"], "null"]}
        return {"anyOf": [inner, {"type": "null"}]} if inner else inner

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Null means "not given" everywhere, so it is no default worth stating."""
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if (key, value) != ("default", None)}


class Schemas:
    """`components` holds every named schema, and `of` gives the schema of one type."""

    def __init__(self, read: Iterable[Any], written: Iterable[Any]) -> None:
        modes: dict[Any, JsonSchemaMode] = dict.fromkeys(written, "serialization")
        modes |= dict.fromkeys(read, "validation")
        inputs = [(kind, mode, TypeAdapter(kind).core_schema) for kind, mode in modes.items()]
        schemas, definitions = _Generator().generate_definitions(inputs)
        self._names = {str(key): schema.get("title", key) for key, schema in definitions.items()}
        if shared := [name for name, count in Counter(self._names.values()).items() if count > 1]:
            raise ValueError(f"two models are called {shared[0]}: give one another name in _NAMES")
        self._schemas = {kind: schema for (kind, _), schema in schemas.items()}
        named = {self._names[key]: self._renamed(schema) for key, schema in definitions.items()}
        self.components: Json = dict(sorted(named.items()))

    def of(self, kind: Any) -> Json:
        schema: Json = self._renamed(self._schemas[kind])
        return schema

    def parameters(self, model: type[BaseModel]) -> list[Json]:
        """A model's fields as query parameters, which have no null."""
        schema = self.components[_name(model)]
        parameters = []
        for name, given in schema["properties"].items():
            field = dict(given)
            if isinstance(field.get("type"), list):
                field["type"] = field["type"][0]
            elif field.get("anyOf", [])[1:] == [{"type": "null"}]:
                field |= field.pop("anyOf")[0]
            described = {"description": field.pop("description")} if "description" in field else {}
            required = name in schema.get("required", ())
            parameters.append(
                {"name": name, "in": "query", **described, "required": required, "schema": field}
            )
        return parameters

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._renamed(item) for item in value]
        if isinstance(value, dict):
            return {key: self._renamed(item) for key, item in value.items()}
        if isinstance(value, str) and value.startswith("#/components/schemas/"):
            folder, _, key = value.rpartition("/")
            return f"{folder}/{self._names[key]}"
        return value
