"""The files that decide what is generated, and those that are. They must stay as a sync left them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.gather import FetchScope, gather, graphql_files
from retinue.codegen.runner.output import MANIFEST
from retinue.codegen.runner.ownership import OWNED, RECORDS_FOLDER, read_regular
from retinue.codegen.runner.places import is_url
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import RetinueError
from retinue.services.sync.baseline import owned_files
from retinue.services.sync.spec import ApiPaths
from retinue.system.files import current_digest

Digests = dict[str, str | None]
"""By path from the workspace's root."""


class ProtectedFiles(Struct, frozen=True):
    settings: Digests
    """`retinue.toml`, and the workspace's own generators."""
    schemas: Digests
    generated: Digests

    @classmethod
    def find(cls, root: Path, places: Sequence[ApiPaths]) -> "ProtectedFiles":
        schemas = (path for place in places for path in _schema_files(root, place.source))
        generated = (path for place in places for path in _generated_files(root / place.output))
        return cls(settings_of(root), _digests(root, schemas), _digests(root, generated))

    def breaches(self, now: "ProtectedFiles") -> list[str]:
        """What is not as it was, a line each."""
        kinds = {
            "Retinue's settings": (self.settings, now.settings),
            "the schema": (self.schemas, now.schemas),
            "the generated code": (self.generated, now.generated),
        }
        return [
            f"{path} belongs to {kind}, and was changed after the sync began. Put it back as it was."
            + " If a check rewrites it, exclude it from that check." * (then is self.generated)
            for kind, (then, found) in kinds.items()
            for path in differing(then, found)
        ]

    def __contains__(self, path: str) -> bool:
        return path in self.settings or path in self.schemas or path in self.generated


def differing(then: Digests, now: Digests) -> list[str]:
    return sorted({path for path, _ in then.items() ^ now.items()})


def settings_of(root: Path) -> Digests:
    generators: Iterable[str] = ()
    with suppress(RetinueError):
        generators = GeneratorCatalog(str(root)).own_files.values()
    return _digests(root, [root / SETTINGS_FILE, *map(Path, generators)])


def _schema_files(root: Path, source: str) -> list[Path]:
    if is_url(source):
        return []
    file = root / source
    try:
        if several := graphql_files(str(file)):
            return list(map(Path, several.values()))
        names = gather(
            str(file), FetchScope(str(root), is_trusted=lambda: False)
        ).files  # so nothing is fetched
    except (RetinueError, UnavailableError):
        return [file]
    return [file.parent / name for name in names]


def _generated_files(output: Path) -> Iterator[Path]:
    yield from (output / path for path in owned_files(read_regular(str(output / OWNED))))
    # Every generation writes the manifest anew.
    yield from (
        path for path in (output / RECORDS_FOLDER).glob("*") if path.is_file() and path != output / MANIFEST
    )


def _digests(root: Path, paths: Iterable[Path]) -> Digests:
    real = (Path(os.path.realpath(path)) for path in paths)
    return {os.path.relpath(path, root): current_digest(path) for path in real}
