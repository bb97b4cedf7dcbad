"""Makes models of named schemas: gives each its name, its home and its rank."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from retinue.codegen.document.model.document import Model
from retinue.codegen.document.model.graph import cycles_in_order, is_cycle
from retinue.codegen.document.model.names import Name, Namespace
from retinue.codegen.document.model.schemas import Checked, Object, Schema
from retinue.codegen.limits import CHAIN_MODELS, CYCLE_MODELS


class ModelEntry(Struct, frozen=True):
    at: str
    item: str
    wishes: Sequence[str]
    """Spellings of its name, the best first."""
    precedence: int
    """Components choose their names first, then other targets, parts of operations, and what is derived."""
    operation: tuple[Name, Name] | None = None
    """The name and the tag of the operation that it is part of."""


def arrange(
    entries: Mapping[str, ModelEntry], schemas: Mapping[str, Schema], references: Mapping[str, Sequence[str]]
) -> dict[str, Model]:
    """An entry without a schema only holds its name."""
    names: dict[str, Name] = {}
    space = Namespace("Model")
    for precedence in range(4):
        names |= space.settle({k: e.wishes for k, e in entries.items() if e.precedence == precedence})
    edges = {key: references[key] for key in entries if key in schemas}
    heights: dict[str, int] = {}
    groups = cycles_in_order(edges)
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
                rank=(heights[key], _ancestors(schemas, key) if cycle else 0, names[key].pascal, 0),
                tag=tag,
                cycle=cycle,
                tangled=key in deep or len(group) > CYCLE_MODELS,
            )
    return models


def _ancestors(schemas: Mapping[str, Schema], key: str) -> int:
    count = 0
    while base := base_of(schemas[key]):
        count, key = count + 1, base
    return count


def base_of(schema: Schema) -> str | None:
    while isinstance(schema, Checked):
        schema = schema.schema
    return schema.base.target if isinstance(schema, Object) and schema.base else None
