"""Named schemas, and the generations that were made from any schema."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Version(Struct, frozen=True, kw_only=True):
    """It never changes."""

    workspace: str
    name: str
    number: int
    """Counts from 1."""
    document: str
    """The digest of its files."""
    size: int
    operations: int
    models: int
    created: datetime


class Generation(Struct, frozen=True, kw_only=True):
    id: str
    """Its manifest's trace id."""
    span_id: str
    deployment_id: str | None
    region: str | None
    workspace: str
    name: str | None
    """Of the schema, if it is in the registry."""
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
