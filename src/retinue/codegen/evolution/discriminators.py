"""Comparing how two unions select their members."""

from collections.abc import Iterator, Mapping

from retinue.codegen.evolution.constraints import ConstraintChange, describe
from retinue.codegen.evolution.findings import BOTH, REQUESTS, RESPONSES
from retinue.codegen.evolution.shapes import ANY_OTHER, SchemaShape, signature


def selection_changes(
    old: SchemaShape, new: SchemaShape, pairs: Mapping[SchemaShape, SchemaShape]
) -> Iterator[ConstraintChange]:
    """Yield the changes of the discriminator and its mapping. `pairs` are the members that both have.

    A union whose members have tags of their own has no mapping, and the changes show in those tags.
    """
    was_mapped, is_mapped = (any(member.selected_by for member in one.members) for one in (old, new))
    if was_mapped and not new.discriminator:
        yield "loosened", f"loosened: discriminator {old.discriminator} dropped", RESPONSES
    elif is_mapped and not old.discriminator:
        yield "tightened", f"tightened: discriminator {new.discriminator} added", REQUESTS
    elif (was_mapped or is_mapped) and old.discriminator != new.discriminator:
        yield "changed", f"discriminator from {old.discriminator} to {new.discriminator}", BOTH
    elif was_mapped and is_mapped:
        yield from _mapping_changes(old, new, pairs)
    elif old.exclusive != new.exclusive and signature(old) == signature(new):
        if new.exclusive:
            yield "tightened", "tightened: must fit only one member", REQUESTS
        else:
            yield "loosened", "loosened: may fit several members", RESPONSES


def _mapping_changes(
    old: SchemaShape, new: SchemaShape, pairs: Mapping[SchemaShape, SchemaShape]
) -> Iterator[ConstraintChange]:
    before, after = (
        {value: one for one in union.members for value in one.selected_by} for union in (old, new)
    )
    kept = set(pairs.values())
    for value in sorted(before.keys() | after.keys()):
        was, now = before.get(value), after.get(value)
        tag = f"any other {new.discriminator}" if value == ANY_OTHER else f"{new.discriminator} {value}"
        if was and now:
            if pairs.get(was) is not now:
                yield "changed", f"{tag} now selects {describe(now)}, not {describe(was)}", BOTH
        elif was and was in pairs:  # a member that comes or goes is a change of its own
            yield "removed", f"{tag} no longer selects {describe(was)}", REQUESTS
        elif now and now in kept:
            yield "added", f"{tag} now selects {describe(now)}", RESPONSES
