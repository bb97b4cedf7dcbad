"""Chooses a control for each part of a body. The result is plain data: a `Field` of `fields.ts`."""

from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import UNSET, Struct

from retinue.codegen.authoring import (
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    File,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
    snake,
    suggest,
)
from retinue.codegen.generators.react_form.limits import FORM_DEPTH, FORM_FIELDS, LINE_LENGTH, VARIANTS

Field: TypeAlias = dict[str, Any]

_BY_FORMAT = {"uri": "url", "date-time": "datetime"} | {
    one: one for one in ("email", "url", "password", "date")
}
_KINDS_IN_WORDS = {
    "group": "option",
    "variants": "option",
    "checkbox": "yes or no",
    "select": "one of a list",
    "choices": "some of a list",
    "textarea": "text",
    "integer": "whole number",
    "datetime": "date and time",
    "json": "other",
}


class Layout(Struct, frozen=True, forbid_unknown_fields=True):
    """A field is named by its property, and a nested one as in `address.city`."""

    labels: dict[str, str] = {}
    descriptions: dict[str, str] = {}
    order: tuple[str, ...] = ()
    """These come first."""
    hidden: tuple[str, ...] = ()
    """They are sent as `defaultValues` has them."""
    controls: dict[str, Literal["text", "textarea", "password", "json"]] = {}
    submit_label: str = ""


class _Place(NamedTuple):
    path: str = ""
    within: tuple[Schema, ...] = ()


class Fields:
    def __init__(self, document: Document, layout: Layout) -> None:
        self._document, self._layout = document, layout
        self._paths: list[str] = []

    def of_body(self, schema: Schema) -> Field:
        """Raises ValueError where the layout names a field that there is not."""
        control = self._control(schema, _Place())
        for setting in ("labels", "descriptions", "order", "hidden", "controls"):
            for path in getattr(self._layout, setting):
                if path not in self._paths:
                    hint = suggest(path, set(self._paths)) if self._paths else "The form has none."
                    raise ValueError(f"The enrichment `{setting}` names no field `{path}`. {hint}")
        return control

    def is_object(self, schema: Schema) -> bool:
        return all(isinstance(one, Object | Ref | Union | Checked) for one in self._document.unfolded(schema))

    def _plain(self, schema: Schema) -> Schema:
        while isinstance(schema := self._document.resolve(schema), Checked):
            schema = schema.schema
        return (
            self._plain(schema.members[0])
            if isinstance(schema, Union) and len(schema.members) == 1
            else schema
        )

    def _field(self, name: str, schema: Schema, required: bool, place: _Place) -> Field:
        layout, found = self._layout, self._plain(schema)
        self._paths.append(path := f"{place.path}.{name}" if place.path else name)
        control = self._control(schema, place._replace(path=path))
        if kind := layout.controls.get(path):
            if kind != "json" and not isinstance(found, String):
                raise ValueError(f"The enrichment `controls` makes `{path}` a `{kind}`, but it is no string.")
            control = {"kind": kind}
        if required and len(control.get("options", ())) == 1 and control["kind"] == "select":
            control = {"kind": "hidden", "default": control["options"][0]}
        elif path in layout.hidden:
            control = {"kind": "hidden"}
        notes = [one.notes for one in (schema, found) if one.notes]
        title = schema.notes.title if schema.notes else ""
        description = next((one.description for one in notes if one.description), "")
        details = {
            "required": required,
            "nullable": required and (schema.nullable or found.nullable),
            "description": layout.descriptions.get(
                path, " ".join(description.strip().split("\n\n")[0].split())
            ),
        }
        default = next((one.default for one in notes if one.default is not UNSET), None)
        # A constant has its value as its default already.
        is_shown = isinstance(default, str | int | float) and default != "" and "default" not in control
        shown = {"default": default} if is_shown else {}
        label = layout.labels.get(path) or title or in_words(name)
        return {"name": name, "label": label} | control | shown | {k: v for k, v in details.items() if v}

    def _control(self, schema: Schema, place: _Place) -> Field:
        found = self._plain(schema)
        inner = _Place(place.path, (*place.within, found))
        may_nest = (
            found not in place.within and len(place.within) < FORM_DEPTH and len(self._paths) < FORM_FIELDS
        )
        match found:
            case String():
                is_long = (found.max_length or 0) > LINE_LENGTH and not found.patterns
                return {"kind": _BY_FORMAT.get(found.format or "", "textarea" if is_long else "text")}
            case Number():
                return {"kind": "integer" if found.integer else "number"}
            case Boolean():
                return {"kind": "checkbox"}
            case File():
                return {"kind": "file"}
            case Enum():
                return {"kind": "select", "options": list(found.values)}
            case Object() if may_nest and (parts := self._document.tagged(found)):
                return {
                    "kind": "group",
                    "fields": self._members(parts, self._document.required(found), inner),
                }
            case Array() if may_nest and not found.prefix:
                item = self._control(found.items, inner)
                if item["kind"] == "select":
                    return item | {"kind": "choices"}
                return {"kind": "files"} if item["kind"] == "file" else {"kind": "list", "item": item}
            case Union():
                return self._union(found, inner, may_nest)
        return {"kind": "json"}

    def _members(self, parts: dict[str, Schema], required: frozenset[str], place: _Place) -> list[Field]:
        prefix, order = place.path and f"{place.path}.", self._layout.order
        names = sorted(
            parts, key=lambda name: order.index(prefix + name) if prefix + name in order else len(order)
        )
        return [self._field(name, parts[name], name in required, place) for name in names]

    def _union(self, union: Union, place: _Place, may_nest: bool) -> Field:
        members = list(map(self._plain, union.members))
        if all(isinstance(one, Enum) for one in members):
            return {
                "kind": "select",
                "options": [v for one in members if isinstance(one, Enum) for v in one.values],
            }
        if all(isinstance(one, String | Enum) for one in members):
            return {"kind": "text"}
        if not may_nest or len(members) > VARIANTS:
            return {"kind": "json"}
        controls = [self._control(member, place) for member in union.members]
        labels = [self._variant_label(union, *pair) for pair in zip(union.members, controls, strict=True)]
        labels = [f"{one} {index}" if labels.count(one) > 1 else one for index, one in enumerate(labels, 1)]
        return {
            "kind": "variants",
            "variants": [{"label": a} | b for a, b in zip(labels, controls, strict=True)],
        }

    def _variant_label(self, union: Union, member: Schema, control: Field) -> str:
        if member.notes and member.notes.title:
            return member.notes.title
        if isinstance(member, Ref):
            return in_words(self._document.models[member.target].name.pascal)
        tags = [
            one["default"]
            for one in control.get("fields", ())
            if one["name"] == union.tag and "default" in one
        ]
        return in_words(str(tags[0] if tags else _KINDS_IN_WORDS.get(control["kind"], control["kind"])))


def in_words(name: str) -> str:
    words = snake(name).replace("_", " ")
    return words[:1].upper() + words[1:] or name.strip() or "Unnamed"
