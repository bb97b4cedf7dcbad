"""`unevaluatedProperties` and `unevaluatedItems`, restated in the keywords that every generator knows.

Both apply to the members that no subschema has evaluated. A subschema under `allOf` or `$ref` always counts,
so with only those the result is a plain closed schema. Any other counts if the value fits it, which makes a
condition.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from retinue.codegen.document.issues import child
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Checked,
    Condition,
    Has,
    Nothing,
    Number,
    Object,
    Schema,
    String,
    Union,
)
from retinue.codegen.document.read.generics import DYNAMIC_REFERENCES
from retinue.codegen.document.read.keywords import Raw, sequence, table
from retinue.codegen.limits import CONDITIONAL_MATCHERS, EVALUATING_SCHEMAS

if TYPE_CHECKING:
    from retinue.codegen.document.read.schemas import SchemaReader

Test = Schema | Has


class UndecidableError(Exception):
    """Raised with the reason why the keyword cannot be enforced."""


class _Evaluated(Struct, frozen=True):
    """The members that one subschema evaluates, if the value passes `test`."""

    test: Test | None
    keys: tuple[Any, ...]
    """The names of properties, or the positions of items."""
    matchers: tuple[Any, ...]
    """The patterns for names, or the schemas of `contains`."""
    is_all: bool


class Unevaluated:
    """Restates one of the two keywords in the schema at `at`."""

    def __init__(self, reader: "SchemaReader", keyword: str, at: str, depth: int) -> None:
        self._reader, self._keyword, self._at, self._depth = reader, keyword, at, depth
        self._of_objects = keyword == "unevaluatedProperties"
        self._visited = 0

    def restate(self, raw: Raw) -> Schema | list[Condition]:
        """Return a schema to merge in, or else conditions to check. May raise `UndecidableError`."""
        own = {key: value for key, value in raw.items() if key != self._keyword}
        found = [one for one in self._walk(own, self._at, None, ()) if one.keys or one.matchers or one.is_all]
        certain = [one for one in found if one.test is None]
        if any(one.is_all for one in certain):
            return []
        rest = self._reader.read(raw[self._keyword], f"{self._at}/{self._keyword}", self._depth)
        keys = dict.fromkeys(key for one in certain for key in one.keys)
        matchers = [matcher for one in certain for matcher in one.matchers]
        tested = [
            one for one in found if one.test and (one.is_all or one.matchers or set(one.keys) - keys.keys())
        ]
        if not tested:
            return self._closed(list(keys), matchers, rest)
        matching = [one for one in tested if one.matchers and not one.is_all]
        if len(matching) > CONDITIONAL_MATCHERS:
            raise UndecidableError(f"over {CONDITIONAL_MATCHERS} branches have patterns or `contains`")
        return self._by_matchers(keys, tested, matchers, matching, rest)

    def _by_matchers(
        self,
        keys: dict[Any, None],
        tested: list[_Evaluated],
        matchers: list[Any],
        open_: list[_Evaluated],
        rest: Schema,
    ) -> list[Condition]:
        """Return the conditions, with a case for each set of the subschemas in `open_` that may count."""
        if not open_:
            return list(self._by_keys(keys, tested, matchers, rest))
        first, *others = open_
        assert first.test
        cases = (
            self._by_matchers(keys, tested, [*matchers, *more], others, rest) for more in (first.matchers, ())
        )
        return [Condition("if", (first.test, *(self._checking(Anything(self._at), *case) for case in cases)))]

    def _by_keys(
        self, certain: dict[Any, None], tested: list[_Evaluated], matchers: list[Any], rest: Schema
    ) -> Iterator[Condition]:
        """Yield that each member is evaluated by a subschema that the value fits, or else fits `rest`."""
        of_all = [one.test for one in tested if one.is_all and one.test]
        tests: dict[Any, dict[Test, None]] = {}
        for one in tested:
            for key in one.keys:
                if one.test and not one.is_all and key not in certain:
                    tests.setdefault(key, {})[one.test] = None
        groups: dict[tuple[Test, ...], list[Any]] = {}
        for key, evaluating in tests.items():
            groups.setdefault(tuple(evaluating), []).append(key)
        known = [*certain, *tests]
        yield Condition("anyOf", (*of_all, self._closed(known, matchers, rest)))
        for group, keys in groups.items():
            if self._of_objects and not matchers:
                fitting = self._or_other_type(Object(self._at, False, None, dict.fromkeys(keys, rest)))
            else:
                fitting = self._closed([key for key in known if key not in keys], matchers, rest)
            yield Condition("anyOf", (*of_all, *group, fitting))

    def _closed(self, keys: Sequence[Any], matchers: Sequence[Any], rest: Schema) -> Schema:
        """Return a schema in which the members that `keys` and `matchers` do not cover must fit `rest`."""
        at, anything = self._at, Anything(self._at)
        if self._of_objects:
            patterns = tuple((pattern, anything) for pattern in dict.fromkeys(matchers))
            return self._or_other_type(
                Object(at, False, None, dict.fromkeys(keys, anything), frozenset(), rest, None, patterns)
            )
        item = Union(at, False, None, (rest, *matchers)) if matchers else rest
        prefix = tuple(anything if index in keys else item for index in range(max(keys, default=-1) + 1))
        return self._or_other_type(Array(at, False, None, item, prefix))

    def _or_other_type(self, schema: Schema) -> Schema:
        at = self._at
        other = Array(at, False, None, Anything(at)) if self._of_objects else Object(at, False, None, {})
        return Union(at, True, None, (schema, other, String(at), Number(at), Boolean(at)))

    def _checking(self, schema: Schema, *conditions: Condition) -> Schema:
        return Checked(self._at, False, None, schema, conditions)

    def _walk(self, raw: Any, at: str, test: Test | None, path: tuple[str, ...]) -> Iterator[_Evaluated]:
        """Yield what a schema evaluates, and what its subschemas for the same value do."""
        if not isinstance(raw, dict) or at in path:
            return
        self._visited += 1
        if self._visited > EVALUATING_SCHEMAS:
            raise UndecidableError(f"it depends on over {EVALUATING_SCHEMAS:,} subschemas")
        generics = self._reader.generics
        with generics.bound(generics.on_entry(raw, at)):
            yield (own := self._evaluated(raw, at, test))
            if not own.is_all:
                for place, part, passing in list(self._in_place(raw, at, (*path, at))):
                    yield from self._walk(part, place, self._both(test, passing), (*path, at))

    def _evaluated(self, raw: Raw, at: str, test: Test | None) -> _Evaluated:
        if self._of_objects:
            sources = table(raw, at, "patternProperties")
            patterns = tuple(self._reader.keywords.pattern(one, at, "patternProperties") for one in sources)
            if None in patterns:
                raise UndecidableError("it depends on a pattern that is not")
            is_all = "additionalProperties" in raw or self._keyword in raw
            return _Evaluated(test, tuple(table(raw, at, "properties")), patterns, is_all)
        listed, rest = (
            ("items", "additionalItems") if type(raw.get("items")) is list else ("prefixItems", "items")
        )
        contains = (
            (self._reader.test(raw["contains"], f"{at}/contains", self._depth),) if "contains" in raw else ()
        )
        positions = tuple(range(len(sequence(raw, at, listed))))
        return _Evaluated(test, positions, contains, rest in raw or self._keyword in raw)

    def _in_place(self, raw: Raw, at: str, path: tuple[str, ...]) -> Iterator[tuple[str, Any, Test | None]]:
        """Yield each subschema that applies to the same value, with its location and the test for it."""
        reader = self._reader
        if "$ref" in raw:
            yield *reader.tree.resolve(raw["$ref"], at), None
        for keyword in DYNAMIC_REFERENCES:
            if keyword in raw:
                yield *reader.generics.resolve(raw, at, keyword), None
        for index, part in enumerate(sequence(raw, at, "allOf")):
            yield f"{at}/allOf/{index}", part, None
        for keyword in ("anyOf", "oneOf"):
            branches = {
                f"{at}/{keyword}/{index}": one for index, one in enumerate(sequence(raw, at, keyword))
            }
            refs = (one["$ref"] for one in branches.values() if isinstance(one, dict) and "$ref" in one)
            # A subtype does not inherit its parent's choice among the subtypes.
            if not any(reader.tree.resolve(ref, at)[0] in path for ref in refs):
                yield from (
                    (place, one, reader.branch(one, place, self._depth)) for place, one in branches.items()
                )
        if "if" in raw:
            unenforced = reader.keywords.unenforced_count
            test = reader.test(raw["if"], f"{at}/if", self._depth)
            if reader.keywords.unenforced_count > unenforced:
                raise UndecidableError("it depends on an `if` that is not")
            yield from ((f"{at}/{key}", raw.get(key), test) for key in ("if", "then"))
            yield f"{at}/else", raw.get("else"), self._checking(Anything(at), Condition("not", (test,)))
        for keyword in ("dependentSchemas", "dependencies") if self._of_objects else ():
            for name, part in table(raw, at, keyword).items():
                yield child(f"{at}/{keyword}", name), part, Has((name,))

    def _both(self, first: Test | None, second: Test | None) -> Test | None:
        if first is None or second is None:
            return first or second
        return self._checking(Anything(self._at), Condition("if", (first, second, Nothing(self._at))))
