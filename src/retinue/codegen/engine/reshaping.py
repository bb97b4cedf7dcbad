"""An enrichment for generators of models: a new description, and variants with other properties."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.model.items import Model
from retinue.codegen.document.model.schemas import Notes, Nothing, Object, Schema
from retinue.codegen.engine.projection import Projection
from retinue.core.errors import suggest


class Reshaping(Struct, frozen=True, forbid_unknown_fields=True):
    description: str | None = None
    pick: tuple[str, ...] = ()
    omit: tuple[str, ...] = ()
    partial: bool = False
    """Whether to make every property optional."""
    closed: bool = False
    """Whether to refuse unknown properties."""


def reshaped(projection: Projection[Any], model: Model) -> Schema:
    """Return the model's schema with its `Reshaping` applied. Raise `ValueError` if that is invalid."""
    reshaping: Reshaping | None = projection.enrichment
    schema = model.schema
    if reshaping is None:
        return schema
    if reshaping.description is not None:
        schema = replace(schema, notes=replace(schema.notes or Notes(), description=reshaping.description))
    if not (reshaping.pick or reshaping.omit or reshaping.partial or reshaping.closed):
        return schema
    if not model.variant:
        raise ValueError(
            "Other models rely on this one. Put `pick`, `omit`, `partial` and `closed` in a variant."
        )
    found = projection.document.resolve(schema)
    if not isinstance(found, Object):
        raise ValueError("`pick`, `omit`, `partial` and `closed` are for objects.")
    properties = projection.document.properties(found)
    for name in (*reshaping.pick, *reshaping.omit):
        if name not in properties:
            raise ValueError(f"There is no property `{name}`. {suggest(name, properties)}")
    kept = {
        name: part
        for name, part in properties.items()
        if name in (reshaping.pick or [name]) and name not in reshaping.omit
    }
    required = frozenset() if reshaping.partial else projection.document.required(found).intersection(kept)
    additional = Nothing(found.at) if reshaping.closed else found.additional
    return replace(
        found,
        nullable=False,
        notes=schema.notes,
        properties=kept,
        required=required,
        additional=additional,
        base=None,
    )
