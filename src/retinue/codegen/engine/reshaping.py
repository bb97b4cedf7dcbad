"""An enrichment for generators of models: a new description, and variants with other properties."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.model.document import Model
from retinue.codegen.document.model.schemas import Notes, Nothing, Object, Schema
from retinue.codegen.engine.projection import Projection
from retinue.core.errors import suggest


class Reshaping(Struct, frozen=True, forbid_unknown_fields=True):
    description: str | None = None
    pick: tuple[str, ...] = ()
    omit: tuple[str, ...] = ()
    partial: bool = False
    """No property is required."""
    closed: bool = False
    """Unknown properties are refused."""


def reshaped(projection: Projection[Any], model: Model) -> Schema:
    """The model's schema as its enrichment wants it. Raises ValueError where that makes no sense."""
    wish: Reshaping | None = projection.enrichment
    schema = model.schema
    if wish is None:
        return schema
    if wish.description is not None:
        schema = replace(schema, notes=replace(schema.notes or Notes(), description=wish.description))
    if not (wish.pick or wish.omit or wish.partial or wish.closed):
        return schema
    if not model.variant:
        raise ValueError(
            "Other models rely on this one. Put `pick`, `omit`, `partial` and `closed` in a variant."
        )
    if not isinstance(found := projection.document.resolve(schema), Object):
        raise ValueError("`pick`, `omit`, `partial` and `closed` are for objects.")
    properties = projection.document.properties(found)
    for name in (*wish.pick, *wish.omit):
        if name not in properties:
            raise ValueError(f"There is no property `{name}`. {suggest(name, properties)}")
    kept = {
        name: part
        for name, part in properties.items()
        if name in (wish.pick or [name]) and name not in wish.omit
    }
    required = frozenset() if wish.partial else projection.document.required(found).intersection(kept)
    additional = Nothing(found.at) if wish.closed else found.additional
    return replace(
        found,
        nullable=False,
        notes=schema.notes,
        properties=kept,
        required=required,
        additional=additional,
        base=None,
    )
