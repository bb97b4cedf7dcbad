"""Renders a model for Zod."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from retinue.codegen.authoring import (
    Anything,
    Array,
    Boolean,
    Checked,
    Enum,
    File,
    GeneratorInfo,
    Has,
    Model,
    Nothing,
    Number,
    Object,
    Projection,
    Ref,
    Schema,
    Snippet,
    String,
    Union,
    listed,
    quoted,
    reshaped,
    template,
    unique,
)
from retinue.codegen.generators.typescript import Type, int64_of, is_bigint, is_closed_tuple, is_wide
from retinue.codegen.lang.typescript import (
    INDENT,
    LANGUAGE,
    comment,
    import_own,
    key,
    literal,
    module_of,
    patterns,
)

_CHECKS = template(__file__, "checks.ts")
_INHERITED = frozenset(
    {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString"}
    | {"valueOf", "__proto__", "__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__"}
)


class ZodSchema(Projection[Model]):
    """A model's Zod schema."""

    generator = GeneratorInfo("zod")
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"{subject.name.pascal}Schema"

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"zod/{module_of(subject)}"

    def render(self, subject: Model) -> Snippet:
        schema = reshaped(self, subject)
        code = self._own(subject, self._schema(schema), nullable=schema.nullable)
        # TypeScript infers no type through a cycle, and gives up on a long chain.
        annotation = f": z.ZodType<{self._type(subject)}>" if _is_annotated(subject) else ""
        if annotation or "z." in code:
            self.register("zod", "* as z")
        doc = comment(schema.notes) if schema.notes else ""
        return f"{doc}export const {self.identifier(subject)}{annotation} = {code};"

    def _type(self, subject: Model) -> str:
        return self.insert(_SchemaType if subject.name.pascal.endswith("Schema") else Type, subject)

    def _schema(self, schema: Schema) -> Snippet:
        code = _RENDERERS[type(schema)](self, schema)
        return f"{code}.nullable()" if schema.nullable and type(schema) is not Nothing else code

    def _own(self, subject: Model | Schema, code: Snippet, *, nullable: bool = False) -> Snippet:
        """Return the user's schema or type for a model or a format, checked by `code`, or else `code`."""
        own = self.document.own_type(subject)
        if own.zod:
            base = import_own(self, own.zod)
        elif own.typescript:
            base = f"z.custom<{import_own(self, own.typescript, 'type')}>()"
        else:
            return code
        return _with_checks(base, [self._check("allOf", code)]) + (".nullable()" if nullable else "")

    def _ref(self, schema: Ref) -> Snippet:
        model = self.document.models[schema.target]
        name = self.insert(ZodSchema, model)
        # Zod walks every nested schema, and stops only at lazy ones.
        circular = model.cycle and model.cycle == self.subject.cycle
        chained = model.tangled and self.subject.tangled and schema is not self.subject.schema
        return f"z.lazy(() => {name})" if circular or chained else name

    def _string(self, schema: String) -> Snippet:
        code = f"z.string().min({schema.min_length})" if schema.min_length else "z.string()"
        if schema.max_length is not None:
            code += f".max({schema.max_length})"
        for pattern in schema.patterns:
            code += f".regex({patterns.literal(pattern)})"
        return code

    def _number(self, schema: Number) -> Snippet:
        if is_bigint(self.document, schema) and int64_of(self) == "bigint":
            return self._bigint(schema)
        code = ""
        bounds = (schema.minimum, schema.maximum, schema.exclusive_minimum, schema.exclusive_maximum)
        if bounds != (None, None, None, None):
            for method, bound in zip(("min", "max", "gt", "lt"), bounds, strict=True):
                if bound is not None:
                    code += f".{method}({bound})"
        for step in schema.multiples:
            exact = isinstance(step, int)
            code += f".check({self._check('multipleOf', str(step))})" if exact else f".multipleOf({step})"
        if not schema.integer:
            return f"z.number(){code}"
        return f"z.number().check({self._check('integer')}){code}" if is_wide(schema) else f"z.int(){code}"

    def _bigint(self, schema: Number) -> Snippet:
        bounds = (
            ("min", schema.minimum, math.ceil),
            ("max", schema.maximum, math.floor),
            ("gt", schema.exclusive_minimum, math.floor),
            ("lt", schema.exclusive_maximum, math.ceil),
        )
        code = "".join(f".{name}({whole(bound)}n)" for name, bound, whole in bounds if bound is not None)
        code += "".join(f".multipleOf({Fraction(str(step)).numerator}n)" for step in schema.multiples)
        return self._check("int64", f"z.bigint(){code}")

    def _enum(self, schema: Enum) -> Snippet:
        values = schema.values
        if {*map(type, values)} == {str} and "__proto__" not in values:
            return _one_of_strings(values)
        simple = [literal(value) for value in values if not isinstance(value, list | dict)]
        choices = [self._check("equal", literal(value)) for value in values if isinstance(value, list | dict)]
        if len(simple) == 1:
            choices.insert(0, f"z.literal({simple[0]})")
        elif simple:
            choices.insert(0, listed("z.literal([", simple, "])", INDENT))
        return choices[0] if len(choices) == 1 else listed("z.union([", choices, "])", INDENT)

    def _array(self, schema: Array) -> Snippet:
        minimum, maximum = schema.min_items, schema.max_items
        checks = []
        if not schema.prefix:
            code = f"z.array({self._schema(schema.items)})"
            code += (f".min({minimum})" if minimum else "") + ("" if maximum is None else f".max({maximum})")
        else:
            items = [
                self._schema(item) + (".optional()" if index >= minimum else "")
                for index, item in enumerate(schema.prefix)
            ]
            rest = "" if is_closed_tuple(schema) else f", {self._schema(schema.items)}"
            code = listed("z.tuple([", items, f"]{rest})", INDENT)
            if (
                minimum > len(items)
                or maximum not in (None, len(items))
                or any(map(self._accepts_undefined, schema.prefix[:minimum]))
            ):
                checks.append(self._check("itemCount", *_range(minimum, maximum)))
        if schema.unique:
            checks.append(self._check("unique"))
        checks += [
            self._check("contains", self._schema(rule.schema), *_range(rule.least, rule.most))
            for rule in schema.contains
        ]
        return _with_checks(code, checks)

    def _accepts_undefined(self, schema: Schema) -> bool:
        """Whether a schema's code may accept `undefined`, so that a tuple's item could be missing."""
        return isinstance(self.document.resolve(schema), Anything | Checked)

    def _object(self, schema: Object) -> Snippet:
        additional = None if schema.patterns else schema.additional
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
            code = _with_checks(code, self._object_checks(schema))
        return self._with_own_keys(code, schema)

    def _shape(self, schema: Object) -> Snippet:
        return self.properties(schema, type(self)._members)

    def _members(self, schema: Object) -> Snippet:
        lines = []
        required, marking = schema.required, self.marks is not None
        for name, part in schema.properties.items():
            if part.nullable and type(part) is not Nothing:
                ending = ".nullable()," if name in required else ".nullish(),"
            else:
                ending = "," if name in required else ".optional(),"
            doc = "" if part.notes is None else comment(part.notes)
            line = f"{doc}{key(name)}: {_RENDERERS[type(part)](self, part)}{ending}"
            lines.append(self.mark(part.at, line) if marking else line)
        body = "\n".join(lines).replace("\n", f"\n{INDENT}")
        return f"{{\n{INDENT}{body}\n}}" if lines else "{}"

    def _with_own_keys(self, code: Snippet, schema: Object) -> Snippet:
        """Wrap an object's code in `ownKeys` if it has a property that every JavaScript object inherits."""
        if _INHERITED.isdisjoint(schema.properties):
            return code
        if "__proto__" in schema.properties:
            self.warn(schema.at, "`properties` is not enforced for `__proto__`: Zod drops that key.")
        return self._check("ownKeys", code)

    def _object_checks(self, schema: Object) -> list[Snippet]:
        checks = []
        if schema.min_properties or schema.max_properties is not None:
            checks.append(self._check("propertyCount", *_range(schema.min_properties, schema.max_properties)))
        if schema.names:
            checks.append(self._check("propertyNames", self._schema(schema.names)))
        if schema.patterns:
            pairs = [
                f"[{patterns.literal(pattern)}, {self._schema(part)}]" for pattern, part in schema.patterns
            ]
            others = (
                [self._schema(schema.additional), literal(list(schema.properties))]
                if schema.additional
                else []
            )
            checks.append(self._check("patternProperties", listed("[", pairs, "]", INDENT), *others))
        return checks

    def _is_plain_object(self, schema: Schema) -> bool:
        """Whether a schema's code is a `ZodObject`, both at run time and to TypeScript."""
        while not schema.nullable or schema is self.subject.schema:
            if isinstance(schema, Ref):
                model = self.document.models[schema.target]
                own = self.document.own_type(model)
                if _is_annotated(model) or model.schema.nullable or own.zod or own.typescript:
                    return False
                schema = model.schema
            elif not isinstance(schema, Object) or not _INHERITED.isdisjoint(schema.properties):
                return False
            elif schema.base:
                schema = schema.base
            else:
                return bool(schema.properties)
        return False

    def _union(self, schema: Union) -> Snippet:
        members = [self._schema(member) for member in schema.members]
        if selection := schema.selection:
            pairs = zip(members, selection.selectors, strict=True)
            cases = listed("[", [f"[{one}, {literal(list(by.values))}]" for one, by in pairs], "]", INDENT)
            default = [] if selection.default is None else [str(selection.default)]
            check = self._check("byTag", quoted(selection.name), cases, literal(schema.exclusive), *default)
            return _with_checks(listed("z.union([", members, "])", INDENT), [check])
        if schema.exclusive:
            return listed("z.xor([", members, "])", INDENT)
        if schema.tag and all(self._has_visible_tag(member, schema.tag) for member in schema.members):
            return listed(f"z.discriminatedUnion({quoted(schema.tag)}, [", members, "])", INDENT)
        members = unique(members)
        return members[0] if len(members) == 1 else listed("z.union([", members, "])", INDENT)

    def _has_visible_tag(self, member: Schema, tag: str) -> bool:
        """Whether `z.discriminatedUnion` can read the tag of this member."""
        shape = self.document.resolve(member)
        if not (self._is_plain_object(member) and isinstance(shape, Object)):
            return False
        value = [
            ancestor.properties[tag]
            for ancestor in self.document.lineage(shape)
            if tag in ancestor.properties
        ][-1]
        if isinstance(value, Ref):
            model = self.document.models[value.target]
            return not (_is_annotated(model) or model.at in self.document.own_models)
        return isinstance(value, Enum)

    def _conditional(self, schema: Checked) -> Snippet:
        checks = [
            self._check(
                "when" if condition.keyword == "if" else condition.keyword,
                *map(self._operand, condition.operands),
            )
            for condition in schema.conditions
        ]
        return _with_checks(self._schema(schema.schema), checks)

    def _operand(self, operand: Schema | Has) -> Snippet:
        if isinstance(operand, Has):
            return self._check("has", *map(quoted, operand.names))
        return self._schema(operand)

    def _check(self, name: str, *arguments: Snippet) -> Snippet:
        """Return a call of a function in `checks.ts`, and import that file."""
        self.register("zod/checks.ts", "* as check", source=_CHECKS)
        if len(arguments) == 1:
            return f"check.{name}({arguments[0]})"
        return listed(f"check.{name}(", list(arguments), ")", INDENT)


