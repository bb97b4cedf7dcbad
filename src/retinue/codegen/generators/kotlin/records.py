"""Objects as data classes."""

import itertools
from collections.abc import Container, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from retinue.codegen.authoring import (
    Anything,
    Checked,
    Enum,
    Has,
    Model,
    Nothing,
    Object,
    Schema,
    Snippet,
    extra_fields,
    indented,
)
from retinue.codegen.generators.kotlin.catalog import SchemaPosition, element, unwrap
from retinue.codegen.generators.kotlin.limits import CONSTRUCTOR_SLOTS, PROPERTIES_PER_LAMBDA
from retinue.codegen.generators.kotlin.types import TypeRenderer, size_check, use
from retinue.codegen.lang.kotlin import (
    INDENT,
    KotlinProjection,
    block,
    call,
    constant_names,
    escaped,
    kdoc,
    literal,
    member_names,
)

_ADDITIONAL = "additionalProperties"
_BOUNDS = {"allOf": "min = {}", "anyOf": "min = 1", "oneOf": "min = 1, max = 1", "not": "max = 0"}


class _KotlinProperty(NamedTuple):
    at: str
    prefix: Snippet
    """The property's KDoc and annotations."""
    name: str
    type: Snippet
    default: Snippet
    required: bool
    reader_line: Snippet
    """The line that declares the property in the class's reader."""

    @property
    def slots(self) -> int:
        """The JVM parameter slots that it takes. A plain name counts two, as it may be an alias of `Long`."""
        return 1 if self.type[-1] in "?>" or self.type in ("String", "Boolean", "Int") else 2


