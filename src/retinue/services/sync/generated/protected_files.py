"""The generated files and those that decide what is generated. They must stay as a sync left them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.gather import FetchScope, gather, graphql_files
from retinue.codegen.runner.inputs import COMMAND, Inputs
from retinue.codegen.runner.output import MANIFEST
from retinue.codegen.runner.outputs import folder_at, recorded
from retinue.codegen.runner.ownership import COPIES, RECORDS_FOLDER
from retinue.codegen.runner.places import is_url
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import RetinueError
from retinue.services.sync.spec import ApiPaths
from retinue.system.files import current_digest

Digests = dict[str, str | None]
"""The digests of files, by path from the workspace's root. A missing file has None."""


class ProtectedFiles(Struct, frozen=True):
    settings: Digests
    """The digests of `retinue.toml` and of the workspace's own generators."""
    schemas: Digests
    generated: Digests

    @classmethod
    def find(cls, root: Path, api_paths: Sequence[ApiPaths]) -> "ProtectedFiles":
        schemas = (path for api in api_paths for path in _schema_files(root, api))
        generated = (path for api in api_paths for path in _generated_files(root / api.output))
        return cls(settings_digests(root), _digests(root, schemas), _digests(root, generated))

    def violations(self, current: "ProtectedFiles") -> list[str]:
        """Return a message for each protected file that differs in `current`."""
        kinds = {
            "Retinue's settings": (self.settings, current.settings),
            "the schema": (self.schemas, current.schemas),
            "the generated code": (self.generated, current.generated),
        }
        messages = []
        for kind, (before, found) in kinds.items():
            advice = "Put it back as it was."
            if before is self.generated:
                advice += " If a check rewrites it, exclude it from that check."
            messages += [
                f"{path} belongs to {kind}, and was changed after the sync began. {advice}"
                for path in changed_paths(before, found)
            ]
        return messages

    def __contains__(self, path: str) -> bool:
        return path in self.settings or path in self.schemas or path in self.generated


def changed_paths(before: Digests, current: Digests) -> list[str]:
    return sorted({path for path, _ in before.items() ^ current.items()})


def settings_digests(root: Path) -> Digests:
    generators: Iterable[str] = ()
    with suppress(RetinueError):
        generators = GeneratorCatalog(str(root)).own_files.values()
    return _digests(root, [root / SETTINGS_FILE, *map(Path, generators)])


def _schema_files(root: Path, api: ApiPaths) -> list[Path]:
    overlays = [root / each for each in api.overlays]
    if is_url(api.source) or api.source == COMMAND:
        return overlays
    file = root / api.source
    try:
        if files := graphql_files(str(file)):
            return list(map(Path, files.values()))
        scope = FetchScope(str(root), is_trusted=lambda: False)  # Untrusted, so that nothing is fetched.
        names = gather(str(file), scope, inputs=Inputs(overlays=tuple(map(str, overlays)))).files
    except (RetinueError, UnavailableError):
        return [file, *overlays]
    return [*(file.parent / name for name in names), *overlays]


def _generated_files(output: Path) -> Iterator[Path]:
    for prefix, record in recorded(str(output)).items():
        folder = Path(folder_at(str(output), prefix))
        yield from (folder / path for path in record.files)
        records = (*(folder / RECORDS_FOLDER).glob("*"), *(folder / COPIES).rglob("*"))
        # Every generation writes the manifest anew.
        yield from (path for path in records if path.is_file() and path != folder / MANIFEST)


def _digests(root: Path, paths: Iterable[Path]) -> Digests:
    real = (Path(os.path.realpath(path)) for path in paths)
    return {os.path.relpath(path, root): current_digest(path) for path in real}
