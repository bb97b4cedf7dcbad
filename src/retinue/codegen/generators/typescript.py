"""TypeScript types."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.authoring import (
    LINE_CHARACTERS,
    Anything,
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    File,
    Generator,
    GeneratorInfo,
    Has,
    Model,
    Nothing,
    Number,
    Object,
    Projection,
    Ref,
    Reshaping,
    Schema,
    Snippet,
    String,
    Union,
    indented,
    quoted,
    reshaped,
    unique,
)
from retinue.codegen.lang.typescript import INDENT, LANGUAGE, comment, import_own, key, literal, module_of

__all__ = [
    "GENERATOR",
    "Type",
    "int64_of",
    "is_bigint",
    "is_closed_tuple",
    "is_date",
    "is_wide",
    "may_be_date",
    "uses_dates",
]

_SCALARS: dict[type, str] = {
    String: "string",
    Number: "number",
    Boolean: "boolean",
    Anything: "unknown",
    File: "globalThis.Blob",
}
_SAFE_INTEGER = 2**53 - 1


class TypeScriptOptions(Struct, frozen=True):
    int64: Literal["number", "bigint", "rounded"] = "number"
    """The type of a 64-bit integer. A client refuses to round a `number`, unless this is `rounded`."""
    open_enums: bool = False
    """Whether an enum of several strings admits others, so that a `switch` needs a default."""
    dates: bool = False
    """Whether a string of the format `date-time` is a `Date`."""


def int64_of(projection: Projection[Any]) -> str:
    """Return the option `int64`. It has its default for a generator that lacks this one as a peer."""
    return _options(projection).int64


def _options(projection: Projection[Any]) -> TypeScriptOptions:
    try:
        options: TypeScriptOptions = projection.options_of("typescript")
    except ValueError:
        return _DEFAULTS
    return options


_DEFAULTS = TypeScriptOptions()


def is_wide(schema: Number) -> bool:
    """Whether a number's format or bounds say that it may lie beyond the safe integers."""
    bounds = (schema.minimum, schema.maximum, schema.exclusive_minimum, schema.exclusive_maximum)
    return schema.format in ("int64", "uint64") or any(abs(one) > _SAFE_INTEGER for one in bounds if one)


def is_bigint(document: Document, schema: Schema) -> bool:
    """Whether a schema's type is `bigint`, if the option `int64` asks for that."""
    if not (isinstance(schema, Number) and schema.integer and is_wide(schema)):
        return False
    return not document.own_type(schema).is_in_typescript


def uses_dates(projection: Projection[Any]) -> bool:
    """Whether the option `dates` is on."""
    return _options(projection).dates and not projection.document.is_graphql


def may_be_date(document: Document, schema: Schema) -> bool:
    """Whether a schema's type is `Date`, if the option `dates` is on. A pattern or length keeps it text."""
    if not isinstance(schema, String) or schema.format != "date-time":
        return False
    is_spelt = schema.patterns or schema.min_length or schema.max_length is not None
    return not (is_spelt or document.own_type(schema).is_in_typescript)


def is_date(projection: Projection[Any], schema: Schema) -> bool:
    """Whether a schema's type is `Date`."""
    return may_be_date(projection.document, schema) and uses_dates(projection)