class DataClassRenderer:
    """Renders an object as a class, with a companion that reads it from JSON."""

    def __init__(self, projection: KotlinProjection[Model], types: TypeRenderer, schema: Object) -> None:
        self._projection, self._types, self._schema = projection, types, schema
        self._name = projection.identifier(projection.subject)

    def render(self, wrapped: Schema, original: Object, unions: list[str]) -> Snippet:
        """Return the class, which implements `unions`.

        `wrapped` is the object with its conditions, and `original` is the object before any reshaping.
        """
        document, schema = self._projection.document, self._schema
        parent = self._types.catalog.held_parent(schema)
        lineage = [original] if parent else document.lineage(original)
        positions = {name: (ancestor.at, name) for ancestor in lineage for name in ancestor.properties}
        # Jackson has no way to name the property "", so that counts as an additional property.
        parts = {name: part for name, part in document.properties(schema).items() if name}
        extras, rules = self._additional_properties(original, accepts_any="" in document.properties(schema))
        rules += _conditions_on_names(wrapped)
        hidden = {name for ancestor in lineage for name in ancestor.hidden} - parts.keys()
        properties = []
        if parent:
            inherited = document.properties(replace(schema, properties={}))
            rules += [
                self._narrowing(key, positions[key]) for key in parts if key in inherited and key in positions
            ]
            parts = {key: part for key, part in parts.items() if key not in inherited}
            properties.append(self._parent(parent, parts))
        spellings = {key: key for key in parts} | document.renamed(schema)
        names = member_names(
            map(spellings.__getitem__, parts), [_ADDITIONAL, *(one.name for one in properties)]
        )
        required = document.required(schema)
        properties += [
            self._property(key, names[spellings[key]], part, positions[key], required=key in required)
            for key, part in parts.items()
        ]
        if hidden:
            rules.append(call("ignoring", map(literal, sorted(hidden))))
        methods = []
        marks = self._extras_annotations(wrapped) if extras else []
        if extras and _ADDITIONAL in parts:
            # A recent Jackson would take the map's field for that property, and so lose the property.
            extras = [extras[0]._replace(prefix="@field:kotlin.jvm.Transient\n")]
            getter = next(name for n in itertools.count(1) if (name := _ADDITIONAL + "_" * n) not in parts)
            methods = ["".join(f"@{one}\n" for one in marks) + f"private fun {getter}() = {_ADDITIONAL}"]
        elif extras:
            extras = [extras[0]._replace(prefix="".join(f"@field:{one}\n" for one in marks))]
        if sum(prop.slots for prop in properties) >= CONSTRUCTOR_SLOTS:
            return self._wide_class(properties, extras, methods, rules, unions)
        parameters = [self._declaration(prop, "val") for prop in [*properties, *extras]]
        opening = self._opening("data class" if parameters else "class", parameters, unions)
        return block(opening, [*methods, self._companion(properties, rules)], "\n\n")

    def _wide_class(
        self,
        properties: list[_KotlinProperty],
        extras: list[_KotlinProperty],
        methods: list[Snippet],
        rules: list[Snippet],
        unions: list[str],
    ) -> Snippet:
        """Return a plain class for an object with too many properties for a data class.

        Its constructor takes as many of the required properties as fit.
        """
        properties = sorted(properties, key=lambda prop: not prop.required)
        count = min(sum(prop.required for prop in properties), CONSTRUCTOR_SLOTS // 2)
        fields = [
            prop._replace(type=f"{prop.type.rstrip('?')}?", default="null") for prop in properties[count:]
        ]
        parameters = [self._declaration(prop, "@JvmField var") for prop in properties[:count]]
        opening = self._opening("class", parameters, [f"{use(self._projection, 'WideModel')}()", *unions])
        body = [self._declaration(prop, "@JvmField var") for prop in [*fields, *extras]]
        return block(opening, [*body, *methods, self._companion(properties, rules)], "\n\n")

    def _opening(self, kind: str, parameters: list[Snippet], supertypes: list[str]) -> Snippet:
        lines = indented(",\n".join(parameters), INDENT)
        code = f"{kind} {self._name}(\n{lines},\n)" if parameters else f"{kind} {self._name}"
        return f"{code} : {', '.join(supertypes)}" if supertypes else code

    def _declaration(self, prop: _KotlinProperty, keyword: str) -> Snippet:
        default = f" = {prop.default}" if prop.default else ""
        return self._projection.mark(prop.at, f"{prop.prefix}{keyword} {prop.name}: {prop.type}{default}")

    def _companion(self, properties: list[_KotlinProperty], rules: list[Snippet]) -> Snippet:
        lines = [prop.reader_line for prop in properties] + rules
        starts = range(0, len(lines), PROPERTIES_PER_LAMBDA)
        lambdas = ", ".join(block("", lines[start : start + PROPERTIES_PER_LAMBDA]) for start in starts)
        return f"companion object : {use(self._projection, 'RecordReader')}<{self._name}>({lambdas})"

    def _property(
        self, wire_name: str, name: str, schema: Schema, position: SchemaPosition, *, required: bool
    ) -> _KotlinProperty:
        projection = self._projection
        nullable = self._types.catalog.is_nullable(schema)
        code, reader = self._types.not_null(schema, position)
        prefix = kdoc(schema.notes)
        if schema.notes and schema.notes.deprecated:
            prefix += '@Deprecated("The API deprecates it.")\n'
        if name != wire_name:
            prefix += f"@field:{use(projection, 'JsonProperty')}({literal(wire_name)})\n"
        default = "null"
        if required and nullable:
            prefix += f"@field:{use(projection, 'JsonInclude')}(JsonInclude.Include.ALWAYS)\n"
            code, reader = f"{code}?", f"nullable({reader})"
            default = ""
        elif required:
            default = self._constant_default(schema, position)
        elif nullable and not self._is_parameter_group:
            code, reader = f"{use(projection, 'Present')}<{code}?>?", f"present({reader})"
        else:
            code, reader = f"{code}?", f"nullable({reader})" if nullable else reader
        reader_line = f"{'required' if required else 'optional'}({literal(wire_name)}, {reader})"
        return _KotlinProperty(schema.at, prefix, escaped(name), code, default, required, reader_line)

    def _parent(self, parent: Model, wire_names: Container[str]) -> _KotlinProperty:
        """Return the property that holds the inherited ones, which Jackson writes as the class's own."""
        name = next(name for n in itertools.count() if (name := "base" + "_" * n) not in wire_names)
        code, reader = self._types.named(parent)
        prefix = f"@field:{use(self._projection, 'JsonUnwrapped')}\n"
        return _KotlinProperty(self._schema.at, prefix, name, code, "", True, f"extending({reader})")

    def _narrowing(self, wire_name: str, position: SchemaPosition) -> Snippet:
        """Return the rule for a property that the held parent has, and of which this object asks more."""
        reader = self._types.of(self._schema.properties[wire_name], position).reader
        required = ["isRequired = true"] if wire_name in self._schema.required else []
        return call("narrowing", [literal(wire_name), reader, *required])

    def _constant_default(self, schema: Schema, position: SchemaPosition) -> Snippet:
        """Return the value of a one-value enum as a default, so that callers can omit a tag.

        Returns an empty string for any other schema.
        """
        model = self._types.catalog.class_of(schema, position)
        if model and isinstance(enum := unwrap(model.schema), Enum) and len(enum.values) == 1:
            name = self._types.named(model).type
            if name[0].isupper():  # otherwise a property could shadow the enum's name
                return f"{name}.{constant_names(enum.values, [name])[enum.values[0]]}"
        return ""

    def _additional_properties(
        self, original: Object, *, accepts_any: bool
    ) -> tuple[list[_KotlinProperty], list[Snippet]]:
        """Return the property that keeps unknown keys, if they are allowed, and the object's rules."""
        schema, additional = self._schema, element(self._schema)
        rules = list(filter(None, [size_check(schema.min_properties, schema.max_properties, "count")]))
        is_closed = isinstance(additional, Nothing) and not additional.nullable and not accepts_any
        if is_closed or self._is_parameter_group:
            return [], [*rules, "closed()"]
        code, reader = self._types.element(Anything(schema.at) if accepts_any else schema, (original.at,))
        map_type = f"Map<String, {code}>"
        extras = _KotlinProperty(schema.at, "", _ADDITIONAL, map_type, "emptyMap()", False, "")
        if reader != "any":
            rules.append(f"additional({reader})")
        return [extras], rules

    def _extras_annotations(self, wrapped: Schema) -> list[Snippet]:
        """Return the annotations by which Jackson writes the unknown keys, and a server leaves them out."""
        projection = self._projection
        getter = use(projection, "JsonAnyGetter")
        fields = extra_fields(projection.document, wrapped if isinstance(wrapped, Checked) else self._schema)
        of_subtypes = self._subtype_fields()
        if fields is None or of_subtypes is None:
            return [getter]
        names = [
            *dict.fromkeys([*fields, *of_subtypes]),
            *([""] if "" in projection.document.properties(self._schema) else []),
        ]
        mark = use(projection, "Undeclared")
        if names:
            mark = call(mark, [call(use(projection, "JsonIncludeProperties"), map(literal, names))])
        return [getter, mark]

    def _subtype_fields(self) -> list[str] | None:
        """Return the properties that the object's subtypes add, or None if one of those allows any.

        A data class has no subclasses, so it holds these among its unknown keys.
        """
        document = self._projection.document
        _, places = document.subtypes.get(self._schema.at, ("", {}))
        models = [document.models[at] for at in dict.fromkeys(places.values()) if at in document.models]
        records = [one for model in models for one in document.objects(model.schema)]
        if any(extra_fields(document, one) is None for one in records):
            return None
        parts = [pair for one in records for pair in document.properties(one).items()]
        hidden = {name for name, part in parts if document.is_write_only(part)}
        own = document.properties(self._schema)
        return [name for name, _ in parts if name not in hidden and name not in own]

    @property
    def _is_parameter_group(self) -> bool:
        return self._projection.subject in self._types.catalog.parameter_groups


def _conditions_on_names(schema: Schema) -> Iterator[Snippet]:
    """Yield reader rules for conditions such as `oneOf: [{required: [a]}, {required: [b]}]`."""
    while isinstance(schema, Checked):
        for condition in schema.conditions:
            sets = [
                call("listOf", map(literal, operand.names))
                for operand in condition.operands
                if isinstance(operand, Has) and operand.names
            ]
            if len(sets) == len(condition.operands) and condition.keyword in _BOUNDS:
                yield call("having", [*sets, _BOUNDS[condition.keyword].format(len(sets))])
        schema = schema.schema
