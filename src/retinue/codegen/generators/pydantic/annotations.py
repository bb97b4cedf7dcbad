"""Schemas as type annotations."""

import math
from collections.abc import Callable
from typing import Any

from retinue.codegen.authoring import (
    BANNER,
    Anything,
    Array,
    Boolean,
    Checked,
    Enum,
    File,
    Has,
    Model,
    Nothing,
    Number,
    Object,
    Pattern,
    Projection,
    Ref,
    Schema,
    Snippet,
    String,
    Union,
    is_record,
    listed,
    quoted,
    template,
)
from retinue.codegen.generators.pydantic.fields import field_names
from retinue.codegen.generators.pydantic.formats import format_alias, python_type
from retinue.codegen.lang.python import INDENT, import_own, literal, patterns, raw_literal, union

LIBRARIES = {
    **dict.fromkeys(["TYPE_CHECKING", "Annotated", "Any", "Literal", "TypeAlias"], "typing"),
    **dict.fromkeys(["Field", "StrictBool"], "pydantic"),
    **dict.fromkeys(["ClosedModel", "Integer", "Number", "Omittable", "OpenModel"], "_types.py"),
    "FilePart": "files.py",
    "TypeAliasType": "typing_extensions",
}
"""The module of each name that generated code may import."""
_SOURCES = {
    name: template(__file__, f"{name}.txt")
    for name in ("_types.py", "_fields.py", "_checks.py", "_own.py", "files.py")
} | {"_formats.py": f"# {BANNER}\n" + template(__file__, "_formats.py")}
RUNTIME_FILES = tuple(_SOURCES)
_NEEDS = {
    "_types.py": ("_fields.py",),
    "_checks.py": ("_fields.py", "_types.py"),
    "_own.py": ("_formats.py",),
}
_CONDITIONS = {"allOf": "all_of", "anyOf": "any_of", "oneOf": "one_of", "not": "not_", "if": "when"}
_LARGEST_INTEGER = 2**63 - 1