class Type(Projection[Model]):
    """A model's interface or type alias."""

    generator = GeneratorInfo("typescript")
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Model) -> str:
        return subject.name.pascal

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"types/{module_of(subject)}"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Model) -> Snippet:
        schema, name = reshaped(self, subject), self.identifier(subject)
        doc = comment(schema.notes) if schema.notes else ""
        if own := self.document.own_type(subject).typescript:
            null = " | null" if schema.nullable else ""
            return f"{doc}export type {name} = {import_own(self, own, 'type')}{null};"
        if isinstance(schema, Object) and schema.properties and not schema.nullable:
            extends = f" extends {self._type(schema.base)}" if schema.base else ""
            return f"{doc}export interface {name}{extends} {self._members(schema)}"
        return f"{doc}export type {name} ={self._assigned(schema)};"

    def _assigned(self, schema: Schema) -> Snippet:
        """Return a type as it follows a colon or an equals sign. A long union gets one member per line."""
        if type(schema) is String:
            may_be_converted = schema.format == "date-time"
        else:
            may_be_converted = type(schema) is Number and int64_of(self) == "bigint"
        if not may_be_converted and not self.document.own_formats and (scalar := _SCALARS.get(type(schema))):
            return f" {scalar} | null" if schema.nullable else f" {scalar}"
        choices = self._choices(schema)
        line = " | ".join(choices)
        if len(choices) - schema.nullable < 2 or (len(line) < LINE_CHARACTERS - 10 and "\n" not in line):
            return f" {line}"
        return "\n" + indented(
            "\n".join("| " + choice.replace("\n", f"\n{INDENT}") for choice in choices), INDENT
        )

    def _type(self, schema: Schema) -> Snippet:
        return " | ".join(self._choices(schema))

    def _choices(self, schema: Schema) -> list[Snippet]:
        """Return the members of the union type for a schema."""
        choices = _CHOICES[type(schema)](self, schema)
        return unique([*choices, "null"] if schema.nullable else choices) or ["never"]

    def _scalar(self, schema: Schema) -> list[Snippet]:
        if is_bigint(self.document, schema) and int64_of(self) == "bigint":
            return ["bigint"]
        if is_date(self, schema):
            return ["globalThis.Date"]
        own = self.document.own_type(schema).typescript
        return [import_own(self, own, "type") if own else _SCALARS[type(schema)]]

    def _enum(self, schema: Enum) -> list[Snippet]:
        choices = list(map(_value_type, schema.values))
        if len(choices) > 1 and _options(self).open_enums and {*map(type, schema.values)} == {str}:
            choices.append("(string & {})")  # unlike `string`, it leaves the others for an editor to suggest
        return choices

    def _intersection(self, schema: Checked) -> list[Snippet]:
        """Return a schema's own type, joined with those of an `allOf` that was too large to merge."""
        operands = (one for rule in schema.conditions if rule.keyword == "allOf" for one in rule.operands)
        others = [one for one in operands if not isinstance(one, Has)]
        # In a cycle, the type must be the one that Zod infers.
        if not others or self.subject.cycle or self.subject.tangled:
            return self._choices(schema.schema)
        return [" & ".join(map(self._operand, [schema.schema, *others]))]

    def _object(self, schema: Object) -> Snippet:
        if not schema.base:
            return self._members(schema)
        base = self._type(schema.base)
        return f"{base} & {self._members(schema)}" if schema.properties else base

    def _array(self, schema: Array) -> Snippet:
        if schema.has_gaps:
            return f"({self._any_of([schema.items], or_undefined=True)})[]"
        rest = f"{self._operand(schema.items)}[]"
        if not schema.prefix:
            return rest
        if self.subject.cycle and not (is_closed_tuple(schema) and schema.min_items >= len(schema.prefix)):
            # A type alias cannot refer to itself through a tuple's optional or remaining items.
            return f"({self._any_of([*schema.prefix, schema.items], or_undefined=True)})[]"
        items = [
            self._operand(item) + ("?" if index >= schema.min_items else "")
            for index, item in enumerate(schema.prefix)
        ]
        return f"[{', '.join(items if is_closed_tuple(schema) else [*items, f'...{rest}'])}]"

    def _operand(self, schema: Schema) -> Snippet:
        """Return a type that can precede `[]` or `?`, in parentheses if necessary."""
        choices = self._choices(schema)
        simple = (
            len(choices) == 1
            and " & " not in choices[0].partition("\n")[0]
            and not isinstance(schema, Checked)
        )
        return choices[0] if simple else f"({' | '.join(choices)})"

    def _named_members(self, schema: Object) -> Snippet:
        lines = []
        required, marking = schema.required, self.marks is not None
        for name, part in schema.properties.items():
            doc = "" if part.notes is None else comment(part.notes)
            line = f"{doc}{key(name)}{':' if name in required else '?:'}{self._assigned(part)};"
            lines.append(self.mark(part.at, line) if marking else line)
        return "\n".join(lines)

    def _members(self, schema: Object) -> Snippet:
        lines = [self.properties(schema, type(self)._named_members)] if schema.properties else []
        additional = schema.additional
        if not schema.properties and not schema.patterns:
            lines.append(f"[key: string]: {self._type(additional) if additional else 'unknown'};")
        elif schema.patterns or (additional and not isinstance(additional, Nothing)):
            # An index signature has to cover the named properties too. In a cycle it must also fit
            # the type that Zod infers, which knows nothing of patterns.
            has_cyclic_patterns = bool(schema.patterns and self.subject.cycle)
            if not additional or isinstance(additional, Anything) or has_cyclic_patterns:
                lines.append("[key: string]: unknown;")
            else:
                lines.append(self._index_signature(schema, additional))
        if not schema.properties and "\n" not in lines[0]:
            return f"{{ {lines[0][:-1]} }}"
        body = indented("\n".join(lines), INDENT)
        return f"{{\n{body}\n}}"

    def _index_signature(self, schema: Object, additional: Schema) -> Snippet:
        parts = [additional, *(part for _, part in schema.patterns), *schema.properties.values()]
        has_optional = not schema.required.issuperset(schema.properties)
        return f"[key: string]: {self._any_of(parts, or_undefined=has_optional)};"

    def _any_of(self, parts: list[Schema], *, or_undefined: bool) -> Snippet:
        choices = [choice for part in parts for choice in self._choices(part) if choice != "never"]
        if or_undefined:
            choices.append("undefined")
        return " | ".join(unique(choices)) or "never"


def is_closed_tuple(schema: Array) -> bool:
    """Whether an array can have no items after its `prefix`."""
    nothing = isinstance(schema.items, Nothing) and not schema.items.nullable
    return nothing or (schema.max_items is not None and schema.max_items <= len(schema.prefix))


def _value_type(value: Any) -> Snippet:
    if type(value) is str:
        return quoted(value)
    return "{ [key: string]: never }" if value == {} else literal(value)


_CHOICES: dict[type, Callable[[Type, Any], list[Snippet]]] = {
    Ref: lambda self, schema: [self.insert(Type, self.document.models[schema.target])],
    Enum: Type._enum,
    Object: lambda self, schema: [self._object(schema)],
    Array: lambda self, schema: [self._array(schema)],
    Union: lambda self, schema: [choice for member in schema.members for choice in self._choices(member)],
    Checked: Type._intersection,
    Nothing: lambda *_: [],
    **dict.fromkeys(_SCALARS, Type._scalar),
}
GENERATOR = replace(Generator.of_schemas(Type, "types", enrichment=Reshaping), options=TypeScriptOptions)
