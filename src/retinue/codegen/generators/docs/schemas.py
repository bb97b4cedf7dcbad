"""Schemas as words and tables. A model is described once, on its page, and is a link elsewhere."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET

from retinue.codegen.authoring import (
    Anything,
    Array,
    Boolean,
    Checked,
    Enum,
    File,
    Has,
    Model,
    Notes,
    Nothing,
    Number,
    Object,
    Projection,
    Ref,
    Schema,
    Snippet,
    String,
    Union,
)
from retinue.codegen.generators.docs.layout import FOLDER, HOME, INFO, LANGUAGE
from retinue.codegen.generators.docs.markdown import blocks, code, line, link, prose, table, text

_PATH_CHARACTERS = 80
"""How much of its parents' names a row repeats, so that deep nesting takes linear space."""
_WORDS: dict[type, str] = {Anything: "any", Nothing: "never", Boolean: "boolean", File: "file"}


class ModelPage(Projection[Model]):
    """The page of a model."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Model) -> str:
        return subject.name.pascal

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"{FOLDER}/models/{subject.name.kebab}.md"

    def render(self, subject: Model) -> Snippet:
        return blocks(f"# {text(subject.name.pascal)}", HOME, described(self, subject.schema))


def model_link(projection: Projection[Any], model: Model) -> str:
    name = projection.require(ModelPage, model)
    return link(text(name), f"..{ModelPage.export_path(model).removeprefix(FOLDER)}")


def described(projection: Projection[Any], schema: Schema) -> str:
    """Return a schema's description, its type, and the table of its fields."""
    fields, notes = Fields(projection), schema.notes or Notes()
    kind = fields.type_of(schema, "")
    return blocks(
        prose(notes.description or notes.title),
        " ".join([f"Type: {kind}.", *_remarks(notes)]) if kind != "object" or not fields.rows else "",
        " ".join(_remarks(notes)) if kind == "object" and fields.rows else "",
        fields.table("Field"),
    )


