"""Reads raw schemas into drafts: typed schemas in which intersections are not merged yet."""

from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Checked,
    Condition,
    Contains,
    Enum,
    Has,
    Nothing,
    Number,
    Object,
    PlainProperties,
    Ref,
    Schema,
    String,
    Union,
    is_plain,
)
from retinue.codegen.document.model.values import distinct
from retinue.codegen.document.read.keywords import NOTES, Keywords, Raw, format_of, notes_of, sequence, table
from retinue.codegen.limits import SCHEMA_DEPTH

_OF_TYPE = {
    "object": {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"}
    | {"unevaluatedProperties"},
    "array": {"items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains", "unevaluatedItems"},
    "string": {"minLength", "maxLength", "pattern"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "boolean": set(),
}
_IN_PLACE = {"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if"}
_ASSERTIONS = frozenset({"type", "enum", "const"}.union(_IN_PLACE, *_OF_TYPE.values()))
_EVERYDAY = {"type", "enum", "properties", "required", "items"}
_UNUSUAL = (_ASSERTIONS - _EVERYDAY) | {"x-nullable", "discriminator"}
_BARE = frozenset(_EVERYDAY | {"format", "nullable", "example"})


class SchemaReader:
    def __init__(
        self, tree: Tree, issues: list[Issue], named: frozenset[str], lenient: frozenset[str], *, exact: bool
    ) -> None:
        """A schema at a `named` location is a model, so where it is met inline it reads as a reference.

        A `lenient` model is known to accept more than its schema says. Unless locations must be
        `exact`, objects with the same plain properties share them, located where they were first met.
        """
        self._tree = tree
        self._modern = tree.dialect == "3.1"
        self.keywords = Keywords(issues)
        self._issues = issues
        self._named = named
        self._lenient = lenient
        self._sharing = not (exact or named)
        self._scalars: dict[bytes | None, dict[str, Schema]] = {}
        self._drafts_made = 0
        self.targets: dict[str, object] = {}
        """All that has been referred to, by location."""
        self.references: list[str] = []
        """Its caller empties this between models."""
        self.one_way = 0
        """How many schemas so far were `readOnly` or `writeOnly`."""
        self.finished: set[int] = set()
        """The ids of objects that hold nothing to merge."""
        self.discriminating: dict[str, Raw] = {}
        """The schemas that have a `discriminator`, by location."""

    def read(self, raw: Any, at: str, depth: int = 1) -> Schema:
        """Most schemas are a type and little else. This reads those, and it is the engine's hottest code."""
        if self._named and depth and at in self._named:
            self.references.append(at)
            self.targets[at] = raw
            return Ref(at, False, None, at)
        if type(raw) is not dict:
            return self._read_literal(raw, at)
        bare = _BARE.issuperset(raw)
        notes = None if bare or NOTES.isdisjoint(raw) else notes_of(raw)
        if notes and (notes.read_only or notes.write_only):
            self.one_way += 1
        nullable = "nullable" in raw
        if (bare or _UNUSUAL.isdisjoint(raw)) and not (
            nullable and (self._modern or raw["nullable"] is not True)
        ):
            kind = raw.get("type")
            if "enum" not in raw:
                if kind == "string":
                    return String(at, nullable, notes, raw.get("format") if bare else format_of(raw))
                if kind == "integer" or kind == "number":
                    return Number(at, nullable, notes, raw.get("format"), kind == "integer")
                if kind == "boolean":
                    return Boolean(at, nullable, notes)
                if kind == "object":
                    return self._read_object(raw, at, depth, nullable, notes)
                if kind == "array" and type(items := raw.get("items")) is dict:
                    return Array(
                        at, nullable, notes, self.read(items, f"{at}/items", self._deeper(at, depth))
                    )
            elif kind == "string" and type(values := raw["enum"]) is list and {*map(type, values)} == {str}:
                return Enum(at, nullable, notes, tuple(dict.fromkeys(values)))
        elif len(raw) == 1 and type(ref := raw.get("$ref")) is str:
            return Ref(at, False, None, self._refer(ref, at))
        nullable = self.keywords.flag(raw, at, "nullable") or self.keywords.flag(raw, at, "x-nullable")
        if nullable and self._modern:
            message = (
                "`nullable` is no keyword of OpenAPI 3.1, and is honoured. Add `null` to `type` instead."
            )
            self._issues.append(Issue("warning", at, message))
        if type(ref := raw.get("$ref")) is str and not (
            self._modern and len(_ASSERTIONS.intersection(raw)) > 1
        ):
            return Ref(at, nullable, notes, self._refer(ref, at))
        schema = self._read_composite(raw, at, self._deeper(at, depth))
        return replace(schema, at=at, nullable=schema.nullable or nullable, notes=notes or schema.notes)

    def _read_literal(self, raw: object, at: str) -> Schema:
        if raw is None:
            self._issues.append(Issue("warning", at, "This schema is empty, and is read as any value."))
        elif not isinstance(raw, bool):
            raise DocumentError(at, f"A schema must be an object, not {str(raw)[:40]!r}.")
        return Nothing(at) if raw is False else Anything(at)

    def _refer(self, ref: str, at: str) -> str:
        target, self.targets[target] = self._tree.resolve(ref, at)
        self.references.append(target)
        self.keywords.gaps += target in self._lenient
        return target

    def _deeper(self, at: str, depth: int) -> int:
        if depth > SCHEMA_DEPTH:
            raise DocumentError(at, f"Schemas are nested more than {SCHEMA_DEPTH} deep. Give some a name.")
        return depth + 1

    def _read_composite(self, raw: Raw, at: str, depth: int) -> Schema:
        parts: list[Schema] = []
        conditions: list[Condition] = []
        if "discriminator" in raw:
            self.discriminating[at] = raw
        if "$ref" in raw:
            parts.append(Ref(at, False, None, self._refer(raw["$ref"], at)))
        parts += self._read_all(raw, at, "allOf", depth)
        nullable = not self._modern and any(type(part) is Anything and part.nullable for part in parts)
        if "enum" in raw:
            parts.append(_enum(at, sequence(raw, at, "enum")))
        if "const" in raw:
            parts.append(_enum(at, [raw["const"]]))
        parts += self._read_types(raw, at, depth)
        if raw.get("type") == "string" and {*map(type, sequence(raw, at, "enum"))} - {str, type(None)}:
            message = "Some members of `enum` are not strings, so no value fits them. Quote them."
            self._issues.append(Issue("warning", at, message))
        for keyword in ("anyOf", "oneOf", "not", "if"):
            match self._read_logic(raw, at, keyword, depth) if keyword in raw else None:
                case Union() as union:
                    self._drafts_made += 1
                    parts.append(union)
                case Condition() as condition:
                    conditions.append(condition)
        for keyword in ("$dynamicRef", "$recursiveRef"):
            if keyword in raw:
                self.keywords.unenforced(at, keyword, "its target depends on the path taken to it")
        first, *others = parts or [Anything(at)]
        if others:
            conditions.insert(0, Condition("allOf", tuple(others)))
        self._drafts_made += bool(conditions)
        return Checked(at, nullable, None, first, tuple(conditions)) if conditions else first

    def _read_logic(self, raw: Raw, at: str, keyword: Any, depth: int) -> Union | Condition | None:
        gaps = self.keywords.gaps
        if keyword in ("not", "if"):
            keys = ["not"] if keyword == "not" else ["if", "then", "else"]
            test = self._operand(raw[keyword], f"{at}/{keyword}", depth)
            if self._is_undecidable(gaps, at, keyword) or (
                keyword == "if" and raw.keys().isdisjoint(keys[1:])
            ):
                return None
            outcomes = (self._operand(raw.get(key, True), f"{at}/{key}", depth) for key in keys[1:])
            return Condition(keyword, (test, *outcomes))
        if not (branches := sequence(raw, at, keyword)):
            self.keywords.unenforced(at, keyword, "it lists no schemas")
            return None
        if all(map(_only_requires, branches)):
            return Condition(keyword, tuple(self._operand(branch, at, depth) for branch in branches))
        members = self._read_all(raw, at, keyword, depth)
        return Union(
            at, False, None, members, keyword == "oneOf" and not self._is_undecidable(gaps, at, keyword)
        )

    def _is_undecidable(self, gaps: int, at: str, keyword: str) -> bool:
        """Accepting too much inside these keywords would turn into refusing what is valid."""
        if undecidable := self.keywords.gaps > gaps:
            self.keywords.unenforced(at, keyword, "it depends on a keyword inside it that is not")
        return undecidable

    def _read_all(self, raw: Raw, at: str, keyword: str, depth: int) -> tuple[Schema, ...]:
        members = enumerate(sequence(raw, at, keyword))
        return tuple([self.read(member, f"{at}/{keyword}/{index}", depth) for index, member in members])

    def _operand(self, raw: Any, at: str, depth: int) -> Schema | Has:
        if _only_requires(raw):
            return Has(self.keywords.names(raw["required"], at, "required"))
        return self.read(raw, at, depth)

    def _read_types(self, raw: Raw, at: str, depth: int) -> list[Schema]:
        stated = raw.get("type")
        if stated is None:
            implied = [kind for kind, keywords in _OF_TYPE.items() if not keywords.isdisjoint(raw)]
            if not implied:
                return []
            # Before 3.1, leaving out an obvious type was the custom, and no tool took it to allow all others.
            obvious = None if self._modern else _obvious_type(raw)
            kinds = [obvious] if obvious else [*dict.fromkeys([*implied, *_OF_TYPE]), "null"]
        else:
            # YAML reads an unquoted `null` in a list of types as no value.
            kinds = [
                "null" if kind is None else str(kind)
                for kind in (stated if type(stated) is list else [stated])
            ]
        members = [self._read_type(kind, raw, at, depth) for kind in dict.fromkeys(kinds) if kind != "null"]
        if len(members) > 1:
            return [Union(at, "null" in kinds, None, tuple(members))]
        (only,) = members or [Nothing(at)]
        return [replace(only, nullable=True) if "null" in kinds else only]

    def _read_type(self, kind: str, raw: Raw, at: str, depth: int) -> Schema:
        match kind:
            case "string":
                return self.keywords.string(raw, at)
            case "integer" | "number":
                return self.keywords.number(raw, at, integer=kind == "integer")
            case "boolean":
                return Boolean(at)
            case "array":
                return self._read_array(raw, at, depth)
            case "object":
                return self._read_full_object(raw, at, depth)
            case "file":
                return String(at, format="binary")
        raise DocumentError(
            f"{at}/type", f"`{kind[:40]}` is no type. Use one of: {', '.join(_OF_TYPE)}, integer, null."
        )

    def _read_array(self, raw: Raw, at: str, depth: int) -> Array:
        listed, rest = (
            ("items", "additionalItems") if type(raw.get("items")) is list else ("prefixItems", "items")
        )
        rest = self._rest_keyword(raw, at, rest, "unevaluatedItems")
        items = self.read(raw[rest], f"{at}/{rest}", depth) if rest in raw else Anything(at)
        count, contains = self.keywords.count, []
        if "contains" in raw:
            least, schema = count(raw, at, "minContains"), self.read(raw["contains"], f"{at}/contains", depth)
            contains.append(Contains(schema, 1 if least is None else least, count(raw, at, "maxContains")))
        least, most, unique = (
            count(raw, at, "minItems"),
            count(raw, at, "maxItems"),
            self.keywords.flag(raw, at, "uniqueItems"),
        )
        return Array(
            at,
            False,
            None,
            items,
            self._read_all(raw, at, listed, depth),
            least or 0,
            most,
            unique,
            tuple(contains),
        )

    def _read_object(self, raw: Raw, at: str, depth: int, nullable: bool, notes: Any) -> Object:
        depth, drafts = self._deeper(at, depth), self._drafts_made
        properties = self._read_properties(table(raw, at, "properties"), f"{at}/properties/", depth)
        names = self.keywords.names(raw["required"], at, "required", properties) if "required" in raw else ()
        if not properties.keys() >= (required := frozenset(names)):
            properties = properties | {name: Anything(at) for name in names if name not in properties}
        schema = Object(at, nullable, notes, properties, required)
        if drafts == self._drafts_made:
            self.finished.add(id(properties))
        return schema

    def _read_properties(self, members: Raw, inside: str, depth: int) -> dict[str, Schema]:
        """Documents that were flattened repeat the same lists of scalars over and over."""
        text = _text_of_scalars(members) if self._sharing else None
        if known := self._scalars.get(text):
            return known
        read, noted = self.read, (len(self._issues), self.one_way)
        properties = {
            name: read(
                member, child(inside[:-1], name) if "/" in name or "~" in name else inside + name, depth
            )
            for name, member in members.items()
        }
        if text and noted == (len(self._issues), self.one_way) and all(map(is_plain, properties.values())):
            properties = self._scalars[text] = PlainProperties(properties)
        return properties

    def _read_full_object(self, raw: Raw, at: str, depth: int) -> Schema:
        schema = self._read_object(raw, at, depth - 1, False, None)
        rest = self._rest_keyword(raw, at, "additionalProperties", "unevaluatedProperties")
        additional = self.read(raw[rest], f"{at}/{rest}", depth) if rest in raw else None
        patterns = []
        for source, member in table(raw, at, "patternProperties").items():
            if pattern := self.keywords.pattern(source, at, "patternProperties"):
                patterns.append((pattern, self.read(member, child(f"{at}/patternProperties", source), depth)))
            elif additional:
                additional = None
                self.keywords.unenforced(at, rest, "it depends on a pattern that is not")
        properties, conditions = schema.properties, self._read_dependencies(raw, at, depth)
        # A name that is required and not described is still subject to `additional`.
        if additional and (
            undeclared := tuple(name for name in properties if name not in table(raw, at, "properties"))
        ):
            properties = {name: member for name, member in properties.items() if name not in undeclared}
            self.finished.discard(id(schema.properties))
            conditions.append(Condition("allOf", (Has(undeclared),)))
        schema = replace(
            schema,
            properties=properties,
            required=schema.required.intersection(properties),
            additional=additional,
            patterns=tuple(patterns),
            names=self.read(raw["propertyNames"], f"{at}/propertyNames", depth)
            if "propertyNames" in raw
            else None,
            min_properties=self.keywords.count(raw, at, "minProperties") or 0,
            max_properties=self.keywords.count(raw, at, "maxProperties"),
        )
        self._drafts_made += bool(conditions)
        return Checked(at, False, None, schema, tuple(conditions)) if conditions else schema

    def _read_dependencies(self, raw: Raw, at: str, depth: int) -> list[Condition]:
        conditions = []
        for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
            for name, needs in table(raw, at, keyword).items():
                then = {"required": needs} if isinstance(needs, list) else needs
                operand = self._operand(then, child(f"{at}/{keyword}", name), depth)
                conditions.append(Condition("if", (Has((name,)), operand, Anything(at))))
        return conditions

    def _rest_keyword(self, raw: Raw, at: str, usual: str, unevaluated: str) -> str:
        """With nothing else to evaluate them, the unevaluated members are simply the rest."""
        if usual in raw or raw.get(unevaluated, True) is True:
            return usual
        if raw.keys().isdisjoint(_IN_PLACE | {"contains", "dependentSchemas", "dependencies"}):
            return unevaluated
        self.keywords.unenforced(at, unevaluated, "it depends on what other subschemas evaluate")
        return usual


def _text_of_scalars(members: Raw) -> bytes | None:
    for member in members.values():
        if type(member) is not dict or member.get("type") not in ("string", "integer", "boolean", "number"):
            return None
    return encode(members)


def _obvious_type(raw: Raw) -> str | None:
    if "properties" in raw or "items" in raw:
        return "object" if "properties" in raw else "array"
    stated_elsewhere = raw.keys() & {"enum", "const", "allOf", "anyOf", "oneOf"}
    return "object" if "additionalProperties" in raw and not stated_elsewhere else None


def _only_requires(raw: object) -> bool:
    return isinstance(raw, dict) and _ASSERTIONS.intersection(raw) == {"required"}


def _enum(at: str, values: list[Any]) -> Schema:
    others = distinct(value for value in values if value is not None)
    return Enum(at, None in values, None, others) if others else Nothing(at, None in values)
