"""Renders a model for a validation library. A subclass says how its library spells things."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any, ClassVar

from msgspec import Struct

from retinue.codegen.authoring import (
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
from retinue.codegen.generators.typescript import (
    Type,
    int64_of,
    is_bigint,
    is_closed_tuple,
    is_date,
    is_wide,
    uses_dates,
)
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

INHERITED = frozenset(
    {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString"}
    | {"valueOf", "__proto__", "__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__"}
)
_FORMATS = {
    "byte": "base64",
    "date-time": "dateTime",
    "uri-reference": "uriReference",
    "url": "uri",
    **{
        name: name
        for name in ("date", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid")
    },
}
"""The check in `formats.ts` for each format."""
_FORMATS_SOURCE = template(__file__, "formats.ts")
_BOUNDS = {
    "minimum": math.ceil,
    "maximum": math.floor,
    "exclusive_minimum": math.floor,
    "exclusive_maximum": math.ceil,
}
"""How each bound becomes a whole number that admits the same integers."""


class ValidatorOptions(Struct, frozen=True):
    formats: bool = False
    """Whether a string must fit its `format`, if that is a usual one."""


class Vocabulary(Struct, frozen=True, kw_only=True):
    """A library's own words. `%s` stands for the code or the value that one applies to."""

    library: str
    """The name of the npm package, of the output's folder, and of the key in `types`."""
    namespace: str
    checks: str
    """The library's part of `checks.ts`."""
    annotation: str
    custom: str
    file: str
    date: str
    number: str
    integer: str
    wide_integer: str
    nullable: str
    optional: str
    nullish: str
    union: str
    exclusive_union: str
    tagged_union: str
    tuple: str
    limits: dict[str, str]
    """The code for each keyword of JSON Schema that limits a string, a number or an array."""


