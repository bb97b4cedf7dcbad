"""What a generation returns. All of it is plain data."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.document.issues import Issue

Outcome: TypeAlias = Literal["success", "not_supported", "skipped", "error"]


class GeneratorInfo(Struct, frozen=True):
    name: str
    version: str = "1"
    package: str = "retinue"


class Mapping(Struct, frozen=True, omit_defaults=True):
    """One definition, and what it came from."""

    path: str
    definition: str
    generator: str
    source: str
    """A location in the document."""
    item: str
    """The model's name in the document, or the operation's id."""
    preview: str
    """The start of its code."""
    variant: str = ""


class Span(Struct, frozen=True, array_like=True):
    """Bytes of a file, and the place in the document that they stand for. Spans nest."""

    start: int
    end: int
    source: str
    mapping: int
    """An index into the manifest's mappings."""


class Manifest(Struct, frozen=True, kw_only=True):
    """The part of the record that follows from the inputs. The host adds ids and times."""

    generators: list[GeneratorInfo] = []
    files: dict[str, int] = {}
    """Sizes in bytes, by path below the output folder."""
    results: dict[str, dict[str, Outcome]] = {}
    """By generator, then by item: a model's name, or `GET /path`."""
    mappings: list[Mapping] = []
    issues: list[Issue] = []
    aborted: bool = False
    """Nothing could be generated, so the previous output should stay. The issues say why."""


class Artifacts(Struct, frozen=True):
    files: dict[str, bytes]
    manifest: Manifest
    spans: dict[str, list[Span]] = {}
    """By path, where the settings ask for maps."""
    snapshot: bytes = b""
    """What the host's `take_snapshot` made of the document."""
