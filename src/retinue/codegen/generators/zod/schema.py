"""Renders a model for Zod."""

from functools import cache
from typing import Any

from msgspec.structs import replace

from retinue.codegen.authoring import (
    Anything,
    Enum,
    GeneratorInfo,
    Model,
    Nothing,
    Object,
    Snippet,
    listed,
    quoted,
    template,
)
from retinue.codegen.generators.typescript import uses_dates
from retinue.codegen.generators.typescript_schemas import INHERITED, SchemaProjection, Vocabulary
from retinue.codegen.lang.typescript import INDENT, literal


class ZodSchema(SchemaProjection):
    """A model's Zod schema."""

    generator = GeneratorInfo("zod")
    words = Vocabulary(
        library="zod",
        namespace="z",
        checks=template(__file__, "checks.ts"),
        annotation="z.ZodType<%s>",
        custom="z.custom<%s>()",
        file="z.instanceof(Blob)",
        date="z.preprocess(formats.toDate, z.date(formats.NO_DATE_TIME))",
        number="z.number()",
        integer="z.int()",
        wide_integer="z.number().check(check.integer())",
        nullable="%s.nullable()",
        optional="%s.optional()",
        nullish="%s.nullish()",
        union="z.union",
        exclusive_union="z.xor",
        tagged_union="z.discriminatedUnion",
        tuple="z.tuple",
        limits={
            **dict.fromkeys(("minimum", "min_length", "min_items"), ".min(%s)"),
            **dict.fromkeys(("maximum", "max_length", "max_items"), ".max(%s)"),
            **dict.fromkeys(("step", "bigint_step"), ".multipleOf(%s)"),
            "whole_step": ".check(check.multipleOf(%s))",
            "exclusive_minimum": ".gt(%s)",
            "exclusive_maximum": ".lt(%s)",
            "pattern": ".regex(%s)",
        },
    )

    def _insert(self, model: Model) -> str:
        return self.insert(ZodSchema, model)

    def _limited(self, code: Snippet, limits: list[Snippet]) -> Snippet:
        return code + "".join(limits)

    def _with_checks(self, code: Snippet, checks: list[Snippet]) -> Snippet:
        return code + "".join(f".check({check})" for check in checks)

    def _enum(self, schema: Enum) -> Snippet:
        if {*map(type, schema.values)} == {str} and "__proto__" not in schema.values:
            return _one_of_strings(schema.values)
        return super()._enum(schema)

    def _literals(self, values: list[Any]) -> list[Snippet]:
        if len(values) > 1:
            return [listed("z.literal([", list(map(literal, values)), "])", INDENT)]
        return [f"z.literal({literal(value)})" for value in values]

    def _object(self, schema: Object) -> Snippet:
        additional = None if schema.patterns else schema.additional
        if schema.base and schema.properties and uses_dates(self) and not self._is_plain_object(schema):
            # An intersection cannot merge one side's `Date` with the text that the other side passes through.
            whole = {
                "properties": self.document.properties(schema),
                "required": self.document.required(schema),
            }
            schema = replace(schema, base=None, **whole)
        if schema.base:
            base = self._ref(schema.base)
            if not schema.properties:
                return base
            if self._is_plain_object(schema):
                return f"{base}.extend({self._shape(schema)})"
            # An intersection refuses only the keys that both sides refuse.
            own = f"z.{'strict' if additional else 'loose'}Object({self._shape(schema)})"
            return f"{base}.and({self._with_own_keys(own, schema)})"
        if isinstance(additional, Nothing) and not additional.nullable:
            code = f"z.strictObject({self._shape(schema)})"
        elif not schema.properties:
            code = f"z.record(z.string(), {self._schema(additional) if additional else 'z.unknown()'})"
        elif additional and not isinstance(additional, Anything):
            code = f"z.object({self._shape(schema)}).catchall({self._schema(additional)})"
        else:
            code = f"z.looseObject({self._shape(schema)})"
        if schema.constrained:
            code = self._with_checks(code, self._object_checks(schema))
        return self._with_own_keys(code, schema)

    def _with_own_keys(self, code: Snippet, schema: Object) -> Snippet:
        """Wrap an object's code in `ownKeys` if it has a property that every JavaScript object inherits."""
        if INHERITED.isdisjoint(schema.properties):
            return code
        if "__proto__" in schema.properties:
            self.warn(schema.at, "`properties` is not enforced for `__proto__`: Zod drops that key.")
        return self._check("ownKeys", code)


@cache
def _one_of_strings(values: tuple[str, ...]) -> Snippet:
    if len(values) == 1:
        return f"z.literal({quoted(values[0])})"
    return listed("z.enum([", list(map(quoted, values)), "])", INDENT)
