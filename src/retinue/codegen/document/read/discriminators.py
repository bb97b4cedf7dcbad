"""Discriminators: the values of a property that select each schema."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.references import is_reference
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.schemas import Selection, Selector
from retinue.codegen.document.read.keywords import Raw

Tags: TypeAlias = dict[str, dict[str, list[str]]]
"""Discriminator values by a schema's location, and then by property."""


class _Rule(Struct, frozen=True, eq=False):
    """A discriminator object, with its references resolved to locations."""

    property: str
    mapping: dict[str, list[str]]
    default: str | None


class Discriminators:
    """The discriminators of one document. `components` are (name, schema) pairs by location."""

    def __init__(self, tree: Tree, components: Mapping[str, tuple[str, Any]]) -> None:
        self._tree = tree
        self._components = components
        self._holders: dict[str, Raw] = {}
        self._rules: dict[str, _Rule | None] = {}
        self._inherited = cache(self._find_inherited)

    def add(self, raw: Raw, at: str) -> None:
        """Record a schema that has a `discriminator`."""
        self._holders[at] = raw

    def selection(self, raw: Raw, at: str, keyword: str) -> Selection | None:
        """Return what selects a union's members: its own discriminator, or that of their common parent."""
        members = [self._target(member, at) for member in raw[keyword]]
        rules = {self._rule(raw, at)} - {None} or set(map(self._inherited, filter(None, members)))
        rule = rules.pop() if len(rules) == 1 else None
        return self._select(rule, members) if rule and any(members) else None

    def closed_parents(self) -> Iterator[tuple[str, list[str], Selection]]:
        """Yield each parent that refuses its subtypes' properties, though its discriminator selects them.

        With it come its direct subtypes, and the selection among those and, last, itself.
        """
        for at, raw in self._holders.items():
            is_closed = raw.get("additionalProperties") is False and raw.keys().isdisjoint(("oneOf", "anyOf"))
            if is_closed and at in self._components and (rule := self._rule(raw, at)):
                for parent in (at, *self._descendants(at)):
                    if subtypes := self._subtypes.get(parent):
                        yield parent, subtypes, self._select(rule, [*subtypes, parent])

    def tags(self) -> Tags:
        """Return the discriminator values of every schema, one of which a new value needs."""
        tags: Tags = {}
        for at, raw in self._holders.items():
            if rule := self._rule(raw, at):
                members = [*self._referred(raw, at, "oneOf"), *self._referred(raw, at, "anyOf")]
                for place in (*rule.mapping, *(members or self._descendants(at))):
                    if texts := self._values(rule, place):
                        known = tags.setdefault(place, {}).setdefault(rule.property, [])
                        known += [text for text in texts if text not in known]
        return tags

    def subtypes(self) -> dict[str, tuple[str, dict[str, str]]]:
        """Return the discriminator of each parent that is no union, and the subtype for each value."""
        found = {}
        for at, raw in self._holders.items():
            if raw.keys().isdisjoint(("oneOf", "anyOf")) and (rule := self._rule(raw, at)):
                for parent in (at, *self._descendants(at)):
                    places = self._descendants(parent)
                    if selected := {text: one for one in places for text in self._values(rule, one)}:
                        found[parent] = rule.property, selected
        return found

    def _select(self, rule: _Rule, members: Sequence[str | None]) -> Selection:
        """A subtype that is not a member itself selects its nearest parent that is."""
        selectors, taken = [], set[str]()
        for member in members:
            places = [member, *self._descendants(member, frozenset(members))] if member else []
            values = [text for place in places for text in self._values(rule, place) if text not in taken]
            taken.update(values)
            selectors.append(Selector(tuple(values), rule.default in places))
        return Selection(rule.property, tuple(selectors))

    def _values(self, rule: _Rule, place: str) -> list[str]:
        if place in rule.mapping or place not in self._components:
            return rule.mapping.get(place, [])
        name = self._components[place][0]
        return [] if any(name in texts for texts in rule.mapping.values()) else [name]

    def _rule(self, raw: Any, at: str) -> _Rule | None:
        written = raw.get("discriminator") if isinstance(raw, dict) else None
        if not isinstance(written, dict) or not isinstance(written.get("propertyName"), str):
            return None
        if at not in self._rules:
            mapping: dict[str, list[str]] = {}
            pairs = written.get("mapping")
            for value, target in pairs.items() if isinstance(pairs, dict) else ():
                if place := self._mapped(target, at):
                    mapping.setdefault(place, []).append(value)
            default = self._mapped(written.get("defaultMapping"), at)
            self._rules[at] = _Rule(written["propertyName"], mapping, default)
        return self._rules[at]

    def _mapped(self, target: object, at: str) -> str | None:
        if not isinstance(target, str):
            return None
        return self._target({"$ref": target}, at) if is_reference(target) else self._places.get(target)

    def _find_inherited(self, at: str) -> _Rule | None:
        """Return the discriminator of a component's furthest parent that has one, or else its own."""
        lineage, found = [at], None
        for place in lineage:
            raw = self._components.get(place, ("", None))[1]
            found = self._rule(raw, place) or found
            lineage += [parent for parent in self._referred(raw, place, "allOf") if parent not in lineage]
        return found

    def _target(self, member: object, at: str) -> str | None:
        if isinstance(member, dict) and "$ref" in member:
            with suppress(DocumentError):
                return self._tree.resolve(member["$ref"], at)[0]
        return None

    def _referred(self, raw: Any, at: str, keyword: str) -> list[str]:
        members = raw.get(keyword) if isinstance(raw, dict) else None
        if not isinstance(members, list):
            return []
        return [target for member in members if (target := self._target(member, at))]

    def _descendants(self, at: str, without: frozenset[str | None] = frozenset()) -> list[str]:
        found, seen = [at], {at}
        for parent in found:
            new = [one for one in self._subtypes.get(parent, ()) if one not in seen and one not in without]
            seen.update(new)
            found += new
        return found[1:]

    @cached_property
    def _places(self) -> dict[str, str]:
        return {name: at for at, (name, _) in self._components.items()}

    @cached_property
    def _subtypes(self) -> dict[str, list[str]]:
        subtypes: dict[str, list[str]] = {}
        for at, (_, raw) in self._components.items():
            for parent in dict.fromkeys(self._referred(raw, at, "allOf")):
                subtypes.setdefault(parent, []).append(at)
        return subtypes
