"""All the folders of one generation: the output, and those to which it sends some generators' files.

Each has records of its own. Paths that span them are from the output, so they begin with a folder's prefix.
"""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.runner.output import locked
from retinue.codegen.runner.ownership import (
    OWNED,
    Changes,
    EjectedFile,
    OutputFolder,
    Owned,
    read_regular,
)
from retinue.codegen.runner.places import is_within

T = TypeVar("T")


def split(by_path: Mapping[str, T], prefixes: Sequence[str]) -> dict[str, dict[str, T]]:
    """Group values by folder, and then by the path below it. The output's own prefix is empty."""
    if not prefixes:
        return {"": dict(by_path)}
    groups: dict[str, dict[str, T]] = {prefix: {} for prefix in ("", *prefixes)}
    for path, value in by_path.items():
        prefix = next(filter(path.startswith, prefixes), "")
        groups[prefix][path.removeprefix(prefix)] = value
    return groups


def folder_at(root: str, prefix: str) -> str:
    """Return the path of one of an output's folders."""
    if not prefix:
        return root
    path = os.path.normpath(os.path.join(os.path.realpath(root), prefix))
    return path if os.path.isabs(root) else os.path.relpath(path)


def recorded(root: str, read: Callable[[str], bytes | None] | None = None) -> dict[str, Owned]:
    """Return the records of an output and of its other folders, by prefix.

    `read` takes a path from the output, and reads the disk by default. A folder counts only if its record
    names this output in turn, since another API may have taken it over.
    """
    read = read or (lambda path: read_regular(folder_at(root, path)))
    records = {"": Owned.decoded(read(OWNED))}
    for prefix in records[""].folders:
        if prefix.endswith("/") and prefix.isprintable() and not posixpath.isabs(prefix):
            record = Owned.decoded(read(prefix + OWNED))
            if record.output == _way_back(root, prefix):
                records[prefix] = record
    return records


def recorded_files(records: Mapping[str, Owned]) -> dict[str, str]:
    """Return the hash of each generated file in these records, by path from the output."""
    return {prefix + path: digest for prefix, one in records.items() for path, digest in one.files.items()}


def recorded_folders(root: str) -> list[str]:
    """Return the paths of an output and of its other folders."""
    return [folder_at(root, prefix) for prefix in recorded(root)]


def _way_back(root: str, prefix: str) -> str:
    return os.path.relpath(os.path.realpath(root), folder_at(root, prefix)) + "/"


class Outputs:
    """A comparison of each of a generation's folders with the files that it should hold."""

    def __init__(
        self, root: str, prefixes: Sequence[str], former: Iterable[str], artifacts: Artifacts
    ) -> None:
        """`former` are the prefixes of folders that the output no longer uses."""
        self._root, self._prefixes = root, prefixes
        files = split(artifacts.files, prefixes)
        self.folders = {
            prefix: OutputFolder(
                folder_at(root, prefix), files.get(prefix, {}), () if prefix else artifacts.released
            )
            for prefix in (*former, *files)
        }
        """In the order of writing, in which the output's record names a folder for as long as it has code."""
        for folder in self.folders.values():
            self._check_ejected(folder)

    @property
    def changes(self) -> Changes:
        return Changes(
            *(
                [prefix + path for prefix, one in self.folders.items() for path in getattr(one.changes, kind)]
                for kind in Changes.__struct_fields__
            )
        )

    @property
    def ejected(self) -> list[EjectedFile]:
        return [
            EjectedFile(prefix + path, state)
            for prefix, folder in self.folders.items()
            for path, state in folder.ejected.items()
        ]

    def refuse_conflicts(self, *, force: bool) -> None:
        for folder in self.folders.values():
            folder.refuse_conflicts(force=force)

    def record(self, prefix: str) -> Owned | None:
        """Return a folder's new record, or None if the folder is no longer used."""
        if not prefix:
            return Owned(self.folders[""].digests, folders=tuple(self._prefixes))
        if prefix in self._prefixes:
            return Owned(self.folders[prefix].digests, output=_way_back(self._root, prefix))
        return None

    def _check_ejected(self, folder: OutputFolder) -> None:
        """Note the ejected files whose generator has moved, since nothing would import them any more."""
        for path, state in folder.ejected.items():
            homes = [one.root for one in self.folders.values() if path in one.files]
            if state == "removed" and homes:
                folder.conflicts[path] = (
                    f"is ejected, and a generated file in {homes[0]} would take its place"
                )


@contextmanager
def compared(root: str, prefixes: Sequence[str], artifacts: Artifacts, workspace: str) -> Iterator[Outputs]:
    """Lock all of an output's folders, and compare them with the artifacts."""
    with ExitStack() as locks:
        locks.enter_context(locked(root))
        former = [
            prefix
            for prefix in recorded(root)
            if prefix not in ("", *prefixes) and _is_separate(root, prefix, prefixes, workspace)
        ]
        for prefix in sorted([*former, *prefixes]):
            locks.enter_context(locked(folder_at(root, prefix)))
        yield Outputs(root, prefixes, former, artifacts)


def _is_separate(root: str, prefix: str, prefixes: Sequence[str], workspace: str) -> bool:
    """Return whether a recorded folder is in the workspace, behind no link, and not one that is in use."""
    folder = os.path.abspath(folder_at(root, prefix))
    in_use = [folder_at(root, one) for one in ("", *prefixes)]
    return (
        folder == os.path.realpath(folder)
        and is_within(os.path.realpath(workspace), folder)
        and not any(os.path.exists(one) and os.path.samefile(one, folder) for one in in_use)
    )