class Fields:
    """A table with a row for each field, followed by those of the objects that it holds."""

    def __init__(self, projection: Projection[Any]) -> None:
        self._projection = projection
        self._document = projection.document
        self.rows: list[list[str]] = []

    def table(self, heading: str) -> str:
        return table((heading, "Type", "Required", "Description"), self.rows)

    def add(self, path: str, schema: Schema, is_required: bool, *remarks: str) -> None:
        notes = schema.notes or Notes()
        words = [line(notes.description or notes.title), *_remarks(notes), *remarks]
        self.rows.append(row := [code(path), "", "yes" if is_required else "", " ".join(filter(None, words))])
        # A field that a query selects lies elsewhere, and has its arguments already.
        is_own = schema.at.rpartition("/")[0] == self._projection.subject.at
        if is_own and (arguments := self._document.arguments.get(schema.at)):
            for name, part in arguments.properties.items():
                self.add(f"{path}({name}:)", part, name in arguments.required)
        row[1] = self.type_of(schema, path)

    def type_of(self, schema: Schema, path: str) -> str:
        """Return a type in words, and add a row for each field in it."""
        if isinstance(schema, Nothing) and schema.nullable:
            return "null"
        words = self._type(schema, path)
        return f"{words} or null" if schema.nullable else words

    def _type(self, schema: Schema, path: str) -> str:
        match schema:
            case Ref():
                return model_link(self._projection, self._document.models[schema.target])
            case Enum():
                return " or ".join(map(json_code, schema.values))
            case String():
                patterns = [f"matching {code(one.source)}" for one in schema.patterns]
                length = _count(schema.min_length, schema.max_length, "characters")
                return _qualified("string", text(schema.format or ""), length, *patterns)
            case Number():
                return _number(schema)
            case Array():
                return self._array(schema, path)
            case Object():
                return self._object(schema, path)
            case Union():
                words = " or ".join(self._each(schema.members, path))
                selection = self._document.selection(schema)
                return f"{words}, chosen by {code(selection.name)}" if selection else words
            case Checked():
                return self._checked(schema, path)
        return _WORDS[type(schema)]

    def _each(self, schemas: Sequence[Schema | Has], path: str) -> list[str]:
        """Return the type of each schema. If several have fields, numbers tell their rows apart."""
        is_numbered = sum(map(_has_rows, schemas)) > 1
        types = []
        for number, one in enumerate(schemas, 1):
            if isinstance(one, Has):
                types.append(f"one with {_names(one.names)}")
            elif is_numbered and _has_rows(one):
                self.add(f"{path}<{number}>", one, False)
                types.append(code(f"<{number}>"))
            else:
                types.append(self.type_of(one, path))
        return types

    def _array(self, schema: Array, path: str) -> str:
        first = [self.type_of(one, f"{path}[{index}]") for index, one in enumerate(schema.prefix)]
        items = self.type_of(schema.items, f"{path}[]")
        array = _qualified(
            "array",
            f"starting with {' then '.join(map(_grouped, first))}" if first else "",
            _count(schema.min_items, schema.max_items, "items"),
            "unique" if schema.unique else "",
            *(f"containing {self.type_of(one.schema, f'{path}[]')}" for one in schema.contains),
        )
        return array if first and items == "never" else f"{array} of {_grouped(items)}"

    def _object(self, schema: Object, path: str) -> str:
        path = path if len(path) <= _PATH_CHARACTERS else f"…{path[-_PATH_CHARACTERS:]}"
        prefix = f"{path}." if path else ""
        for name, part in schema.properties.items():
            self.add(prefix + name, part, name in schema.required)
        for pattern, part in schema.patterns:
            self.add(f"{prefix}/{pattern.source}/", part, False)
        others = schema.additional
        is_closed = isinstance(others, Nothing) and not others.nullable
        if others and not is_closed:
            self.add(f"{prefix}*", others, False)
        inherited = sorted(schema.required.difference(schema.properties))
        return _qualified(
            "object",
            f"extends {self._type(schema.base, path)}" if schema.base else "",
            f"requires {_names(inherited)}" if inherited else "",
            f"with names of {self.type_of(schema.names, path)}" if schema.names else "",
            _count(schema.min_properties, schema.max_properties, "fields"),
            "no other fields" if is_closed else "",
        )

    def _checked(self, schema: Checked, path: str) -> str:
        operands = [one for condition in schema.conditions for one in condition.operands]
        types = map(_grouped, self._each([schema.schema, *operands], path))
        words = [next(types)]
        for condition in schema.conditions:
            parts = [next(types) for _ in condition.operands]
            match condition.keyword:
                case "allOf":
                    words += parts
                case "not":
                    words.append(f"not {parts[0]}")
                case "if":
                    words.append(f"if {parts[0]} then {' else '.join(parts[1:])}")
                case _:
                    how_many = "exactly" if condition.keyword == "oneOf" else "at least"
                    words.append(f"{how_many} one of ({', '.join(parts)})")
        return ", and ".join(words)


def json_code(value: object) -> str:
    return code(json.dumps(value, ensure_ascii=False, default=str))


def _has_rows(schema: Schema | Has) -> bool:
    if isinstance(schema, Array):
        return any(map(_has_rows, (*schema.prefix, schema.items)))
    if isinstance(schema, Object):
        return bool(schema.properties or schema.patterns or schema.additional)
    return isinstance(schema, Union | Checked)


def _remarks(notes: Notes) -> list[str]:
    flags = {
        "**Deprecated.**": notes.deprecated,
        "Read-only.": notes.read_only,
        "Write-only.": notes.write_only,
    }
    default = [] if notes.default is UNSET else [f"Default: {json_code(notes.default)}."]
    return [*(words for words, is_set in flags.items() if is_set), *default]


def _number(schema: Number) -> str:
    bounds = {
        "at least": schema.minimum,
        "above": schema.exclusive_minimum,
        "at most": schema.maximum,
        "below": schema.exclusive_maximum,
    }
    return _qualified(
        "integer" if schema.integer else "number",
        text(schema.format or ""),
        *(f"{words} {bound}" for words, bound in bounds.items() if bound is not None),
        *(f"a multiple of {one}" for one in schema.multiples),
    )


def _count(least: int, most: int | None, things: str) -> str:
    if most is None:
        return "not empty" if least == 1 else f"at least {least} {things}" if least else ""
    if least == most:
        return f"exactly {most} {things}"
    return f"{least} to {most} {things}" if least else f"at most {most} {things}"


def _qualified(noun: str, *details: str) -> str:
    return f"{noun} ({', '.join(filter(None, details))})" if any(details) else noun


def _grouped(words: str) -> str:
    return f"({words})" if " or " in words or ", and " in words else words


def _names(names: Iterable[str]) -> str:
    return " and ".join(map(code, names))
