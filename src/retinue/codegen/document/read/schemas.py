"""Reading raw schemas into drafts: typed schemas whose intersections are not merged yet."""

from collections.abc import Mapping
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
from retinue.codegen.document.read.aliases import Aliases
from retinue.codegen.document.read.discriminators import Discriminators
from retinue.codegen.document.read.generics import DYNAMIC_REFERENCES, Bindings, Generics
from retinue.codegen.document.read.keywords import NOTES, Keywords, Raw, format_of, notes_of, sequence, table
from retinue.codegen.document.read.unevaluated import UndecidableError, Unevaluated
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
_EVALUATING = _IN_PLACE - {"not"} | {"contains", "dependentSchemas", "dependencies"}
_ASSERTIONS = frozenset({"type", "enum", "const"}.union(_IN_PLACE, *_OF_TYPE.values()))
_COMMON = {"type", "enum", "properties", "required", "items"}
_UNCOMMON = (_ASSERTIONS - _COMMON) | {"x-nullable", "discriminator"}
_BARE = frozenset(_COMMON | {"format", "nullable", "example"})


class SchemaReader:
    """Reads one document's schemas, and records the references that they make."""

    def __init__(
        self,
        tree: Tree,
        discriminators: Discriminators,
        issues: list[Issue],
        named: Mapping[str, object],
        lenient: frozenset[str],
        *,
        exact: bool,
    ) -> None:
        """The `named` schemas, given by location, are models. They are read as references where they occur.

        A `lenient` model is known to accept more than its schema says. Unless locations must be `exact`,
        objects with the same plain properties share them, at the location where they first occurred.
        """
        self.tree = tree
        self._is_3_1 = tree.dialect == "3.1"
        self.keywords = Keywords(issues)
        self.generics = Generics(tree)
        self._discriminators = discriminators
        self._issues = issues
        self._named = named
        self._aliases = Aliases(tree, named) if tree.may_have_aliases else None
        self._is_intricate = bool(named or self._aliases or self.generics.is_used)
        self._lenient = lenient
        self._sharing = not (exact or named)
        self._tests: set[str] = set()
        self._branches: dict[str, Schema] = {}
        self._scalars: dict[bytes | None, dict[str, Schema]] = {}
        self._drafts_made = 0
        self.targets: dict[str, object] = {}
        """The raw target of every reference so far, by location."""
        self.references: list[str] = []
        """The targets that the current model refers to. The caller resets this between models."""
        self.one_way_count = 0
        """The number of `readOnly` or `writeOnly` schemas so far."""
        self.finished: dict[int, object] = {}
        """The property tables that hold nothing to merge and nothing that code repeats, by id."""
        self.size = 0
        """About how many subschemas have been read."""

    def read(self, raw: Any, at: str, depth: int = 1) -> Schema:
        """Read a schema. Most are a type and little else, and take a fast path: this is the hottest code."""
        if self._is_intricate and (special := self._read_in_context(raw, at, depth)):
            return special
        if type(raw) is not dict:
            return self._read_literal(raw, at)
        bare = _BARE.issuperset(raw)
        notes = None if bare or NOTES.isdisjoint(raw) else notes_of(raw)
        if notes and (notes.read_only or notes.write_only):
            self.one_way_count += 1
        nullable = "nullable" in raw
        if (bare or _UNCOMMON.isdisjoint(raw)) and not (
            nullable and (self._is_3_1 or raw["nullable"] is not True)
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
        if nullable and self._is_3_1:
            self._issues.append(Issue("info", at, "`nullable` is not part of OpenAPI 3.1, but is honoured."))
        ref = raw.get("$ref")
        if type(ref) is str and not (self._is_3_1 and len(_ASSERTIONS.intersection(raw)) > 1):
            return Ref(at, nullable, notes, self._refer(ref, at))
        schema = self._read_composite(raw, at, self._deeper(at, depth))
        return replace(schema, at=at, nullable=schema.nullable or nullable, notes=notes or schema.notes)

    def read_model(self, raw: Any, at: str, bindings: Bindings) -> Schema:
        """Read the schema of a model, with these bindings for its dynamic references."""
        if not self.generics.is_used:
            return self.read(raw, at, 0)
        with self.generics.bound(self.generics.on_entry(raw, at) | bindings):
            return self.read(raw, at, 0)

    def test(self, raw: Any, at: str, depth: int) -> Schema:
        """Read a subschema again, as a test. One that is needed inside itself becomes a model."""
        if at in self._tests:
            return Ref(at, False, None, self._note_target(at, raw))
        self._tests.add(at)
        try:
            return self.read(raw, at, depth)
        finally:
            self._tests.remove(at)

    def branch(self, raw: Any, at: str, depth: int) -> Schema:
        """Return a member of an `anyOf` or `oneOf` as a test, without reading it again if possible."""
        if self.generics.bindings:
            return self.test(raw, at, depth)
        return self._branches.get(at) or self._branches.setdefault(at, self.test(raw, at, depth))

    def _read_in_context(self, raw: Any, at: str, depth: int) -> Schema | None:
        """Read a schema that is a model, is repeated by aliases, or binds dynamic anchors. Skip any other."""
        anchor = self._aliases.anchor(raw, at) if self._aliases and type(raw) is dict else None
        if depth and (anchor or at in self._named):
            return Ref(at, False, None, self._note_target(anchor or at, raw))
        generics = self.generics
        if generics.is_used and (declared := generics.declared(raw, at)).keys() - generics.bindings.keys():
            with generics.bound(declared):
                return self.read(raw, at, depth)
        return None

    def _read_literal(self, raw: object, at: str) -> Schema:
        if raw is None:
            self._issues.append(Issue("warning", at, "This schema is empty, and is read as any value."))
        elif not isinstance(raw, bool):
            raise DocumentError(at, f"A schema must be an object, not {str(raw)[:40]!r}.")
        return Nothing(at) if raw is False else Anything(at)

    def _refer(self, ref: str, at: str) -> str:
        return self._note_target(*self.tree.resolve(ref, at))

    def _note_target(self, at: str, raw: object) -> str:
        """Record a reference to the schema at `at`, and return the key of its model."""
        key = self.generics.key(raw, at) if self.generics.bindings else at
        self.targets[key] = raw
        self.references.append(key)
        if key in self._lenient:
            self.keywords.unenforced_count += 1
        return key

    def _deeper(self, at: str, depth: int) -> int:
        if depth > SCHEMA_DEPTH:
            raise DocumentError(at, f"Schemas are nested more than {SCHEMA_DEPTH} deep. Give some a name.")
        return depth + 1

    def _read_composite(self, raw: Raw, at: str, depth: int) -> Schema:
        if raw.get("not") == {} and _ASSERTIONS.intersection(raw) == {"not"}:
            return Nothing(at)
        parts: list[Schema] = []
        conditions: list[Condition] = []
        if "discriminator" in raw:
            self._discriminators.add(raw, at)
        if "$ref" in raw:
            parts.append(Ref(at, False, None, self._refer(raw["$ref"], at)))
        for keyword in DYNAMIC_REFERENCES:
            if keyword in raw:
                parts.append(
                    Ref(at, False, None, self._note_target(*self.generics.resolve(raw, at, keyword)))
                )
        parts += self._read_all(raw, at, "allOf", depth)
        nullable = not self._is_3_1 and any(type(part) is Anything and part.nullable for part in parts)
        if "enum" in raw:
            parts.append(_enum(at, sequence(raw, at, "enum")))
        if "const" in raw:
            parts.append(_enum(at, [raw["const"]]))
        parts += self._read_types(raw, at, depth)
        if raw.get("type") == "string" and {*map(type, sequence(raw, at, "enum"))} - {str, type(None)}:
            message = "Some members of `enum` are not strings, so no value fits them. Quote them."
            self._issues.append(Issue("warning", at, message))
        for keyword in ("anyOf", "oneOf", "not", "if"):
            if keyword not in raw:
                continue
            match self._read_logic(raw, at, keyword, depth):
                case Union() as union:
                    self._drafts_made += 1
                    parts.append(union)
                case Condition() as condition:
                    conditions.append(condition)
        for keyword in ("unevaluatedProperties", "unevaluatedItems"):
            if raw.get(keyword, True) not in (True, {}) and not raw.keys().isdisjoint(_EVALUATING):
                try:
                    restated = Unevaluated(self, keyword, at, depth).restate(raw)
                except UndecidableError as error:
                    self.keywords.unenforced(at, keyword, str(error))
                    continue
                if isinstance(restated, list):
                    conditions += restated
                else:
                    parts.append(restated)
        first, *others = parts or [Anything(at)]
        if others:
            conditions.insert(0, Condition("allOf", tuple(others)))
        if not conditions:
            return first
        self._drafts_made += 1
        return Checked(at, nullable, None, first, tuple(conditions))

    def _read_logic(self, raw: Raw, at: str, keyword: Any, depth: int) -> Union | Condition | None:
        unenforced_before = self.keywords.unenforced_count
        if keyword in ("not", "if"):
            keys = ["not"] if keyword == "not" else ["if", "then", "else"]
            test = self._operand(raw[keyword], f"{at}/{keyword}", depth)
            if self._is_undecidable(unenforced_before, at, keyword) or (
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
        if not self.generics.bindings:
            self._branches |= {f"{at}/{keyword}/{index}": member for index, member in enumerate(members)}
        exclusive = keyword == "oneOf" and not self._is_undecidable(unenforced_before, at, keyword)
        return Union(
            at, False, None, members, exclusive, None, self._discriminators.selection(raw, at, keyword)
        )

    def _is_undecidable(self, unenforced_before: int, at: str, keyword: str) -> bool:
        """Return whether a keyword inside `keyword` was left out, and warn if so.

        Accepting too much inside `not`, `if` or `oneOf` would turn into refusing valid values.
        """
        undecidable = self.keywords.unenforced_count > unenforced_before
        if undecidable:
            self.keywords.unenforced(at, keyword, "it depends on a keyword inside it that is not")
        return undecidable

    def _read_all(self, raw: Raw, at: str, keyword: str, depth: int) -> tuple[Schema, ...]:
        members = sequence(raw, at, keyword)
        self.size += len(members)
        return tuple([self.read(one, f"{at}/{keyword}/{index}", depth) for index, one in enumerate(members)])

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
            # Before 3.1 it was usual to omit an obvious type, and no tool took that to allow other types.
            obvious = None if self._is_3_1 else _obvious_type(raw)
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
            f"{at}/type", f"`{kind[:40]}` is not a type. Use one of: {', '.join(_OF_TYPE)}, integer, null."
        )

    def _read_array(self, raw: Raw, at: str, depth: int) -> Array:
        listed, rest = (
            ("items", "additionalItems") if type(raw.get("items")) is list else ("prefixItems", "items")
        )
        rest = _rest_keyword(raw, rest, "unevaluatedItems")
        items = self.read(raw[rest], f"{at}/{rest}", depth) if rest in raw else Anything(at)
        count, contains = self.keywords.count, []
        if "contains" in raw:
            least = count(raw, at, "minContains")
            schema = self.read(raw["contains"], f"{at}/contains", depth)
            contains.append(Contains(schema, 1 if least is None else least, count(raw, at, "maxContains")))
        if listed in raw:
            self._drafts_made += 1
        least = count(raw, at, "minItems")
        most = count(raw, at, "maxItems")
        unique = self.keywords.flag(raw, at, "uniqueItems")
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
        required = frozenset(names)
        if not properties.keys() >= required:
            properties = properties | {name: Anything(at) for name in names if name not in properties}
        schema = Object(at, nullable, notes, properties, required)
        if drafts == self._drafts_made:
            self.finished[id(properties)] = properties
        return schema

    def _read_properties(self, members: Raw, inside: str, depth: int) -> dict[str, Schema]:
        """Read an object's properties, sharing equal sets of scalars, which flattened documents repeat."""
        self.size += len(members)
        text = _text_of_scalars(members) if self._sharing else None
        if known := self._scalars.get(text):
            return known
        read, noted = self.read, (len(self._issues), self.one_way_count)
        properties = {
            name: read(
                member, child(inside[:-1], name) if "/" in name or "~" in name else inside + name, depth
            )
            for name, member in members.items()
        }
        if (
            text
            and noted == (len(self._issues), self.one_way_count)
            and all(map(is_plain, properties.values()))
        ):
            properties = self._scalars[text] = PlainProperties(properties)
        return properties

    def _read_full_object(self, raw: Raw, at: str, depth: int) -> Schema:
        schema = self._read_object(raw, at, depth - 1, False, None)
        rest = _rest_keyword(raw, "additionalProperties", "unevaluatedProperties")
        additional = self.read(raw[rest], f"{at}/{rest}", depth) if rest in raw else None
        patterns = []
        for source, member in table(raw, at, "patternProperties").items():
            if pattern := self.keywords.pattern(source, at, "patternProperties"):
                patterns.append((pattern, self.read(member, child(f"{at}/patternProperties", source), depth)))
            elif additional:
                additional = None
                self.keywords.unenforced(at, rest, "it depends on a pattern that is not")
        properties = schema.properties
        conditions = self._read_dependencies(raw, at, depth)
        # A name that is required and not described is still subject to `additional`.
        declared = table(raw, at, "properties")
        undeclared = tuple(name for name in properties if name not in declared) if additional else ()
        if undeclared:
            properties = {name: member for name, member in properties.items() if name not in undeclared}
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
        if conditions or (properties and additional and not isinstance(additional, Anything | Nothing)):
            self._drafts_made += 1
        if not conditions:
            return schema
        return Checked(at, False, None, schema, tuple(conditions))

    def _read_dependencies(self, raw: Raw, at: str, depth: int) -> list[Condition]:
        conditions = []
        for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
            for name, needs in table(raw, at, keyword).items():
                then = {"required": needs} if isinstance(needs, list) else needs
                operand = self._operand(then, child(f"{at}/{keyword}", name), depth)
                conditions.append(Condition("if", (Has((name,)), operand, Anything(at))))
        return conditions


def _rest_keyword(raw: Raw, usual: str, unevaluated: str) -> str:
    """Return the keyword that describes an object's or array's remaining members.

    If no other subschema can evaluate members, the `unevaluated` keyword means the same as the `usual` one.
    """
    is_same = (
        usual not in raw and raw.get(unevaluated, True) is not True and raw.keys().isdisjoint(_EVALUATING)
    )
    return unevaluated if is_same else usual


def _text_of_scalars(members: Raw) -> bytes | None:
    """Return the properties as JSON if they are all scalars, to serve as a cache key."""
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
