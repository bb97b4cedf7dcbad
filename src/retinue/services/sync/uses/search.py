"""Finds the hand-written lines that a set of changes affects."""

from collections.abc import Iterable, Sequence

from msgspec import json

from retinue.codegen.evolution.findings import Anchor, Difference
from retinue.codegen.evolution.renames import folded
from retinue.codegen.evolution.shapes import ApiShape
from retinue.services.sync import limits
from retinue.services.sync.uses.flow import Flow
from retinue.services.sync.uses.members import Members
from retinue.services.sync.uses.modules import Modules
from retinue.services.sync.uses.sources import SourceFiles, language_of
from retinue.services.sync.uses.values import Place
from retinue.services.sync.uses.vocabulary import spellings


def affects_code(difference: Difference) -> bool:
    """Return whether a change can affect hand-written code.

    A newly required property of a response spares clients, but not a server or a test that builds the object.
    """
    change = difference.change
    is_newly_required = any(one.how == "omits" for one in difference.anchors)
    return bool(change.breaks) or change.kind in ("removed", "deprecated") or is_newly_required


def find_uses(
    old: ApiShape,
    differences: Sequence[Difference],
    sources: SourceFiles,
    output: str,
    generated: Iterable[str],
) -> tuple[list[tuple[Place, Difference]], list[str]]:
    """Return the affected lines in order, each with its change, and notes on what could not be searched."""
    differences = list(filter(affects_code, differences))
    words = (anchor.word for one in differences for anchor in one.anchors if anchor.how == "spells")
    texts = {json.decode(word) for word in words if word.startswith('"')}
    flow = Flow(old, sources, Modules(sources, output, generated), texts)
    notes = (
        [] if flow.run() else [f"The search for uses was stopped after {limits.FLOW_SECONDS:.0f} seconds."]
    )
    notes += [
        f"{path} could not be parsed in full, so uses in it may be missing." for path in sorted(flow.unread)
    ]
    found = [
        (place, difference)
        for difference in differences
        for place in {place for anchor in difference.anchors for place in _places(flow.members, anchor)}
    ]
    return sorted(found, key=lambda pair: pair[0]), sources.notes + notes


def _places(members: Members, anchor: Anchor) -> list[Place]:
    if anchor.how == "omits":
        sites = members.supplied.get(anchor.what, {})
        return [place for place, names in sites.items() if folded(anchor.word) not in names]
    if anchor.how == "touches" and anchor.word:
        # A language may spell the new name as it did the old.
        return [
            word.place
            for word in members.uses.get(Anchor("touches", anchor.what), ())
            if word.text != spellings((anchor.word,), language_of(word.place.path))[anchor.word]
        ]
    return [word.place for word in members.uses.get(anchor, ())]
