"""How tolerant reading chooses the member of a union. Each member is tried at most once for a value."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .shapes import EVERYTHING, MISFITS, Fit, Run, Shape, kind_of


class UnknownObject(dict[str, Any]):
    """An object that is no known member of its union. Its properties are attributes too, as in a model."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        wanted = None if name.startswith("_") else _letters(name)
        for key, value in self.items():
            if _letters(key) == wanted:
                return value
        raise AttributeError(f"This unknown member of a union has no property `{name}`.")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


class Choice(Shape):
    """Chooses a member by the value's kind, then by its tags, and only then by how well it fits."""

    def __init__(self, members: Sequence[Shape], rule: Any = None) -> None:
        """`rule` is the check of a `oneOf` or of a discriminator."""
        self._members, self._rule = members, rule

    @cached_property
    def kinds(self) -> frozenset[type]:
        return frozenset().union(*(one.kinds for one in self._members))

    @cached_property
    def converts(self) -> frozenset[type]:
        return frozenset().union(*(one.converts for one in self._members))

    @cached_property
    def as_is(self) -> frozenset[type]:
        return frozenset().union(*(one.as_is for one in self._members)) - self.converts

    @cached_property
    def tags(self) -> dict[str, frozenset[Any]]:
        tags = [one.tags for one in self._by_kind[dict]]
        shared = [key for key in (tags[0] if tags else ()) if all(key in one for one in tags)]
        return {key: frozenset().union(*(one[key] for one in tags)) for key in shared}

    @cached_property
    def _by_kind(self) -> dict[type, list[Shape]]:
        return {kind: [one for one in self._members if kind in one.kinds] for kind in EVERYTHING}

    @cached_property
    def _only(self) -> dict[type, Shape]:
        """The member for each kind of value that just one takes."""
        return {kind: members[0] for kind, members in self._by_kind.items() if len(members) == 1}

    @cached_property
    def _by_tag(self) -> list[tuple[str, dict[Any, list[Shape]], list[Shape]]]:
        """For each property that tells objects apart: the members that allow each value, and any value."""
        objects, tables = self._by_kind[dict], []
        for key in dict.fromkeys(key for one in objects for key in one.tags):
            listed = [one.tags[key] for one in objects if key in one.tags]
            values = frozenset().union(*listed)
            is_disjoint = len(listed) > 1 and len(values) == sum(map(len, listed))
            is_same = len(listed) == len(objects) and len(set(listed)) == 1
            if (is_disjoint or any(len(one) == 1 for one in listed)) and not is_same:
                table = {tag: [one for one in objects if tag in one.tags.get(key, values)] for tag in values}
                tables.append((key, table, [one for one in objects if key not in one.tags]))
        return sorted(tables, key=lambda table: len(table[2]))

    def _candidates(self, value: Any) -> tuple[list[Shape], bool]:
        """Return the members that a value could be, and whether it has a tag that none of them knows."""
        left = self._by_kind[kind_of(value)]
        if type(value) is not dict or len(left) < 2:
            return left, False
        if self._rule and (position := self._rule.selected(value)) is not None:
            return [self._members[position]], False
        is_named = is_unknown = False
        for key, table, untagged in self._by_tag:
            tag = value.get(key)
            if type(tag) not in (str, int, bool):
                continue
            allowed = table.get(tag, untagged)
            narrowed = [one for one in allowed if one in left] if is_named or is_unknown else allowed
            if narrowed or not is_named:
                left = narrowed
                is_unknown = not is_named and (is_unknown or tag not in table)
                is_named = is_named or tag in table
            if len(left) < 2:
                break
        return left, is_unknown

    def _choose(self, value: Any, run: Run) -> tuple[Shape | None, Fit]:
        key = (id(self), id(value))
        if key not in run.choices:
            members, is_unknown = self._candidates(value)
            fits = [(one, one.fit(value, run)) for one in members]
            member, fit = _best(fits)
            is_alien = is_unknown or (fit.fields == 0 and type(value) is dict and len(members) > 1)
            if fit.faults and is_alien:
                member, fit = None, MISFITS
            elif self._rule and self._rule.exclusive and sum(not one.faults for _, one in fits) > 1:
                fit = Fit(1, fit.fields)
            run.choices[key] = member, fit, value
        return run.choices[key][:2]

    def read(self, value: Any, run: Run) -> Any:
        kind = type(value)
        if kind in self.as_is:
            return value
        if only := self._only.get(kind):
            return only.read(value, run)
        members, is_unknown = self._candidates(value)
        member = members[0] if len(members) == 1 and not is_unknown else self._choose(value, run)[0]
        if member:
            return member.read(value, run)
        return run.keep(UnknownObject(value) if type(value) is dict else value)

    def fit(self, value: Any, run: Run) -> Fit:
        return self._choose(value, run)[1]


def _best(fits: Sequence[tuple[Shape, Fit]]) -> tuple[Shape | None, Fit]:
    """Choose among the members that fit as pydantic does. If none does, take the one that comes closest."""
    best = None
    for member, fit in fits:
        if fit.faults:
            continue
        if fit.is_exact and fit.fields is None:
            return member, fit
        if best is None or (best[1].fields is not None and (fit.fields or 0) > best[1].fields):
            best = member, fit
    return best or max(fits, key=lambda one: (one[1].fields or 0) - one[1].faults, default=(None, MISFITS))
