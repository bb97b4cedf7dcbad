"""What a host and its worker say to each other."""

from typing import Any, TypeAlias

from msgspec import Struct

from retinue.codegen.engine.settings import EngineSettings


class Generate(Struct, frozen=True, tag=True):
    generators: tuple[str, ...]
    settings: EngineSettings
    installed: tuple[str, ...] = ()
    """Those of the generators that are modules of installed packages."""
    snapshot: bool = False
    """Whether to take a snapshot of the API's shape too, which `sync` compares with the next."""


class Convert(Struct, frozen=True, tag=True):
    """The result is one file, whose name is empty."""

    as_yaml: bool


class Inspect(Struct, frozen=True, tag=True):
    """The result is one file, whose name is empty: a list of `Listing`s in JSON."""

    generators: tuple[str, ...]
    installed: tuple[str, ...] = ()


class Listing(Struct, frozen=True, kw_only=True):
    """What a generator says of itself. Its settings are given as JSON Schemas."""

    name: str
    version: str | None = None
    peers: tuple[str, ...] = ()
    options: dict[str, Any] | None = None
    model_enrichment: dict[str, Any] | None = None
    operation_enrichment: dict[str, Any] | None = None
    error: str | None = None
    """Why it cannot be loaded."""


Task: TypeAlias = Generate | Convert | Inspect


class Job(Struct, frozen=True):
    """The content of each of `names` follows in a message of its own."""

    task: Task
    root: str
    names: list[str]
    failures: dict[str, str]
    trusted: bool = False
    """Whether users' generators may run where the kernel does not confine them."""


class Confinement(Struct, frozen=True):
    """What the kernel enforces. A limit that could not be set is None."""

    landlock: bool = False
    """No file can be read but Python's and Retinue's, and none can be written."""
    seccomp: bool = False
    """No sockets, no processes, no signals to others, no changes to files."""
    cpu_seconds: int | None = None
    memory_bytes: int | None = None
