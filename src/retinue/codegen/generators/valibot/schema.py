"""Renders a model for Valibot."""

from typing import Any

from retinue.codegen.authoring import (
    Anything,
    GeneratorInfo,
    Model,
    Nothing,
    Object,
    Projection,
    Snippet,
    listed,
    template,
)
from retinue.codegen.generators.typescript_schemas import SchemaProjection, Vocabulary
from retinue.codegen.lang.typescript import INDENT, literal

_ADAPTER = template(__file__, "adapter.ts")


class ValibotSchema(SchemaProjection):
    """A model's Valibot schema."""

    generator = GeneratorInfo("valibot")
    words = Vocabulary(
        library="valibot",
        namespace="v",
        checks=template(__file__, "checks.ts"),
        annotation="v.GenericSchema<unknown, %s>",
        custom="v.custom<%s>(() => true)",
        file="v.blob()",
        date="v.pipe(v.unknown(), v.transform(formats.toDate), v.date(formats.NO_DATE_TIME))",
        number="check.number()",
        integer="check.int()",
        wide_integer="v.pipe(v.number(), v.integer())",
        nullable="v.nullable(%s)",
        optional="v.optional(%s)",
        nullish="v.nullish(%s)",
        union="check.union",
        exclusive_union="check.xor",
        tagged_union="v.variant",
        tuple="check.tuple",
        limits={
            **dict.fromkeys(("whole_step", "bigint_step"), "v.multipleOf(%s)"),
            "step": "check.multipleOf(%s)",
            "minimum": "v.minValue(%s)",
            "maximum": "v.maxValue(%s)",
            "exclusive_minimum": "v.gtValue(%s)",
            "exclusive_maximum": "v.ltValue(%s)",
            "min_length": "v.minCodePoints(%s)",
            "max_length": "v.maxCodePoints(%s)",
            "min_items": "v.minLength(%s)",
            "max_items": "v.maxLength(%s)",
            "pattern": "v.regex(%s)",
        },
    )

    def _definition(self, code: Snippet) -> Snippet:
        # A bundler drops a marked call that is unused, but keeps the calls in its arguments.
        return code if code.isidentifier() else f"/* @__PURE__ */ (() => {code})()"

    def _insert(self, model: Model) -> str:
        return self.insert(ValibotSchema, model)

    def _limited(self, code: Snippet, limits: list[Snippet]) -> Snippet:
        return f"v.pipe({', '.join([code, *limits])})" if limits else code

    def _with_checks(self, code: Snippet, checks: list[Snippet]) -> Snippet:
        return self._check("where", ", ".join([code, *checks]))

    def _literals(self, values: list[Any]) -> list[Snippet]:
        listable = [literal(value) for value in values if not isinstance(value, bool)]
        if len(listable) < 2:
            return [f"v.literal({literal(value)})" for value in values]
        booleans = [f"v.literal({literal(value)})" for value in values if isinstance(value, bool)]
        return [listed("v.picklist([", listable, "])", INDENT), *booleans]

    def _object(self, schema: Object) -> Snippet:
        additional = None if schema.patterns else schema.additional
        is_closed = isinstance(additional, Nothing) and not additional.nullable
        kind, shape = "strictObject" if is_closed else "looseObject", self._shape(schema)
        if schema.base:
            base = self._ref(schema.base)
            if not schema.properties:
                return base
            if self._is_plain_object(schema):
                return self._check(kind, f"{{\n{INDENT}...{base}.entries,{shape[1:]}")
            return self._check("extend", f"{base}, {self._check(kind, shape)}")
        if additional and not (is_closed or isinstance(additional, Anything)):
            code = self._check("objectWithRest", f"{shape}, {self._schema(additional)}")
        else:
            code = self._check(kind, shape)
        return self._with_checks(code, self._object_checks(schema)) if schema.constrained else code


def adapted(projection: Projection[Any], model: Model) -> Snippet:
    """Insert a model's schema, and return it in the form that the clients, servers and forms take."""
    projection.register("valibot/adapter.ts", "* as $valibot", source=_ADAPTER)
    return f"/* @__PURE__ */ $valibot.adapted({projection.insert(ValibotSchema, model)})"