class SchemaProjection(Projection[Model]):
    """A model's schema in a validation library."""

    language = LANGUAGE
    words: ClassVar[Vocabulary]
    _renderers: ClassVar[dict[type, Callable[[Any, Any], Snippet]]]

    def __init_subclass__(cls) -> None:
        words = cls.words
        cls._renderers = {
            Ref: cls._ref,
            Anything: lambda *_: f"{words.namespace}.unknown()",
            Nothing: lambda _, schema: f"{words.namespace}.{'null' if schema.nullable else 'never'}()",
            Boolean: lambda *_: f"{words.namespace}.boolean()",
            File: lambda *_: words.file,
            String: lambda self, schema: self._own(schema, self._string(schema)),
            Number: lambda self, schema: self._own(schema, self._number(schema)),
            Enum: cls._enum,
            Array: cls._array,
            Object: cls._object,
            Union: cls._union,
            Checked: cls._conditional,
        }

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"{subject.name.pascal}Schema"

    @classmethod
    def export_path(cls, subject: Model) -> str:
        return f"{cls.words.library}/{module_of(subject)}"

    def render(self, subject: Model) -> Snippet:
        schema, words = reshaped(self, subject), self.words
        code = self._own(subject, self._schema(schema), nullable=schema.nullable)
        # TypeScript infers no type through a cycle, and gives up on a long chain.
        annotation = f": {words.annotation % self._type(subject)}" if _is_annotated(subject) else ""
        if annotation or f"{words.namespace}." in code:
            self.register(words.library, f"* as {words.namespace}")
        doc = comment(schema.notes) if schema.notes else ""
        return f"{doc}export const {self.identifier(subject)}{annotation} = {self._definition(code)};"

    def _definition(self, code: Snippet) -> Snippet:
        """Return the value of a model's constant."""
        return code

    def _insert(self, model: Model) -> str:
        """Insert another model's schema, and return its name."""
        raise NotImplementedError

    def _limited(self, code: Snippet, limits: list[Snippet]) -> Snippet:
        """Return a schema with some of the vocabulary's `limits`."""
        raise NotImplementedError

    def _with_checks(self, code: Snippet, checks: list[Snippet]) -> Snippet:
        """Return a schema with checks from `checks.ts` or `formats.ts`."""
        raise NotImplementedError

    def _literals(self, values: list[Any]) -> list[Snippet]:
        """Return schemas that together accept exactly these strings, numbers and booleans."""
        raise NotImplementedError

    def _object(self, schema: Object) -> Snippet:
        raise NotImplementedError

    def _type(self, subject: Model) -> str:
        return self.insert(_SchemaType if subject.name.pascal.endswith("Schema") else Type, subject)

    def _schema(self, schema: Schema) -> Snippet:
        code = self._renderers[type(schema)](self, schema)
        return self.words.nullable % code if schema.nullable and type(schema) is not Nothing else code

    def _own(self, subject: Model | Schema, code: Snippet, *, nullable: bool = False) -> Snippet:
        """Return the user's schema or type for a model or a format, checked by `code`, or else `code`."""
        if not (self.document.own_formats or self.document.own_models):
            return code
        own = self.document.own_type(subject)
        if reference := getattr(own, self.words.library):
            base = import_own(self, reference)
        elif own.typescript:
            base = self.words.custom % import_own(self, own.typescript, "type")
        else:
            return code
        code = self._with_checks(base, [self._check("allOf", code)])
        return self.words.nullable % code if nullable else code

    def _ref(self, schema: Ref) -> Snippet:
        model = self.document.models[schema.target]
        name = self._insert(model)
        # Zod walks every nested schema, and stops only at lazy ones.
        circular = model.cycle and model.cycle == self.subject.cycle
        chained = model.tangled and self.subject.tangled and schema is not self.subject.schema
        return f"{self.words.namespace}.lazy(() => {name})" if circular or chained else name

    def _limits(self, **values: object) -> list[Snippet]:
        """Return the code of each keyword that has a value."""
        return [self._word(self.words.limits[name]) % one for name, one in values.items() if one is not None]

    def _string(self, schema: String) -> Snippet:
        code = f"{self.words.namespace}.string()"
        if schema.min_length or schema.max_length is not None or schema.patterns:
            limits = self._limits(min_length=schema.min_length or None, max_length=schema.max_length)
            limits += [self.words.limits["pattern"] % patterns.literal(one) for one in schema.patterns]
            code = self._limited(code, limits)
        if schema.format not in _FORMATS:
            return code
        if is_date(self, schema):
            self._import_formats()
            return self.words.date
        if not self._checks_formats():
            return code
        self._import_formats()
        return self._with_checks(code, [f"formats.{_FORMATS[schema.format]}()"])

    def _checks_formats(self) -> bool:
        try:
            return bool(self.options_of(self.words.library).formats)
        except ValueError:  # a generator that lacks this one as a peer
            return False

    def _number(self, schema: Number) -> Snippet:
        if is_bigint(self.document, schema) and int64_of(self) == "bigint":
            return self._bigint(schema)
        words = self.words
        code = (words.wide_integer if is_wide(schema) else words.integer) if schema.integer else words.number
        bounds = (schema.minimum, schema.maximum, schema.exclusive_minimum, schema.exclusive_maximum)
        if bounds == (None, None, None, None) and not schema.multiples:
            return self._word(code)
        limits = self._limits(**dict(zip(_BOUNDS, bounds, strict=True)))
        for step in schema.multiples:
            limits += self._limits(whole_step=step) if isinstance(step, int) else self._limits(step=step)
        return self._limited(self._word(code), limits)

    def _bigint(self, schema: Number) -> Snippet:
        bounds = {name: (getattr(schema, name), whole) for name, whole in _BOUNDS.items()}
        limits = self._limits(
            **{name: f"{whole(one)}n" for name, (one, whole) in bounds.items() if one is not None}
        )
        for step in schema.multiples:
            limits += self._limits(bigint_step=f"{Fraction(str(step)).numerator}n")
        return self._check("int64", self._limited(f"{self.words.namespace}.bigint()", limits))

    def _enum(self, schema: Enum) -> Snippet:
        choices = self._literals([one for one in schema.values if not isinstance(one, list | dict)])
        choices += [
            self._check("equal", literal(one)) for one in schema.values if isinstance(one, list | dict)
        ]
        return (
            choices[0]
            if len(choices) == 1
            else listed(f"{self.words.namespace}.union([", choices, "])", INDENT)
        )

    def _array(self, schema: Array) -> Snippet:
        minimum, maximum = schema.min_items, schema.max_items
        checks = []
        if not schema.prefix:
            code = f"{self.words.namespace}.array({self._schema(schema.items)})"
            if minimum or maximum is not None:
                code = self._limited(code, self._limits(min_items=minimum or None, max_items=maximum))
        else:
            items = [
                (self.words.optional if index >= minimum else "%s") % self._schema(item)
                for index, item in enumerate(schema.prefix)
            ]
            rest = "" if is_closed_tuple(schema) else f", {self._schema(schema.items)}"
            code = listed(f"{self._word(self.words.tuple)}([", items, f"]{rest})", INDENT)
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
        return self._with_checks(code, checks) if checks else code

    def _accepts_undefined(self, schema: Schema) -> bool:
        """Whether a schema's code may accept `undefined`, so that a tuple's item could be missing."""
        return isinstance(self.document.resolve(schema), Anything | Checked)

    def _shape(self, schema: Object) -> Snippet:
        return self.properties(schema, type(self)._members)

    def _members(self, schema: Object) -> Snippet:
        lines = []
        required, marking, words, renderers = (
            schema.required,
            self.marks is not None,
            self.words,
            self._renderers,
        )
        for name, part in schema.properties.items():
            code = renderers[type(part)](self, part)
            if part.nullable and type(part) is not Nothing:
                code = (words.nullable if name in required else words.nullish) % code
            elif name not in required:
                code = words.optional % code
            doc = "" if part.notes is None else comment(part.notes)
            line = f"{doc}{key(name)}: {code},"
            lines.append(self.mark(part.at, line) if marking else line)
        body = "\n".join(lines).replace("\n", f"\n{INDENT}")
        return f"{{\n{INDENT}{body}\n}}" if lines else "{}"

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
        """Whether a schema's code is an object schema with properties, both at run time and to TypeScript."""
        while not schema.nullable or schema is self.subject.schema:
            if isinstance(schema, Ref):
                model = self.document.models[schema.target]
                own = self.document.own_type(model)
                if _is_annotated(model) or model.schema.nullable or own.is_in_typescript:
                    return False
                schema = model.schema
            elif not isinstance(schema, Object) or not INHERITED.isdisjoint(schema.properties):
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
            return self._with_checks(
                listed(f"{self._word(self.words.union)}([", members, "])", INDENT), [check]
            )
        if schema.exclusive:
            return listed(f"{self._word(self.words.exclusive_union)}([", members, "])", INDENT)
        if schema.tag and all(self._has_visible_tag(member, schema.tag) for member in schema.members):
            return listed(f"{self.words.tagged_union}({quoted(schema.tag)}, [", members, "])", INDENT)
        members = unique(members)
        return (
            members[0]
            if len(members) == 1
            else listed(f"{self._word(self.words.union)}([", members, "])", INDENT)
        )

    def _has_visible_tag(self, member: Schema, tag: str) -> bool:
        """Whether the library's tagged union can read the tag of this member."""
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
        return self._with_checks(self._schema(schema.schema), checks)

    def _operand(self, operand: Schema | Has) -> Snippet:
        if isinstance(operand, Has):
            return self._check("has", *map(quoted, operand.names))
        return self._schema(operand)

    def _check(self, name: str, *arguments: Snippet) -> Snippet:
        """Return a call of a function in `checks.ts`, and import that file."""
        self._import_checks()
        if len(arguments) == 1:
            return f"check.{name}({arguments[0]})"
        return listed(f"check.{name}(", list(arguments), ")", INDENT)

    def _word(self, code: Snippet) -> Snippet:
        """Return a word of the vocabulary, and import `checks.ts` if it is from there."""
        if "check." in code:
            self._import_checks()
        return code

    def _import_checks(self) -> None:
        source = _checks_source(self.words.checks, uses_dates(self))
        self.register(f"{self.words.library}/checks.ts", "* as check", source=source)

    def _import_formats(self) -> None:
        self.publish(f"{self.words.library}/checks.ts", _checks_source(self.words.checks, uses_dates(self)))
        self.register(f"{self.words.library}/formats.ts", "* as formats", source=_FORMATS_SOURCE)


class _SchemaType(Projection[Model]):
    """An alias for the type of a model such as `PetSchema`, whose name clashes with `Pet`'s schema."""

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


def _is_annotated(model: Model) -> bool:
    """Whether a model's schema needs an explicit type annotation."""
    return bool(model.cycle) or model.tangled


def _range(minimum: int, maximum: int | None) -> list[str]:
    return [str(minimum)] if maximum is None else [str(minimum), str(maximum)]


@cache
def _checks_source(own: str, has_dates: bool) -> str:
    """Return `checks.ts`: a library's own part, with the shared checks in place of its marker."""
    shared = template(__file__, "checks.ts")
    if has_dates:
        shared = shared.replace("accepts(schema, value)", "accepts(schema, written(value))") + template(
            __file__, "written.ts"
        )
    return own.replace("// SHARED_CHECKS\n", shared)
