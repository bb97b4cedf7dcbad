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
    suggest,
)
from retinue.codegen.generators.react_form.limits import FORM_DEPTH, FORM_FIELDS, LINE_LENGTH, VARIANTS
from retinue.codegen.generators.react_ui import humanize

Field: TypeAlias = dict[str, Any]

_KIND_BY_FORMAT = {"uri": "url", "date-time": "datetime"} | {
    name: name for name in ("email", "url", "password", "date")
}
_KIND_LABELS = {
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


class FormLayout(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings for one form. A field is named by its property, or by a path such as `address.city`."""

    labels: dict[str, str] = {}
    descriptions: dict[str, str] = {}
    order: tuple[str, ...] = ()
    """The fields that come first, in this order."""
    hidden: tuple[str, ...] = ()
    """The fields that get no control. They are sent with their values from `defaultValues`."""
    controls: dict[str, Literal["text", "textarea", "password", "json"]] = {}
    submit_label: str = ""


class _FieldContext(NamedTuple):
    path: str = ""
    ancestors: tuple[Schema, ...] = ()
    """The schemas that enclose the field, for detecting recursion."""


class FieldBuilder:
    """Builds the fields of one form."""

    def __init__(self, document: Document, layout: FormLayout) -> None:
        self._document, self._layout = document, layout
        self._paths: list[str] = []

    def of_body(self, schema: Schema) -> Field:
        """Return the field for a whole body. Raises `ValueError` if the layout names an unknown field."""
        control = self._control(schema, _FieldContext())
        for setting in ("labels", "descriptions", "order", "hidden", "controls"):
            for path in getattr(self._layout, setting):
                if path not in self._paths:
                    hint = suggest(path, set(self._paths)) if self._paths else "The form has none."
                    raise ValueError(f"The enrichment `{setting}` names no field `{path}`. {hint}")
        return control

    def is_object(self, schema: Schema) -> bool:
        return all(
            isinstance(part, Object | Ref | Union | Checked) for part in self._document.unfolded(schema)
        )

    def _unwrap(self, schema: Schema) -> Schema:
        """Strip references, conditions and unions of one member from a schema."""
        schema = self._document.resolve(schema)
        while isinstance(schema, Checked):
            schema = self._document.resolve(schema.schema)
        if isinstance(schema, Union) and len(schema.members) == 1:
            return self._unwrap(schema.members[0])
        return schema

    def _field(self, name: str, schema: Schema, required: bool, context: _FieldContext) -> Field:
        layout, resolved = self._layout, self._unwrap(schema)
        path = f"{context.path}.{name}" if context.path else name
        self._paths.append(path)
        control = self._control(schema, context._replace(path=path))
        if kind := layout.controls.get(path):
            if kind != "json" and not isinstance(resolved, String):
                raise ValueError(
                    f"The enrichment `controls` makes `{path}` a `{kind}`, but it is not a string."
                )
            control = {"kind": kind}
        if required and len(control.get("options", ())) == 1 and control["kind"] == "select":
            control = {"kind": "hidden", "default": control["options"][0]}
        elif path in layout.hidden:
            control = {"kind": "hidden"}
        notes = [source.notes for source in (schema, resolved) if source.notes]
        title = schema.notes.title if schema.notes else ""
        description = next((note.description for note in notes if note.description), "")
        first_paragraph = " ".join(description.strip().split("\n\n")[0].split())
        details = {
            "required": required,
            "nullable": required and (schema.nullable or resolved.nullable),
            "description": layout.descriptions.get(path, first_paragraph),
        }
        default = next((note.default for note in notes if note.default is not UNSET), None)
        # A constant has its value as its default already.
        is_shown = isinstance(default, str | int | float) and default != "" and "default" not in control
        shown = {"default": default} if is_shown else {}
        label = layout.labels.get(path) or title or humanize(name)
        return {"name": name, "label": label} | control | shown | {k: v for k, v in details.items() if v}

    def _control(self, schema: Schema, context: _FieldContext) -> Field:
        resolved = self._unwrap(schema)
        inner = _FieldContext(context.path, (*context.ancestors, resolved))
        may_nest = (
            resolved not in context.ancestors
            and len(context.ancestors) < FORM_DEPTH
            and len(self._paths) < FORM_FIELDS
        )
        match resolved:
            case String():
                is_long = (resolved.max_length or 0) > LINE_LENGTH and not resolved.patterns
                return {"kind": _KIND_BY_FORMAT.get(resolved.format or "", "textarea" if is_long else "text")}
            case Number():
                return {"kind": "integer" if resolved.integer else "number"}
            case Boolean():
                return {"kind": "checkbox"}
            case File():
                return {"kind": "file"}
            case Enum():
                return {"kind": "select", "options": list(resolved.values)}
            case Object() if may_nest and (parts := self._document.tagged(resolved)):
                return {
                    "kind": "group",
                    "fields": self._members(parts, self._document.required(resolved), inner),
                }
            case Array() if may_nest and not resolved.prefix:
                item = self._control(resolved.items, inner)
                if item["kind"] == "select":
                    return item | {"kind": "choices"}
                return {"kind": "files"} if item["kind"] == "file" else {"kind": "list", "item": item}
            case Union():
                return self._union(resolved, inner, may_nest)
        return {"kind": "json"}

    def _members(
        self, parts: dict[str, Schema], required: frozenset[str], context: _FieldContext
    ) -> list[Field]:
        prefix = f"{context.path}." if context.path else ""
        order = self._layout.order
        names = sorted(
            parts, key=lambda name: order.index(prefix + name) if prefix + name in order else len(order)
        )
        return [self._field(name, parts[name], name in required, context) for name in names]

    def _union(self, union: Union, context: _FieldContext, may_nest: bool) -> Field:
        members = list(map(self._unwrap, union.members))
        if all(isinstance(member, Enum) for member in members):
            return {
                "kind": "select",
                "options": [v for member in members if isinstance(member, Enum) for v in member.values],
            }
        if all(isinstance(member, String | Enum) for member in members):
            return {"kind": "text"}
        if not may_nest or len(members) > VARIANTS:
            return {"kind": "json"}
        controls = [self._control(member, context) for member in union.members]
        labels = self._variant_labels(union, controls)
        labels = [
            f"{label} {index}" if labels.count(label) > 1 else label for index, label in enumerate(labels, 1)
        ]
        return {
            "kind": "variants",
            "variants": [{"label": label} | control for label, control in zip(labels, controls, strict=True)],
        }

    def _variant_labels(self, union: Union, controls: list[Field]) -> list[str]:
        """Label each member by its title, its discriminator's value, its name in the document or its kind."""
        selection = self._document.selection(union)
        titles = list(map(self._title, union.members))
        labels = []
        for index, (member, title) in enumerate(zip(union.members, titles, strict=True)):
            names = list(selection.selectors[index].values) if selection else []
            if isinstance(member, Ref):
                names.append(self._document.models[member.target].item)
            if title and not (names and titles.count(title) > 1):  # subtypes may share their parent's title
                labels.append(title)
            else:
                kind: str = controls[index]["kind"]
                labels.append(humanize(names[0] if names else _KIND_LABELS.get(kind, kind)))
        return labels

    def _title(self, schema: Schema) -> str:
        notes = (schema.notes, self._document.resolve(schema).notes)
        return next((one.title for one in notes if one and one.title), "")
