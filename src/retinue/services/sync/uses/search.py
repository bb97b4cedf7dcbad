"""Finds the hand-written lines that a set of changes affects."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, json

from retinue.codegen.engine.settings import Layout
from retinue.codegen.evolution.findings import Anchor, Difference
from retinue.codegen.evolution.renames import folded
from retinue.codegen.evolution.shapes import ApiShape
from retinue.services.sync import limits
from retinue.services.sync.uses.flow import Flow
from retinue.services.sync.uses.members import Members
from retinue.services.sync.uses.modules import Modules
from retinue.services.sync.uses.names import NameSearch
from retinue.services.sync.uses.removed import Doubt, RemovedProperties, loses_a_name
from retinue.services.sync.uses.requests import RequestSearch
from retinue.services.sync.uses.sources import SourceFiles, language_of
from retinue.services.sync.uses.values import Place
from retinue.services.sync.uses.vocabulary import spellings


class FoundUses(Struct, frozen=True):
    places: list[tuple[Place, Difference]]
    """The affected lines in order, each with its change."""
    doubts: list[Doubt]
    notes: list[str]
    """What could not be searched."""


def affects_code(difference: Difference) -> bool:
    """Return whether a change can affect hand-written code.

    A newly required property of a response spares clients, but not a server or a test that builds the object.
    """
    change = difference.change
    is_newly_required = any(one.how == "omits" for one in difference.anchors)
    return bool(change.breaks) or change.kind in ("removed", "deprecated") or is_newly_required


def find_uses(
    old: ApiShape,
    new: ApiShape,
    differences: Sequence[Difference],
    sources: SourceFiles,
    output: str,
    generated: Iterable[str],
    layout: Layout | None = None,
) -> FoundUses:
    differences = list(filter(affects_code, differences))
    words = (anchor.word for one in differences for anchor in one.anchors if anchor.how == "spells")
    texts = {json.decode(word) for word in words if word.startswith('"')}
    modules = Modules(sources, output, generated, layout)
    flow = Flow(old, sources, modules, texts)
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
    doubts: list[Doubt] = []
    if any(loses_a_name(one.change) for one in differences):
        removed = RemovedProperties(old, differences, flow.members.layers)
        doubts += _doubts_of_flow(flow, removed)
        doubts += RequestSearch(flow.members, flow.log, sources, removed).doubts()
        doubts += NameSearch(flow.members, sources, modules, removed, new).doubts(flow.paths)
    return FoundUses(sorted(found, key=lambda pair: pair[0]), doubts, sources.notes + notes)


def _doubts_of_flow(flow: Flow, removed: RemovedProperties) -> Iterator[Doubt]:
    """Yield the uses of what is no longer sent, and the files that may hide one."""
    for one in (one for one in removed.all if one.is_sent):
        places = _places(flow.members, Anchor("touches", one.shape, one.new_name))
        yield from (Doubt(place, "use", one) for place in places)
        yield from (Doubt(Place(path, 1), "file", one) for path in {*flow.unread, *flow.members.cells.stale})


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
