"""Turning named schemas into models, each with its name, home and rank."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from retinue.codegen.document.graph import is_cycle, strongly_connected_components
from retinue.codegen.document.model.items import Model
from retinue.codegen.document.model.names import Name, Namespace
from retinue.codegen.document.model.schemas import Schema, base_of
from retinue.codegen.limits import CHAIN_MODELS, CYCLE_MODELS


class ModelEntry(Struct, frozen=True):
    """What is known of a model before it gets its name."""

    at: str
    item: str
    candidates: Sequence[str]
    """Candidate spellings of the model's name, the best first."""
    precedence: int
    """The order of naming: 0 for components, 1 for other targets, 2 for operations' parts, 3 for views."""
    operation: tuple[Name, Name] | None = None
    """The name and the tag of the operation that the model is part of."""


def arrange(
    entries: Mapping[str, ModelEntry], schemas: Mapping[str, Schema], references: Mapping[str, Sequence[str]]
) -> dict[str, Model]:
    """Return a model for each schema, by key. An entry without a schema only reserves its name."""
    names: dict[str, Name] = {}
    namespace = Namespace("Model")
    for precedence in range(4):
        names |= namespace.settle({k: e.candidates for k, e in entries.items() if e.precedence == precedence})
    edges = {key: references[key] for key in entries if key in schemas}
    heights: dict[str, int] = {}
    groups = strongly_connected_components(edges)
    for group in groups:
        height = max([0, *[heights.get(target, 0) for key in group for target in edges[key]]])
        height += len(group) if len(group) <= CYCLE_MODELS else 1
        for key in group:
            heights[key] = height
    deep = {key for key in schemas if heights[key] > CHAIN_MODELS and not entries[key].operation}
    deep_home = min((names[key] for key in deep), default=None)
    models = {}
    for group in groups:
        leader = min(map(names.__getitem__, group))
        cycle = leader.pascal if is_cycle(group, edges) else None
        for key in group:
            entry = entries[key]
            home, tag = entry.operation or (deep_home if deep_home and key in deep else leader, None)
            models[key] = Model(
                at=entry.at,
                item=entry.item,
                name=names[key],
                schema=schemas[key],
                home=home,
                rank=(heights[key], _count_bases(schemas, key) if cycle else 0, names[key].pascal, 0),
                tag=tag,
                cycle=cycle,
                tangled=key in deep or len(group) > CYCLE_MODELS,
            )
    return models


def _count_bases(schemas: Mapping[str, Schema], key: str) -> int:
    count = 0
    while base := base_of(schemas[key]):
        count, key = count + 1, base
    return count
