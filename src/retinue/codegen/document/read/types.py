"""Reading `type`, with the keywords that apply to each type."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError, child
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Checked,
    Condition,
    Contains,
    Has,
    Nothing,
    Schema,
    String,
    Union,
)
from retinue.codegen.document.read.keywords import Raw, table
from retinue.codegen.document.read.vocabulary import EVALUATING, OF_TYPE

if TYPE_CHECKING:
    from retinue.codegen.document.read.schemas import SchemaReader


class TypeReader:
    """Reads the typed part of the schemas that are not on the fast path of a `SchemaReader`."""

    def __init__(self, reader: "SchemaReader") -> None:
        self._reader = reader
        self._keywords = reader.keywords
        self._is_3_1 = reader.tree.dialect == "3.1"

    def read(self, raw: Raw, at: str, depth: int) -> list[Schema]:
        """Return the schema of the stated or implied types, in a list that is empty if there are none."""
        stated = raw.get("type")
        if stated is None:
            implied = [kind for kind, keywords in OF_TYPE.items() if not keywords.isdisjoint(raw)]
            if not implied:
                return []
            # Before 3.1 it was usual to omit an obvious type, and no tool took that to allow other types.
            obvious = None if self._is_3_1 else _obvious_type(raw)
            kinds = [obvious] if obvious else [*dict.fromkeys([*implied, *OF_TYPE]), "null"]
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
                return self._keywords.string(raw, at)
            case "integer" | "number":
                return self._keywords.number(raw, at, integer=kind == "integer")
            case "boolean":
                return Boolean(at)
            case "array":
                return self._read_array(raw, at, depth)
            case "object":
                return self._read_object(raw, at, depth)
            case "file":
                return String(at, format="binary")
        raise DocumentError(
            f"{at}/type", f"`{kind[:40]}` is not a type. Use one of: {', '.join(OF_TYPE)}, integer, null."
        )

    def _read_array(self, raw: Raw, at: str, depth: int) -> Array:
        listed, rest = (
            ("items", "additionalItems") if type(raw.get("items")) is list else ("prefixItems", "items")
        )
        rest = _rest_keyword(raw, rest, "unevaluatedItems")
        items = self._reader.read(raw[rest], f"{at}/{rest}", depth) if rest in raw else Anything(at)
        count, contains = self._keywords.count, []
        if "contains" in raw:
            least = count(raw, at, "minContains")
            schema = self._reader.read(raw["contains"], f"{at}/contains", depth)
            contains.append(Contains(schema, 1 if least is None else least, count(raw, at, "maxContains")))
        if listed in raw:
            self._reader.drafts_made += 1
        least = count(raw, at, "minItems")
        most = count(raw, at, "maxItems")
        unique = self._keywords.flag(raw, at, "uniqueItems")
        return Array(
            at,
            False,
            None,
            items,
            self._reader.read_all(raw, at, listed, depth),
            least or 0,
            most,
            unique,
            tuple(contains),
        )

    def _read_object(self, raw: Raw, at: str, depth: int) -> Schema:
        schema = self._reader.read_object(raw, at, depth - 1, False, None)
        rest = _rest_keyword(raw, "additionalProperties", "unevaluatedProperties")
        additional = self._reader.read(raw[rest], f"{at}/{rest}", depth) if rest in raw else None
        patterns = []
        for source, member in table(raw, at, "patternProperties").items():
            if pattern := self._keywords.pattern(source, at, "patternProperties"):
                patterns.append(
                    (pattern, self._reader.read(member, child(f"{at}/patternProperties", source), depth))
                )
            elif additional:
                additional = None
                self._keywords.unenforced(at, rest, "it depends on a pattern that is not")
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
            names=self._reader.read(raw["propertyNames"], f"{at}/propertyNames", depth)
            if "propertyNames" in raw
            else None,
            min_properties=self._keywords.count(raw, at, "minProperties") or 0,
            max_properties=self._keywords.count(raw, at, "maxProperties"),
        )
        if conditions or (properties and additional and not isinstance(additional, Anything | Nothing)):
            self._reader.drafts_made += 1
        if not conditions:
            return schema
        return Checked(at, False, None, schema, tuple(conditions))

    def _read_dependencies(self, raw: Raw, at: str, depth: int) -> list[Condition]:
        conditions = []
        for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
            for name, needs in table(raw, at, keyword).items():
                then = {"required": needs} if isinstance(needs, list) else needs
                operand = self._reader.operand(then, child(f"{at}/{keyword}", name), depth)
                conditions.append(Condition("if", (Has((name,)), operand, Anything(at))))
        return conditions


def _rest_keyword(raw: Raw, usual: str, unevaluated: str) -> str:
    """Return the keyword that describes an object's or array's remaining members.

    If no other subschema can evaluate members, the `unevaluated` keyword means the same as the `usual` one.
    """
    is_same = (
        usual not in raw and raw.get(unevaluated, True) is not True and raw.keys().isdisjoint(EVALUATING)
    )
    return unevaluated if is_same else usual


def _obvious_type(raw: Raw) -> str | None:
    if "properties" in raw or "items" in raw:
        return "object" if "properties" in raw else "array"
    stated_elsewhere = raw.keys() & {"enum", "const", "allOf", "anyOf", "oneOf"}
    return "object" if "additionalProperties" in raw and not stated_elsewhere else None
