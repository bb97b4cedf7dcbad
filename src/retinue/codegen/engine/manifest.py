"""The result of a generation, as plain data."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.document.issues import Issue

Outcome: TypeAlias = Literal["success", "not_supported", "skipped", "error"]


class GeneratorInfo(Struct, frozen=True):
    name: str
    version: str = "1"
    package: str = "retinue"


class Library(Struct, frozen=True):
    """A library that generated code needs."""

    registry: str
    """Where the library is published: `pypi`, `npm`, `maven`, or another that a generator names."""
    name: str
    versions: str
    """The versions that serve, in the registry's notation."""
    modules: tuple[str, ...] = ()
    """The output needs the library if it imports one of these or their modules, or if there are none."""
    kind: Literal["dependency", "peer", "development"] = "dependency"
    """A peer is shared with the program that uses a package. `development` is needed only to build it."""

    def provides(self, module: str) -> bool:
        return any(module == one or module.startswith((f"{one}.", f"{one}/")) for one in self.modules)


class Mapping(Struct, frozen=True, omit_defaults=True):
    """One definition, and what it came from."""

    path: str
    definition: str
    generator: str
    source: str
    """The location in the document that the definition came from."""
    item: str
    """The model's name in the document, or the operation's id."""
    preview: str
    """The start of the definition's code."""
    variant: str = ""


class Span(Struct, frozen=True, array_like=True):
    """A range of bytes in a file, and the location in the document that it came from. Spans nest."""

    start: int
    end: int
    source: str
    mapping: int
    """An index into the manifest's mappings."""


class Manifest(Struct, frozen=True, kw_only=True):
    """The part of a generation's record that follows from its inputs. The host adds ids and times."""

    generators: list[GeneratorInfo] = []
    files: dict[str, int] = {}
    """Sizes in bytes, by path below the output folder."""
    results: dict[str, dict[str, Outcome]] = {}
    """Outcomes by generator, and then by item: a model's name, or `GET /path`."""
    mappings: list[Mapping] = []
    issues: list[Issue] = []
    aborted: bool = False
    """Whether nothing could be generated, so that the previous output should stay. The issues say why."""
    libraries: list[Library] = []


class Artifacts(Struct, frozen=True):
    """The generated files by path, with their manifest."""

    files: dict[str, bytes]
    manifest: Manifest
    spans: dict[str, list[Span]] = {}
    """Each file's spans, by path, if the settings ask for maps."""
    snapshot: bytes = b""
    """The result of the host's `take_snapshot` for the document."""
    released: tuple[str, ...] = ()
    """The paths that are now the user's, even if an earlier generation wrote them."""
