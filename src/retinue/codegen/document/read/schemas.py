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
    Enum,
    Has,
    Notes,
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
from retinue.codegen.document.read.dialects import Dialects
from retinue.codegen.document.read.discriminators import Discriminators
from retinue.codegen.document.read.generics import DYNAMIC_REFERENCES, Bindings, Generics
from retinue.codegen.document.read.keywords import NOTES, Keywords, Raw, format_of, notes_of, sequence, table
from retinue.codegen.document.read.types import TypeReader
from retinue.codegen.document.read.unevaluated import UndecidableError, Unevaluated
from retinue.codegen.document.read.vocabulary import ASSERTIONS, EVALUATING
from retinue.codegen.limits import SCHEMA_DEPTH

_COMMON = {"type", "enum", "properties", "required", "items"}
_UNCOMMON = (ASSERTIONS - _COMMON) | {"x-nullable", "discriminator"}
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
        self._types = TypeReader(self)
        self._dialects = Dialects(tree, issues)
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
        self.drafts_made = 0
        """The number of schemas so far that need merging, or that code repeats."""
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
                    if kind == "number" and isinstance(raw.get("format"), str):
                        self.keywords.number_formats.add(raw["format"])
                    return Number(at, nullable, notes, raw.get("format"), kind == "integer")
                if kind == "boolean":
                    return Boolean(at, nullable, notes)
                if kind == "object":
                    if (
                        self._dialects.framework
                        and (meant := self._dialects.restate_object(raw, at)) is not raw
                    ):
                        return self._read_meant(meant, at, depth, notes)
                    return self.read_object(raw, at, depth, nullable, notes)
                if kind == "array" and type(items := raw.get("items")) is dict:
                    return Array(
                        at, nullable, notes, self.read(items, f"{at}/items", self._deeper(at, depth))
                    )
            elif (
                kind == "string"
                and type(values := raw["enum"]) is list
                and {*map(type, values)} == {str}
                and (bare or "x-enumFlags" not in raw)
            ):
                return Enum(at, nullable, notes, tuple(dict.fromkeys(values)))
        elif len(raw) == 1 and type(ref := raw.get("$ref")) is str:
            return Ref(at, False, None, self._refer(ref, at))
        if self._is_3_1 and (raw.get("nullable") is True or raw.get("x-nullable") is True):
            self._issues.append(Issue("info", at, "`nullable` is not part of OpenAPI 3.1, but is honoured."))
        return self._read_meant(self._dialects.restate(raw, at), at, depth, notes)

    def _read_meant(self, raw: Raw, at: str, depth: int, notes: Notes | None) -> Schema:
        nullable = self.keywords.flag(raw, at, "nullable") or self.keywords.flag(raw, at, "x-nullable")
        ref = raw.get("$ref")
        if type(ref) is str and not (self._is_3_1 and len(ASSERTIONS.intersection(raw)) > 1):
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
            self._issues.append(
                Issue("warning", at, "This schema is empty, so the generated code accepts any value here.")
            )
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
        if raw.get("not") == {} and ASSERTIONS.intersection(raw) == {"not"}:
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
        parts += self.read_all(raw, at, "allOf", depth)
        nullable = not self._is_3_1 and any(type(part) is Anything and part.nullable for part in parts)
        if "enum" in raw:
            parts.append(_enum(at, sequence(raw, at, "enum")))
        if "const" in raw:
            parts.append(_enum(at, [raw["const"]]))
        parts += self._types.read(raw, at, depth)
        for keyword in ("anyOf", "oneOf", "not", "if"):
            if keyword not in raw:
                continue
            match self._read_logic(raw, at, keyword, depth):
                case Union() as union:
                    self.drafts_made += 1
                    parts.append(union)
                case Condition() as condition:
                    conditions.append(condition)
        for keyword in ("unevaluatedProperties", "unevaluatedItems"):
            if raw.get(keyword, True) not in (True, {}) and not raw.keys().isdisjoint(EVALUATING):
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
        self.drafts_made += 1
        return Checked(at, nullable, None, first, tuple(conditions))

    def _read_logic(self, raw: Raw, at: str, keyword: Any, depth: int) -> Union | Condition | None:
        unenforced_before = self.keywords.unenforced_count
        if keyword in ("not", "if"):
            keys = ["not"] if keyword == "not" else ["if", "then", "else"]
            test = self.operand(raw[keyword], f"{at}/{keyword}", depth)
            if self._is_undecidable(unenforced_before, at, keyword) or (
                keyword == "if" and raw.keys().isdisjoint(keys[1:])
            ):
                return None
            outcomes = (self.operand(raw.get(key, True), f"{at}/{key}", depth) for key in keys[1:])
            return Condition(keyword, (test, *outcomes))
        if not (branches := sequence(raw, at, keyword)):
            self.keywords.unenforced(at, keyword, "it lists no schemas")
            return None
        if all(map(_only_requires, branches)):
            return Condition(keyword, tuple(self.operand(branch, at, depth) for branch in branches))
        members = self.read_all(raw, at, keyword, depth)
        if len(members) > 1:
            members = tuple(
                Nothing(one.at, True)
                if type(one) is Anything and self._dialects.is_null_member(branch, branches, one.at)
                else one
                for branch, one in zip(branches, members, strict=True)
            )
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

    def read_all(self, raw: Raw, at: str, keyword: str, depth: int) -> tuple[Schema, ...]:
        members = sequence(raw, at, keyword)
        self.size += len(members)
        return tuple([self.read(one, f"{at}/{keyword}/{index}", depth) for index, one in enumerate(members)])

    def operand(self, raw: Any, at: str, depth: int) -> Schema | Has:
        if _only_requires(raw):
            return Has(self.keywords.names(raw["required"], at, "required"))
        return self.read(raw, at, depth)

    def read_object(self, raw: Raw, at: str, depth: int, nullable: bool, notes: Any) -> Object:
        depth, drafts = self._deeper(at, depth), self.drafts_made
        properties = self._read_properties(table(raw, at, "properties"), f"{at}/properties/", depth)
        names = self.keywords.names(raw["required"], at, "required", properties) if "required" in raw else ()
        required = frozenset(names)
        if not properties.keys() >= required:
            properties = properties | {name: Anything(at) for name in names if name not in properties}
        schema = Object(at, nullable, notes, properties, required)
        if drafts == self.drafts_made:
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


def _text_of_scalars(members: Raw) -> bytes | None:
    """Return the properties as JSON if they are all scalars, to serve as a cache key."""
    for member in members.values():
        if type(member) is not dict or member.get("type") not in ("string", "integer", "boolean", "number"):
            return None
    return encode(members)


def _only_requires(raw: object) -> bool:
    return isinstance(raw, dict) and ASSERTIONS.intersection(raw) == {"required"}


def _enum(at: str, values: list[Any]) -> Schema:
    others = distinct(value for value in values if value is not None)
    return Enum(at, None in values, None, others) if others else Nothing(at, None in values)
