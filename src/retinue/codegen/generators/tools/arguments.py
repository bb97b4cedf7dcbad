"""An operation's arguments as one flat object, and where each goes in the request."""

from contextlib import suppress
from typing import Any, NamedTuple

from retinue.codegen.authoring import (
    Anything,
    Document,
    File,
    Nothing,
    Object,
    Operation,
    Payload,
    Schema,
    Slot,
    String,
    suggest,
)
from retinue.codegen.generators.tools import pins
from retinue.codegen.generators.tools.keywords import Json
from retinue.codegen.generators.tools.parameters import argument_names, is_argument
from retinue.codegen.generators.tools.schemas import SchemaWriter
from retinue.codegen.lang.python import patterns

BODY, SELECT = "body", "select"


class _ToolArgument(NamedTuple):
    schema: Schema
    required: bool
    title: str = ""
    """What the model needs to know of a parameter, and neither its name nor its schema says."""


class ToolArguments:
    """The arguments of one tool, without the pinned ones. Raises `ValueError` if a pin is invalid."""

    def __init__(self, document: Document, operation: Operation, pinned: dict[str, Any]) -> None:
        self._document = document
        self._arguments: dict[str, _ToolArgument] = {}
        self.slots: list[Json] = []
        self.body: Json | None = None
        wire = document.wire(operation)
        if operation.graphql:
            self._add_variables(wire.bodies)
        else:
            self._add_parameters([slot for slot in wire.parameters if is_argument(document, slot)])
            if wire.bodies:
                self._add_body(wire.bodies[0], operation.body_required)
        known = list(self._arguments)
        for name, value in pinned.items():
            if name not in known:
                hint = suggest(name, known) if known else "It has none."
                raise ValueError(f"`pin.{name}` names no argument. {hint:.200}")
            self._pin(name, value)

    def schema(self) -> Json:
        """Return the JSON Schema of the arguments."""
        writer = SchemaWriter(self._document)
        properties = {name: writer.add(argument.schema) for name, argument in self._arguments.items()}
        result: Json = {"type": "object", "properties": properties}
        if required := [name for name, argument in self._arguments.items() if argument.required]:
            result["required"] = required
        result["additionalProperties"] = False
        if definitions := writer.finish():
            result["$defs"] = definitions
        for name, argument in self._arguments.items():
            if argument.title:
                properties[name] = properties[name] | {"title": argument.title}
        return result

    def _add_variables(self, bodies: tuple[Payload, ...]) -> None:
        if not (bodies and bodies[0].model):
            return
        record = self._document.resolve(bodies[0].model.schema)
        assert isinstance(record, Object)
        names = argument_names([("variable", name) for name in record.properties], [SELECT])
        for argument, (name, schema) in zip(names, record.properties.items(), strict=True):
            self._arguments[argument] = _ToolArgument(schema, name in record.required)
            self.slots.append({"place": "variable", "name": name} | _renamed(name, argument))

    def _add_parameters(self, slots: list[Slot]) -> None:
        names = argument_names([(slot.place, slot.name) for slot in slots], [BODY, SELECT])
        for argument, slot in zip(names, slots, strict=True):
            self._arguments[argument] = _ToolArgument(slot.schema, slot.required, _title(slot))
            self.slots.append(_slot(slot) | _renamed(slot.name, argument))

    def _add_body(self, payload: Payload, required: bool) -> None:
        if payload.model:
            schema = payload.model.schema
        elif payload.medium in ("form", "multipart"):
            schema = Object("", False, None, {})
        elif payload.medium == "binary":
            schema = File("")
        else:
            schema = Anything("") if payload.medium == "json" else String("")
        resolved = self._document.resolve(schema)
        if not required and self._is_empty(resolved) and isinstance(resolved, Object) and resolved.additional:
            return
        self._arguments[BODY] = _ToolArgument(schema, required)
        self.body = {"medium": payload.medium, "content_type": payload.content_type}
        if payload.medium == "binary" and "*" in payload.media_type:
            self.body["media_range"] = payload.media_type
        if payload.parts:
            self.body["parts"] = [[part.json, part.text, part.file] for part in payload.parts]
        elif payload.framing:
            self.body["framing"] = [payload.framing.kind, payload.framing.json_events]
        form = _form(payload)
        self.body |= form
        cases = [{"values": values} | own for values, case in payload.cases if (own := _form(case)) != form]
        if cases:
            self.body |= {"tag": payload.tag, "cases": cases}

    def _pin(self, name: str, value: Any) -> None:
        """Validate a pinned value and remove its argument.

        A body keeps the properties that are not pinned.
        """
        schema, required, _ = self._arguments.pop(name)
        if name != BODY or not self.body:
            pins.check_value(self._document, f"pin.{name}", value, [schema])
            return
        pins.check_body(self._document, schema, value)
        rest = pins.without_pinned(self._document, schema, value)
        if not self._is_empty(rest) or self._is_empty(self._document.resolve(schema)):
            needs_more = not isinstance(rest, Object) or bool(rest.required or rest.min_properties)
            self._arguments[BODY] = _ToolArgument(rest, needs_more and (required or bool(value)))

    def _is_empty(self, schema: Schema) -> bool:
        """Whether a schema is an object that describes no property."""
        return (
            isinstance(schema, Object)
            and not (self._document.properties(schema) or schema.required or schema.patterns)
            and isinstance(schema.additional, Nothing | None)
        )


def _renamed(name: str, argument: str) -> Json:
    return {} if argument == name else {"argument": argument}


def _title(slot: Slot) -> str:
    name = "" if slot.name.isascii() else slot.name
    return " ".join(filter(None, [name, f"A path like {slot.segments}" if slot.segments else ""]))


def _slot(slot: Slot) -> Json:
    result: Json = {"place": slot.place, "name": slot.name, "style": slot.style, "explode": slot.explode}
    if slot.allow_reserved:
        result["allow_reserved"] = True
    if slot.json:
        result["json"] = True
    if slot.media_type:
        result["media_type"] = slot.media_type
    if slot.segments:
        result["pattern"] = slot.pattern
    if slot.fields:
        result["fields"] = list(map(_slot, slot.fields))
    if slot.place == "form" and slot.shape.takes_files:
        result["file"] = True
    return result


def _form(payload: Payload) -> Json:
    """Describe a form's fields. Where the other fields are files, each declared one must be listed."""
    if payload.others and payload.others.takes_files:
        others: Json = {"other_files": True}
        if payload.file_names:
            with suppress(ValueError):  # with a pattern that `re` cannot express, any name may be a file's
                others = {"file_names": list(map(patterns.for_re, payload.file_names))}
        return {"fields": list(map(_slot, payload.fields))} | others
    fields = [_slot(field) for field in payload.fields if not _has_default_encoding(field)]
    return {"fields": fields} if fields else {}


def _has_default_encoding(field: Slot) -> bool:
    """Whether a form's field is encoded in the default way, so that the catalog need not list it."""
    is_special = field.allow_reserved or field.json or field.media_type or field.shape.takes_files
    return field.style == "form" and field.explode and not is_special