class Annotations:
    """Renders schemas as type annotations, and registers their imports with a projection."""

    def __init__(self, projection: Projection[Model]) -> None:
        self._projection = projection
        self._document = projection.document

    def use(self, name: str) -> str:
        """Import a name from `LIBRARIES`, and return it."""
        self._register(LIBRARIES[name], name)
        return name

    def constant(self) -> Snippet:
        """Return what is assigned to a field that fills itself in."""
        self._register("_types.py", "constant as _constant")
        return "_constant()"

    def _register(self, module: str, name: str) -> None:
        self._projection.register(module, name, source=_SOURCES.get(module))
        for other in _NEEDS.get(module, ()):
            self._projection.publish(other, _SOURCES[other])

    def check(self, name: str, *arguments: Snippet) -> Snippet:
        """Return a call of a function in `_checks.py`, and import that file."""
        self._register("_checks.py", "* as check")
        return listed(f"check.{name}(", list(arguments), ")", INDENT)

    def annotated(self, code: Snippet, metadata: list[Snippet]) -> Snippet:
        return listed(f"{self.use('Annotated')}[", [code, *metadata], "]", INDENT) if metadata else code

    def of(self, schema: Schema) -> Snippet:
        """Return the annotation for a schema."""
        return " | ".join(self.choices(schema))

    def _argument(self, schema: Schema) -> Snippet:
        """Return the annotation for a schema as an argument of a check."""
        return self._as_value(self.choices(schema))

    def _as_value(self, choices: list[Snippet]) -> Snippet:
        """Join types outside an annotation, where pyright knows no `|` for `Annotated` or `Literal`."""
        is_special = len(choices) > 1 and any(one.startswith(("Annotated[", "Literal[")) for one in choices)
        return self.check("either", *choices) if is_special else " | ".join(choices)

    def choices(self, schema: Schema) -> list[Snippet]:
        """Return the members of the union type for a schema."""
        if isinstance(schema, (Object, Checked)) and is_record(schema):
            choices = [self._insert(self._document.inline(self._projection.subject, schema))]
        elif getattr(schema, "format", None) and (own := python_type(self._document, schema)):
            choices = [self._standard(schema) or self.own(own, schema)]
        else:
            choices = _RENDERERS[type(schema)](self, schema)
        if schema.nullable and choices != ["Any"] and not isinstance(self._document.resolve(schema), Nothing):
            return list(dict.fromkeys([*choices, "None"]))
        return choices

    def own(self, path: str, schema: Schema) -> Snippet:
        """Return the user's type for a schema. A string or a number is still checked against the schema."""
        code = import_own(self._projection, path)
        return self._sent_as(code, schema) if isinstance(schema, String | Number) else code

    def _standard(self, schema: Schema) -> Snippet:
        """Return the type of a format such as `date-time`, or "" if the user chose another."""
        if not (alias := format_alias(self._document, schema)):
            return ""
        assert isinstance(schema, String | Number)
        self._register("_formats.py", "*")
        code = f"_formats.{alias}"
        return self._sent_as(code, schema) if _is_constrained(schema) else code

    def _sent_as(self, code: Snippet, schema: String | Number) -> Snippet:
        self._register("_own.py", "SentAs as _SentAs")
        wire = self._string(schema) if isinstance(schema, String) else [*self._number(schema), "number=True"]
        return self.annotated(code, [listed("_SentAs(", wire, ")", INDENT)])

    def checks(self, schema: Schema) -> list[Snippet]:
        """Return the checks for an object's constraints and for the conditions that wrap it."""
        if isinstance(schema, Checked):
            return [*self.checks(schema.schema), *self._conditions(schema)]
        checks = []
        if isinstance(schema, Object) and schema.constrained:
            if schema.min_properties or schema.max_properties is not None:
                checks.append(
                    self.check("property_count", *_range(schema.min_properties, schema.max_properties))
                )
            if schema.names:
                checks.append(self.check("property_names", self._argument(schema.names)))
            if schema.patterns:
                checks.append(self._pattern_properties(schema))
        return checks

    def _insert(self, model: Model) -> str:
        return self._projection.insert(type(self._projection), model)

    def _field(self, **constraints: object) -> list[Snippet]:
        given = [f"{name}={value}" for name, value in constraints.items() if value is not None]
        return [f"{self.use('Field')}({', '.join(given)})"] if given else []

    def _ref(self, schema: Ref) -> list[Snippet]:
        model = self._document.models[schema.target]
        if schema.nullable and isinstance(self._document.resolve(schema), Nothing):
            return ["None"]
        subject = self._projection.subject
        # A plain alias builds no validator, so it has nothing to defer. But pydantic 2.9 loses a cyclic one.
        is_alias = schema is subject.schema and not schema.nullable
        if subject.cycle if is_alias else model.tangled:
            return [self.annotated(self._insert(model), [self.check("Deferred")])]
        return [self._insert(model)]

    def _nothing(self, schema: Nothing) -> list[Snippet]:
        return ["None" if schema.nullable else self.annotated("None", [self.check("among")])]

    def _file(self, schema: File) -> list[Snippet]:
        return [self.use("FilePart")]

    def _string(self, schema: String) -> list[Snippet]:
        if not _is_constrained(schema):
            return ["str"]
        native = patterns.for_pydantic(schema.patterns[0]) if schema.patterns else None
        pattern = None if native is None else raw_literal(native)
        metadata = self._field(
            min_length=schema.min_length or None, max_length=schema.max_length, pattern=pattern
        )
        remaining = schema.patterns if native is None else schema.patterns[1:]
        for other in remaining:
            if expression := self._expression(other, schema.at, "pattern"):
                metadata.append(self.check("pattern", expression))
        return [self.annotated("str", metadata)]

    def _expression(self, pattern: Pattern, at: str, keyword: str) -> Snippet | None:
        """Return a pattern as a literal for `re`. If `re` cannot express it, warn and return None."""
        try:
            return raw_literal(patterns.for_re(pattern))
        except ValueError as error:
            self._projection.warn(at, f"`{keyword}` is not enforced in Python: {str(error).rstrip('.')}.")
            return None

    def _number(self, schema: Number) -> list[Snippet]:
        if not _is_constrained(schema):
            return [self.use("Integer" if schema.integer else "Number")]
        bounds = dict(zip(("ge", "le", "gt", "lt"), _limits(schema), strict=True))
        if schema.integer:
            rounding = {"ge": math.ceil, "le": math.floor, "gt": math.floor, "lt": math.ceil}
            bounds = {
                name: rounding[name](bound) if bound and bound % 1 else bound
                for name, bound in bounds.items()
            }
        steps = list(schema.multiples)
        native = schema.integer and steps and isinstance(steps[0], int) and steps[0] <= _LARGEST_INTEGER
        metadata = self._field(**bounds, multiple_of=steps.pop(0) if native else None)
        metadata += [self.check("multiple_of", str(step)) for step in steps]
        return [self.annotated(self.use("Integer" if schema.integer else "Number"), metadata)]

    def _enum(self, schema: Enum) -> list[Snippet]:
        kinds = {*map(type, schema.values)}
        values = list(map(literal, schema.values))
        fits_64_bits = all(abs(value) <= _LARGEST_INTEGER for value in schema.values if type(value) is int)
        if fits_64_bits and (kinds <= {str, int} or kinds <= {str, bool}):
            code = listed(f"{self.use('Literal')}[", values, "]", INDENT)
        else:
            code = " | ".join(dict.fromkeys(map(self._type_of, schema.values)))
        return [code if kinds == {str} else self.annotated(code, [self.check("among", *values)])]

    def _type_of(self, value: object) -> Snippet:
        match value:
            case list():
                return f"list[{self.use('Any')}]"
            case dict():
                return f"dict[str, {self.use('Any')}]"
            case str():
                return "str"
            case bool():
                return self.use("StrictBool")
        return self.use("Number")

    def _array(self, schema: Array) -> list[Snippet]:
        minimum, maximum = schema.min_items, schema.max_items
        prefix = schema.prefix
        closed = maximum == len(prefix) or (isinstance(schema.items, Nothing) and not schema.items.nullable)
        metadata = []
        if prefix and minimum == len(prefix) and closed and (maximum is None or maximum >= minimum):
            code = listed("tuple[", list(map(self.of, prefix)), "]", INDENT)
        else:
            metadata = self._field(min_length=minimum or None, max_length=maximum)
            parts = [*prefix, *([] if prefix and closed else [schema.items])]
            texts = [part for part in parts if isinstance(part, Enum) and {*map(type, part.values)} == {str}]
            if len(texts) > 1:
                values = tuple(dict.fromkeys(value for part in texts for value in part.values))
                merged = Enum(schema.at, any(part.nullable for part in texts), None, values)
                parts = [merged, *(part for part in parts if part not in texts)]
            choices = dict.fromkeys(choice for part in parts for choice in self.choices(part))
            code = f"list[{'Any' if 'Any' in choices else ' | '.join(choices)}]"
            if prefix:
                prefix_types = listed("[", list(map(self._argument, prefix)), "]", INDENT)
                metadata.append(self.check("items", prefix_types, self._argument(schema.items)))
        if schema.unique:
            metadata.append(self.check("unique"))
        metadata += [
            self.check("contains", self._argument(rule.schema), *_range(rule.least, rule.most))
            for rule in schema.contains
        ]
        return [self.annotated(code, metadata)]

    def _mapping(self, schema: Object) -> list[Snippet]:
        values = self.of(schema.additional) if schema.additional and not schema.patterns else self.use("Any")
        return [self.annotated(f"dict[str, {values}]", self.checks(schema))]

    def _pattern_properties(self, schema: Object) -> Snippet:
        expressions = [
            self._expression(pattern, schema.at, "patternProperties") for pattern, _ in schema.patterns
        ]
        pairs = [
            f"({expression}, {self._argument(part)})"
            for expression, (_, part) in zip(expressions, schema.patterns, strict=True)
            if expression
        ]
        others = (
            [self._argument(schema.additional), literal(list(schema.properties))]
            if schema.additional and all(expressions)
            else []
        )
        return self.check("pattern_properties", listed("[", pairs, "]", INDENT), *others)

    def _union(self, schema: Union) -> list[Snippet]:
        members = [self.choices(member) for member in schema.members]
        choices = list(dict.fromkeys(choice for member in members for choice in member))
        if any(choice.startswith("Annotated[Number") for choice in choices):
            choices.sort(key=lambda choice: choice != "StrictBool")  # or pydantic would dump false as 0
        if schema.is_checked:
            if sum(isinstance(self._document.resolve(member), Nothing) for member in schema.members) > 1:
                choices.insert(0, self.use("Any"))  # `None | None` is not a valid type
            return [
                self.annotated(
                    union(choices), [self._union_check(schema, list(map(self._as_value, members)))]
                )
            ]
        tags = {self._tag_field(member, schema.tag) for member in schema.members} if schema.tag else {None}
        if len(tags) == 1 and (tag := tags.pop()):
            if tag == schema.tag:
                return [self.annotated(union(choices), self._field(discriminator=quoted(tag)))]
            self._register("_types.py", "tagged as _tagged")
            return [self.annotated(union(choices), [f"_tagged({quoted(tag)})"])]
        return choices

    def _union_check(self, schema: Union, members: list[Snippet]) -> Snippet:
        if not (selection := schema.selection):
            return self.check("OneOf", *members)
        pairs = zip(members, selection.selectors, strict=True)
        cases = [f"({member}, {literal(list(selector.values))})" for member, selector in pairs]
        options = [] if selection.default is None else [f"default={selection.default}"]
        if schema.exclusive:
            options.append("exclusive=True")
        return self.check("ByTag", quoted(selection.name), *cases, *options)

    def _tag_field(self, member: Schema, tag: str) -> str | None:
        """Return the Python name of a member's tag field, or None if pydantic could not see the tag."""
        if isinstance(member, Ref):
            model = self._document.models[member.target]
            if model.cycle or model.tangled or self._document.own_type(model).python:
                return None
            member = model.schema
        if (
            not isinstance(member, Object)
            or member.nullable
            or member.constrained
            or self._projection.subject.cycle
        ):
            return None
        lineage = self._document.lineage(member)
        value = [ancestor.properties[tag] for ancestor in lineage if tag in ancestor.properties][-1]
        return field_names(lineage, self._document.renamed(member))[tag] if isinstance(value, Enum) else None

    def _conditional(self, schema: Checked) -> list[Snippet]:
        return [self.annotated(union(self.choices(schema.schema)), self._conditions(schema))]

    def _conditions(self, schema: Checked) -> list[Snippet]:
        return [
            self.check(_CONDITIONS[condition.keyword], *map(self._operand, condition.operands))
            for condition in schema.conditions
        ]

    def _operand(self, operand: Schema | Has) -> Snippet:
        if isinstance(operand, Has):
            return self.check("has", *map(quoted, operand.names))
        return self._argument(operand)


def _is_constrained(schema: String | Number) -> bool:
    if isinstance(schema, String):
        return bool(schema.min_length or schema.patterns or schema.max_length is not None)
    return bool(_limits(schema) != (None, None, None, None) or schema.multiples)


def _limits(schema: Number) -> tuple[float | None, ...]:
    return schema.minimum, schema.maximum, schema.exclusive_minimum, schema.exclusive_maximum


def _range(minimum: int, maximum: int | None) -> list[str]:
    return [str(minimum)] if maximum is None else [str(minimum), str(maximum)]


_RENDERERS: dict[type, Callable[[Annotations, Any], list[Snippet]]] = {
    Ref: Annotations._ref,
    Anything: lambda self, _: [self.use("Any")],
    Nothing: Annotations._nothing,
    Boolean: lambda self, _: [self.use("StrictBool")],
    File: Annotations._file,
    String: Annotations._string,
    Number: Annotations._number,
    Enum: Annotations._enum,
    Array: Annotations._array,
    Object: Annotations._mapping,
    Union: Annotations._union,
    Checked: Annotations._conditional,
}
