"""Objects as data classes."""

from collections.abc import Iterator
from typing import NamedTuple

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
    indented,
)
from retinue.codegen.generators.kotlin.catalog import Place, core, element
from retinue.codegen.generators.kotlin.limits import CONSTRUCTOR_SLOTS, PROPERTIES_PER_LAMBDA
from retinue.codegen.generators.kotlin.types import Types, size, use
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

_OTHERS = "additionalProperties"
_AMOUNTS = {"allOf": "min = {}", "anyOf": "min = 1", "oneOf": "min = 1, max = 1", "not": "max = 0"}


class _Property(NamedTuple):
    at: str
    preface: Snippet
    """Its KDoc and annotations."""
    name: str
    type: Snippet
    default: Snippet
    required: bool
    reading: Snippet

    @property
    def slots(self) -> int:
        """Any plain name may be an alias of Long."""
        return 1 if self.type[-1] in "?>" or self.type in ("String", "Boolean", "Int") else 2


class Record:
    def __init__(self, projection: KotlinProjection[Model], types: Types, schema: Object) -> None:
        self._projection, self._types, self._schema = projection, types, schema
        self._name = projection.identifier(projection.subject)

    def render(self, whole: Schema, original: Object, unions: list[str]) -> Snippet:
        """`whole` is the object with its conditions, and `original` the object before any reshaping."""
        document, schema = self._projection.document, self._schema
        places = {name: (one.at, name) for one in document.lineage(original) for name in one.properties}
        # Jackson has no way to name the property "", so that is one of the others.
        parts = {name: part for name, part in document.properties(schema).items() if name}
        names, required = member_names(parts, [_OTHERS]), document.required(schema)
        properties = [
            self._property(wire, names[wire], part, places[wire], required=wire in required)
            for wire, part in parts.items()
        ]
        others, rules = self._others(original, is_free="" in document.properties(schema))
        rules += _conditions_on_names(whole)
        if hidden := {name for one in document.lineage(original) for name in one.hidden} - parts.keys():
            rules.append(call("ignoring", map(literal, sorted(hidden))))
        if sum(one.slots for one in properties) >= CONSTRUCTOR_SLOTS:
            return self._wide(properties, others, rules, unions)
        parameters = [self._declared(one, "val") for one in [*properties, *others]]
        opening = self._opening("data class" if parameters else "class", parameters, unions)
        return block(opening, [self._companion(properties, rules)])

    def _wide(
        self, properties: list[_Property], others: list[_Property], rules: list[Snippet], unions: list[str]
    ) -> Snippet:
        """The constructor takes the required properties, as far as they fit."""
        properties = sorted(properties, key=lambda one: not one.required)
        count = min(sum(one.required for one in properties), CONSTRUCTOR_SLOTS // 2)
        later = [one._replace(type=f"{one.type.rstrip('?')}?", default="null") for one in properties[count:]]
        parameters = [self._declared(one, "@JvmField var") for one in properties[:count]]
        opening = self._opening("class", parameters, [f"{use(self._projection, 'WideModel')}()", *unions])
        body = [self._declared(one, "@JvmField var") for one in [*later, *others]]
        return block(opening, [*body, self._companion(properties, rules)], "\n\n")

    def _opening(self, kind: str, parameters: list[Snippet], supertypes: list[str]) -> Snippet:
        lines = indented(",\n".join(parameters), INDENT)
        code = f"{kind} {self._name}(\n{lines},\n)" if parameters else f"{kind} {self._name}"
        return f"{code} : {', '.join(supertypes)}" if supertypes else code

    def _declared(self, one: _Property, keyword: str) -> Snippet:
        default = f" = {one.default}" if one.default else ""
        return self._projection.mark(one.at, f"{one.preface}{keyword} {one.name}: {one.type}{default}")

    def _companion(self, properties: list[_Property], rules: list[Snippet]) -> Snippet:
        lines = [one.reading for one in properties] + rules
        starts = range(0, len(lines), PROPERTIES_PER_LAMBDA)
        lambdas = ", ".join(block("", lines[start : start + PROPERTIES_PER_LAMBDA]) for start in starts)
        return f"companion object : {use(self._projection, 'RecordReader')}<{self._name}>({lambdas})"

    def _property(self, wire: str, name: str, schema: Schema, place: Place, *, required: bool) -> _Property:
        projection, nullable = self._projection, self._types.catalog.is_nullable(schema)
        code, reader = self._types.not_null(schema, place)
        preface = kdoc(schema.notes)
        if schema.notes and schema.notes.deprecated:
            preface += '@Deprecated("The API deprecates it.")\n'
        if name != wire:
            preface += f"@field:{use(projection, 'JsonProperty')}({literal(wire)})\n"
        default = "null"
        if required and nullable:
            preface += f"@field:{use(projection, 'JsonInclude')}(JsonInclude.Include.ALWAYS)\n"
            code, reader, default = f"{code}?", f"nullable({reader})", ""
        elif required:
            default = self._only_value(schema, place)
        elif nullable and not self._is_parameters:
            code, reader = f"{use(projection, 'Present')}<{code}?>?", f"present({reader})"
        else:
            code, reader = f"{code}?", f"nullable({reader})" if nullable else reader
        reading = f"{'required' if required else 'optional'}({literal(wire)}, {reader})"
        return _Property(schema.at, preface, escaped(name), code, default, required, reading)

    def _only_value(self, schema: Schema, place: Place) -> Snippet:
        """A tag need not be given."""
        model = self._types.catalog.class_of(schema, place)
        if model and isinstance(enum := core(model.schema), Enum) and len(enum.values) == 1:
            name = self._types.named(model).type
            # A name without capitals could be hidden by a property's.
            return f"{name}.{constant_names(enum.values, [name])[enum.values[0]]}" * name[0].isupper()
        return ""

    def _others(self, original: Object, *, is_free: bool) -> tuple[list[_Property], list[Snippet]]:
        """The property that keeps unknown ones, if there can be any, and the rules for the whole object."""
        schema, further = self._schema, element(self._schema)
        rules = list(filter(None, [size(schema.min_properties, schema.max_properties, "count")]))
        if self._is_parameters or (isinstance(further, Nothing) and not further.nullable and not is_free):
            return [], [*rules, "closed()"]
        code, reader = self._types.element(Anything(schema.at) if is_free else schema, (original.at,))
        preface = f"@field:{use(self._projection, 'JsonAnyGetter')}\n"
        others = _Property(schema.at, preface, _OTHERS, f"Map<String, {code}>", "emptyMap()", False, "")
        return [others], rules + [f"additional({reader})"] * (reader != "any")

    @property
    def _is_parameters(self) -> bool:
        return self._projection.subject in self._types.catalog.parameter_groups


def _conditions_on_names(schema: Schema) -> Iterator[Snippet]:
    """The likes of `oneOf: [{required: [a]}, {required: [b]}]`."""
    while isinstance(schema, Checked):
        for condition in schema.conditions:
            sets = [
                call("listOf", map(literal, one.names))
                for one in condition.operands
                if isinstance(one, Has) and one.names
            ]
            if len(sets) == len(condition.operands) and condition.keyword in _AMOUNTS:
                yield call("having", [*sets, _AMOUNTS[condition.keyword].format(len(sets))])
        schema = schema.schema
