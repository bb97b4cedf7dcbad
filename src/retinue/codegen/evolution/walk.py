"""Comparing two schemas side by side. Each pair of models is visited once, so recursion ends."""

from msgspec.structs import replace

from retinue.codegen.evolution import limits
from retinue.codegen.evolution.changes import Kind, Part
from retinue.codegen.evolution.constraints import constraints, described, retyping
from retinue.codegen.evolution.findings import (
    BOTH,
    NEITHER,
    NOWHERE,
    REQUESTS,
    RESPONSES,
    Anchor,
    ChangeFinding,
    ComparisonPoint,
    Directions,
)
from retinue.codegen.evolution.renames import folded, matched_members, pair_up, renamed_properties, resemble
from retinue.codegen.evolution.shapes import ApiShape, SchemaShape, value_text
from retinue.core.errors import RetinueError

NO_ARGUMENTS = SchemaShape("object")
_ANY = SchemaShape("any")
_ONLY = {"responses": "read-only", "requests": "write-only"}


class SchemaWalk:
    def __init__(self, old: ApiShape, new: ApiShape, *, is_trial: bool = False) -> None:
        """A trial only asks whether one model can stand for another."""
        self.old, self.new = old, new
        self.findings: list[ChangeFinding] = []
        self.edges: list[dict[int, Directions]] = []
        """For each unit, those that it leads to."""
        self.arguments: list[tuple[int, int]] = []
        """Units, each with one for the arguments of one of its GraphQL fields."""
        self.renamed: dict[str, str] = {}
        self._is_trial = is_trial
        self._units: dict[tuple[SchemaShape, SchemaShape], int] = {}
        self._pending: list[tuple[ComparisonPoint, SchemaShape, SchemaShape]] = []
        self._trials: dict[tuple[SchemaShape, SchemaShape], Directions] = {}

    def new_unit(self) -> int:
        if len(self.edges) >= limits.COMPARED_PAIRS:
            message = f"The two versions have over {limits.COMPARED_PAIRS:,} pairs of schemas to compare."
            raise RetinueError("too_large", message, "Narrow the API with `include`.")
        self.edges.append({})
        return len(self.edges) - 1

    def note(
        self,
        site: ComparisonPoint,
        kind: Kind,
        detail: str,
        at: str,
        breaks: Directions = NEITHER,
        *,
        code: bool = False,
    ) -> None:
        self.findings.append(ChangeFinding(site, kind, detail, at, breaks, code))

    def why_gone(self, name: str) -> str:
        """For a model or a route that the newer version lacks."""
        return "left out, because its schema is broken" if name in self.new.broken else "removed"

    def models(self, old_name: str, new_name: str) -> int:
        """Their unit."""
        old, new = self.old.models[old_name], self.new.models[new_name]
        return self._enter(ComparisonPoint(0, old_name, "model", Anchor("holds", old)), old, new)

    def finish(self) -> None:
        while self._pending:
            site, old, new = self._pending.pop()
            if site.part == "model" and not self._is_trial:
                self._standing(site, old, new)
                self._nullability(site, old.null, new.null, new.at)
            self._contents(site, old, new)

    def shapes(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        if not (old.ref and self._is_same_model(old.ref, new.ref)):
            before, after = self.old.chain(old), self.new.chain(new)
            self._nullability(site, any(one.null for one in before), any(one.null for one in after), new.at)
        elif not any(one.null for one in self.new.chain(new)[1:]):
            self._nullability(site, old.null, new.null, new.at)
        self._contents(site, old, new)

    def properties(
        self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape, part: Part, prefix: str
    ) -> None:
        ours, theirs = old.properties, new.properties
        renamed = renamed_properties(ours, theirs)
        for name, before in ours.items():
            after = theirs.get(renamed.get(name, name))
            sent = site.directions & (
                _sent(self.old, before) | (_sent(self.new, after) if after else NEITHER)
            )
            here = ComparisonPoint(
                site.unit, prefix + name, part, Anchor("touches", before), sent, site.homes
            )
            if after is None:
                self.note(here, "removed", "removed", before.at, BOTH)
                continue
            if name in renamed:
                self.note(
                    replace(here, anchor=Anchor("touches", before, renamed[name])),
                    "renamed",
                    f"renamed to {renamed[name]}",
                    after.at,
                    BOTH,
                )
            self.property(here, before, after, Anchor("omits", old, name))
        # A GraphQL result has only what was selected. Inputs are closed.
        is_selected = self.new.graphql and part == "property" and not _is_closed(new)
        for name in sorted(theirs.keys() - ours.keys() - set(renamed.values())):
            after = theirs[name]
            sent, required = site.directions & _sent(self.new, after), after.required and not is_selected
            anchor = Anchor("omits", old, name) if required and "requests" in sent else NOWHERE
            here = ComparisonPoint(site.unit, prefix + name, part, anchor, sent, site.homes)
            # A client refuses what its closed object does not know.
            breaks = (REQUESTS if required else NEITHER) | (RESPONSES if _is_closed(old) else NEITHER)
            self.note(here, "added", "added, and required" if required else "added", after.at, breaks)

    def property(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape, omission: Anchor) -> None:
        before, after = _sent(self.old, old), _sent(self.new, new)
        if before != after:
            words = f"now {_ONLY[min(after)]}" if after != BOTH else f"no longer {_ONLY[min(before)]}"
            self.note(site, "changed", words, new.at, (before - after) | (after - before) & _needed(new))
        site = replace(site, directions=site.directions & before & after)
        if new.required and not old.required:
            self.note(replace(site, anchor=omission), "required", "now required", new.at, REQUESTS)
        elif old.required and not new.required:
            self.note(site, "optional", "now optional", new.at, RESPONSES)
        if old.style != new.style:
            self.note(site, "changed", f"now written as {new.style or 'usual'}", new.at, REQUESTS)
        if old.arguments or new.arguments:
            self.arguments.append((site.unit, unit := self.new_unit()))
            inside = replace(site, unit=unit, directions=BOTH)
            ours, theirs = (one.arguments or NO_ARGUMENTS for one in (old, new))
            self.properties(inside, ours, theirs, "parameter", f"{site.label} argument ")
        self._standing(site, old, new)
        if self.new.graphql and old.required != new.required:
            self._contents(site, old, new)  # one `!` says both that it is required and that it is not null
        else:
            self.shapes(site, old, new)

    def _standing(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        if new.deprecated and not old.deprecated:
            self.note(site, "deprecated", "deprecated", new.at)
        if old.default != new.default:
            self.note(
                site, "changed", f"default from {old.default or 'none'} to {new.default or 'none'}", new.at
            )

    def _nullability(self, site: ComparisonPoint, before: bool, after: bool, at: str) -> None:
        if after and not before:
            self.note(site, "nullable", "may now be null", at, RESPONSES)
        elif before and not after:
            self.note(site, "not_nullable", "may no longer be null", at, REQUESTS)

    def _is_same_model(self, old_name: str, new_name: str) -> bool:
        """One that has gone, where one like it has come, was renamed."""
        old, new = self.old.models, self.new.models
        is_open = new_name and old_name not in new and new_name not in old and old_name not in self.renamed
        if is_open and new_name not in self.renamed.values() and resemble(old[old_name], new[new_name]):
            self.renamed[old_name] = new_name
        return new_name == self.renamed.get(old_name, old_name)

    def _enter(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> int:
        if (old, new) not in self._units:
            self._units[old, new] = unit = self.new_unit()
            self._pending.append((replace(site, unit=unit, directions=BOTH, homes=(new.at,)), old, new))
        return self._units[old, new]

    def _follow(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        """In a unit of its own, since a reference may lead back here."""
        self._link(
            site, self._enter(replace(site, part="property" if site.part == "model" else site.part), old, new)
        )

    def _link(self, site: ComparisonPoint, unit: int) -> None:
        edges = self.edges[site.unit]
        edges[unit] = edges.get(unit, NEITHER) | site.directions

    def _contents(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        if old.ref and self._is_same_model(old.ref, new.ref):
            if not self._is_trial:
                self._link(site, self.models(old.ref, new.ref))
            return
        before, after = self.old.resolve(old), self.new.resolve(new)
        if (before.type == "union") != (after.type == "union"):
            self._members(site, before.members or (old,), after.members or (new,))
        elif before.type != after.type:
            words = f"retyped from {described(old)} to {described(new)}"
            self.note(site, "retyped", words, new.at, retyping(before, after))
        elif old.ref and new.ref and not self._is_trial:
            words = f"retyped from {old.ref} to {new.ref}"
            self.note(site, "retyped", words, new.at, self._trial(site, before, after))
        elif old.ref or new.ref:
            self._follow(site, before, after)
        else:
            self._alike(site, old, new)

    def _trial(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> Directions:
        if (old, new) not in self._trials:
            walk = SchemaWalk(self.old, self.new, is_trial=True)
            walk.renamed = dict(self.renamed)
            walk._enter(site, old, new)
            walk.finish()
            self._trials[old, new] = NEITHER.union(
                *(one.breaks & one.site.directions for one in walk.findings)
            )
        return self._trials[old, new]

    def _alike(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        for kind, detail, breaks in constraints(old, new):
            self.note(site, kind, detail, new.at, breaks)
        if old.type == "enum":
            self._values(site, old, new)
        elif old.type == "union":
            self._members(site, old.members, new.members)
        elif old.items and new.items:
            for index in range(max(len(old.prefix), len(new.prefix))):
                ours, theirs = ((*one.prefix[index:], one.items or _ANY)[0] for one in (old, new))
                self.shapes(replace(site, label=f"{site.label}[{index}]"), ours, theirs)
            self.shapes(replace(site, label=f"{site.label}[]"), old.items, new.items)
        elif old.type == "object":
            site = replace(site, homes=(*site.homes, new.at))
            self.properties(site, old, new, "property", f"{site.label}.")
            if _is_closed(new) and not _is_closed(old):
                self.note(site, "tightened", "tightened: takes no other properties", new.at, REQUESTS)
            elif _is_closed(old) and not _is_closed(new):
                self.note(site, "loosened", "loosened: takes other properties", new.at, RESPONSES)
            elif old.others or new.others:
                ours, theirs = (one.others or SchemaShape("any", at=one.at) for one in (old, new))
                self.shapes(replace(site, label=f"{site.label}.*"), ours, theirs)

    def _values(self, site: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        ours, theirs = ({value_text(value) for value in one.values} for one in (old, new))
        gone, come = sorted(ours - theirs), sorted(theirs - ours)
        renamed = pair_up(gone, come, lambda a, b: a[0] == '"' and folded(a) == folded(b))
        for text in gone:
            here = replace(site, part="value", anchor=Anchor("spells", old, text))
            if text in renamed:
                self.note(here, "renamed", f"value {text} renamed to {renamed[text]}", new.at, BOTH)
            else:
                self.note(here, "removed", f"value {text} removed", new.at, REQUESTS)
        for text in sorted({*come} - {*renamed.values()}):
            self.note(replace(site, part="value"), "added", f"value {text} added", new.at, RESPONSES)

    def _members(
        self, site: ComparisonPoint, ours: tuple[SchemaShape, ...], theirs: tuple[SchemaShape, ...]
    ) -> None:
        pairs, here = matched_members(self.old, self.new, ours, theirs), replace(site, part="member")
        for member in ours:
            if (other := pairs.get(member)) is None:
                self.note(here, "removed", f"may no longer be {described(member)}", member.at, REQUESTS)
            elif member.ref != other.ref:
                self._follow(site, member, other)
            else:
                self._contents(site, member, other)
        for member in sorted({*theirs} - {*pairs.values()}, key=lambda one: one.at):
            self.note(here, "added", f"may now be {described(member)}", member.at, RESPONSES)


def _sent(snapshot: ApiShape, shape: SchemaShape) -> Directions:
    return next((frozenset({one.only}) for one in snapshot.chain(shape) if one.only), BOTH)


def _needed(shape: SchemaShape) -> Directions:
    return REQUESTS if shape.required else NEITHER


def _is_closed(shape: SchemaShape) -> bool:
    return shape.others is not None and shape.others.type == "nothing"
