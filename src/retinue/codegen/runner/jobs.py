"""The messages between a host and its worker."""

from typing import Any, TypeAlias

from msgspec import Struct

from retinue.codegen.engine.settings import EngineSettings


class Generate(Struct, frozen=True, tag=True):
    generators: tuple[str, ...]
    settings: EngineSettings
    installed: tuple[str, ...] = ()
    """The generators that are modules of installed packages."""
    snapshot: bool = False
    """Whether to also take a snapshot of the API's shape, which `sync` compares with the next one."""


class Convert(Struct, frozen=True, tag=True):
    """A task to convert a document to OpenAPI 3. The result is one file, whose name is empty."""

    as_yaml: bool


class Inspect(Struct, frozen=True, tag=True):
    """A task to describe generators. The result is one file with an empty name: `Listing`s in JSON."""

    generators: tuple[str, ...]
    installed: tuple[str, ...] = ()


class Listing(Struct, frozen=True, kw_only=True):
    """A generator's description of itself. Its settings are given as JSON Schemas."""

    name: str
    version: str | None = None
    peers: tuple[str, ...] = ()
    options: dict[str, Any] | None = None
    model_enrichment: dict[str, Any] | None = None
    operation_enrichment: dict[str, Any] | None = None
    error: str | None = None
    """The reason why the generator cannot be loaded."""


Task: TypeAlias = Generate | Convert | Inspect


class Job(Struct, frozen=True):
    """A task and its document. The content of each of `names` follows in a message of its own."""

    task: Task
    root: str
    names: list[str]
    failures: dict[str, str]
    trusted: bool = False
    """Whether plugins may run where the kernel does not confine them."""
    overlays: dict[str, bytes] = {}
    documents: dict[str, bytes] | None = None


class Confinement(Struct, frozen=True):
    """The restrictions that the kernel enforces on a worker. A limit that could not be set is None."""

    landlock: bool = False
    """Whether Landlock stops all writes, and all reads but those of Python's and Retinue's files."""
    seccomp: bool = False
    """Whether seccomp stops sockets, new processes, signals to others and changes to files."""
    cpu_seconds: int | None = None
    memory_bytes: int | None = None
