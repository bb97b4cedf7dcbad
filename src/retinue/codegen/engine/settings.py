"""The settings that say what to generate."""

from typing import Any

from msgspec import Struct, field

from retinue.codegen.document.model.settings import Names, OwnTypes

GRAPHQL = "graphql"
"""The enrichments under this name are read with the schema, so they apply to all generators."""
CLIENTS = "clients"
"""So are these, which say how to retry, stream and page an operation."""


class Filter(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A filter that selects the items which match every key that is given. `*` is a wildcard."""

    generators: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()


class Package(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The package that the output is published as."""

    name: str
    version: str


class EngineSettings(Struct, frozen=True, kw_only=True):
    include: tuple[Filter, ...] = ()
    skip: tuple[Filter, ...] = ()
    enrichments: dict[str, dict[str, dict[str, Any]]] = {}
    """Enrichments by generator, and then by item: a model's name, an operation's id or `GET /path`."""
    options: dict[str, dict[str, Any]] = {}
    """Options by generator."""
    names: Names = field(default_factory=Names)
    types: OwnTypes = field(default_factory=OwnTypes)
    package: Package | None = None
    maps: bool = False
