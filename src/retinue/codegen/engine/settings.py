"""The settings that say what to generate."""

import posixpath
import re
from typing import Any, Literal, TypeAlias

from msgspec import Struct, field

from retinue.codegen.document.model.settings import Names, OwnTypes

GRAPHQL = "graphql"
"""The enrichments under this name are read with the schema, so they apply to all generators."""
CLIENTS = "clients"
"""So are these, which say how to retry, stream and page an operation."""
PackageFile: TypeAlias = Literal["README.md", "pyproject.toml", "package.json", "tsconfig.json"]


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
    description: str = ""
    license: str = ""
    repository: str = ""
    python_name: str = ""
    python_module: str = ""
    npm_name: str = ""
    python_dependencies: dict[str, str] = {}
    """The versions of further libraries by name, such as those of the user's own types."""
    npm_dependencies: dict[str, str] = {}
    own_files: tuple[PackageFile, ...] = ()
    """The files that the user writes, and that are neither generated nor removed."""

    def __post_init__(self) -> None:
        word = r"\(*[A-Za-z0-9][A-Za-z0-9.+-]*\)*"
        if self.license and not re.fullmatch(rf"{word}(?: (?:AND|OR|WITH) {word})*", self.license):
            raise ValueError("`license` takes an SPDX expression, such as MIT or Apache-2.0, or UNLICENSED")
        if self.repository and not re.fullmatch(r"https?://[A-Za-z0-9.:-]+(?:/[!-~]*)?", self.repository):
            raise ValueError("`repository` takes an http or https address with no login")


class GeneratorOutput(Struct, frozen=True, forbid_unknown_fields=True):
    """The folder that one generator writes to, and the name by which code in other folders imports it."""

    folder: str
    name: str = field(default="", name="import")


class Layout(Struct, frozen=True):
    """Where each generator's files go. The folders are normalised paths from the workspace's root."""

    output: str
    """The folder of the generators that have none of their own."""
    outputs: dict[str, GeneratorOutput]

    def prefix(self, folder: str) -> str:
        """Return what turns a path below a folder into a path from the output."""
        return "" if folder == self.output else posixpath.relpath(f"/{folder}", f"/{self.output}") + "/"

    @property
    def prefixes(self) -> tuple[str, ...]:
        """The prefixes of the folders besides the output."""
        return tuple(sorted({self.prefix(one.folder) for one in self.outputs.values()} - {""}))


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
    layout: Layout | None = None