class _SchemaType(Projection[Model]):
    """An alias for the type of a model such as `PetSchema`, whose name clashes with `Pet`'s Zod schema."""

    generator = Type.generator
    language = Type.language

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"{subject.name.pascal}_"

    @staticmethod
    def export_path(subject: Model) -> str:
        return "types/aliases.ts"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Model) -> Snippet:
        return f"export type {self.identifier(subject)} = {self.insert(Type, subject)};"


@cache
def _one_of_strings(values: tuple[str, ...]) -> Snippet:
    if len(values) == 1:
        return f"z.literal({quoted(values[0])})"
    return listed("z.enum([", list(map(quoted, values)), "])", INDENT)


def _is_annotated(model: Model) -> bool:
    """Whether a model's schema needs an explicit type annotation."""
    return bool(model.cycle) or model.tangled


def _range(minimum: int, maximum: int | None) -> list[str]:
    return [str(minimum)] if maximum is None else [str(minimum), str(maximum)]


def _with_checks(code: Snippet, checks: list[Snippet]) -> Snippet:
    return code + "".join(f".check({check})" for check in checks)


_RENDERERS: dict[type, Callable[[ZodSchema, Any], Snippet]] = {
    Ref: ZodSchema._ref,
    Anything: lambda *_: "z.unknown()",
    Nothing: lambda _, schema: "z.null()" if schema.nullable else "z.never()",
    Boolean: lambda *_: "z.boolean()",
    File: lambda *_: "z.instanceof(Blob)",
    String: lambda self, schema: self._own(schema, self._string(schema)),
    Number: lambda self, schema: self._own(schema, self._number(schema)),
    Enum: ZodSchema._enum,
    Array: ZodSchema._array,
    Object: ZodSchema._object,
    Union: ZodSchema._union,
    Checked: ZodSchema._conditional,
}
