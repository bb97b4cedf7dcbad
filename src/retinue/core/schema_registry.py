"""Named schemas, and the generations that were made from any schema."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Version(Struct, frozen=True, kw_only=True):
    """One version of a registered schema. It never changes."""

    workspace: str
    name: str
    number: int
    """The version's number, counted from 1."""
    document: str
    """The digest of the schema's files."""
    size: int
    operations: int
    models: int
    created: datetime


class Generation(Struct, frozen=True, kw_only=True):
    """The record of one run of the generators."""

    id: str
    """The trace id in the generation's manifest."""
    span_id: str
    deployment_id: str | None
    region: str | None
    workspace: str
    name: str | None
    """The schema's name, if it is in the registry."""
    version: int | None
    document: str
    generators: tuple[str, ...]
    settings: dict[str, Any]
    start: datetime
    end: datetime
    cached: bool
    files: int
    errors: int
    warnings: int
