"""Finding which files in an output folder are generated, and what must change there. Nothing is written."""

import os
import stat
from collections.abc import Iterable
from functools import cached_property
from hashlib import sha256
from typing import Literal, TypeAlias, get_args

from msgspec import DecodeError, Struct, json

from retinue.codegen.engine.settings import PackageFile
from retinue.codegen.runner import limits
from retinue.core.errors import ConflictError
from retinue.core.wording import abridged

RECORDS_FOLDER = ".retinue"
OWNED = f"{RECORDS_FOLDER}/files.json"
SNAPSHOT = f"{RECORDS_FOLDER}/shape.json"
PENDING = f"{RECORDS_FOLDER}/pending.json"
"""The file that records what unfinished runs may have written, as a list of hashes for each path."""
EJECTED = f"{RECORDS_FOLDER}/ejected.json"
"""The files that are the user's, each with the hash of the generated version that the user has seen.

It is apart from `OWNED`, which merges often damage and `--force` then replaces.
"""
COPIES = f"{RECORDS_FOLDER}/ejected"

EjectedState: TypeAlias = Literal["current", "changed", "removed", "missing"]

_FORBIDDEN_PARTS = frozenset(("", ".", "..", ".git", RECORDS_FOLDER))
_EDITED = "was edited by hand"
_PACKAGE_FILES = frozenset(get_args(PackageFile))


class Changes(Struct, frozen=True):
    added: list[str] = []
    changed: list[str] = []
    removed: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.removed)


class EjectedFile(Struct, frozen=True):
    """A file that is the user's, and how it stands to what would be generated in its place."""

    path: str
    state: EjectedState

    @property
    def advice(self) -> str:
        """What the user should know, in words that follow the file's name, or empty."""
        return {
            "changed": "is ejected, and what would be generated for it has changed. Bring it up to date with "
            f"its copy in {COPIES} and `retinue eject` it again, or `retinue adopt` it.",
            "removed": "is ejected, and would no longer be generated. Move it away or delete it.",
            "missing": "is ejected, and is missing. Restore it, or `retinue adopt` it.",
        }.get(self.state, "")


class Owned(Struct, frozen=True, omit_defaults=True):
    """The record of an output folder's generated files: the hash of each, by path."""

    files: dict[str, str]
    folders: tuple[str, ...] = ()
    """The paths from here to the other folders that the generation writes to."""
    output: str = ""
    """In one of those folders, the path back to the output."""

    @classmethod
    def decoded(cls, content: bytes | None) -> "Owned":
        """Return a record without its unsafe paths. A missing or damaged one is empty."""
        try:
            record = json.decode(content or b"", type=cls)
        except (ValueError, RecursionError):
            return cls({})
        files = {path: digest for path, digest in record.files.items() if is_safe(path)}
        return cls(files, record.folders, record.output)

    def encoded(self) -> bytes:
        return json.format(json.encode(self)) + b"\n"


def read_ejected(root: str) -> dict[str, str]:
    """Return a folder's ejected files, with their hashes. Raises `ValueError` if the record is damaged."""
    if not os.path.lexists(place := f"{root}/{EJECTED}"):
        return {}
    content = (read_regular(place) or b"").removeprefix(b"\xef\xbb\xbf")
    return {path: digest for path, digest in json.decode(content, type=Owned).files.items() if is_safe(path)}


def ejected_paths(root: str) -> set[str]:
    """Return a folder's ejected files, as far as its record can be read."""
    try:
        return set(read_ejected(root))
    except (ValueError, RecursionError):
        return set()


def copy_of(path: str) -> str:
    """Return where an ejected file's generated version is kept, under a name that no compiler picks up."""
    return f"{COPIES}/{path}.txt"


def is_safe(path: str) -> bool:
    """Return whether a path stays below the output folder, and out of what git and Retinue keep there."""
    return _FORBIDDEN_PARTS.isdisjoint(path.casefold().split("/")) and path.isprintable() and "\\" not in path


def fingerprint(content: bytes) -> str:
    """Return a hash of a file's content that ignores line ends, which git may change at checkout."""
    return sha256(with_plain_line_ends(content)).hexdigest()


def with_plain_line_ends(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n") if b"\r" in content else content


def read_regular(path: str) -> bytes | None:
    """Return the content of a regular file, or None for anything else."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def abridged_lines(lines: Iterable[str]) -> list[str]:
    """Return as many lines as a person will read, followed by a count of the rest."""
    return abridged(list(lines), limits.SHOWN_ITEMS)


class OutputFolder:
    """A comparison of an output folder with the files that it should hold."""

    def __init__(self, root: str, files: dict[str, bytes], released: Iterable[str] = ()) -> None:
        """`released` are paths that have become the user's, so that they stay as they are."""
        self.root = root
        self.changes = Changes([], [], [])
        self.conflicts: dict[str, str] = {}
        """The paths that only `--force` may replace or remove, each with the reason."""
        self.obstacles: dict[str, str] = {}
        """The paths that not even `--force` may replace, each with the reason."""
        self._folders: dict[str, bool] = {"": os.path.isdir(root)}
        self.claims = self._read_claims()
        """The hashes that Retinue has recorded for each path, including those of unfinished runs."""
        self.ejected: dict[str, EjectedState] = {}
        self.copies: dict[str, bytes] = {}
        """The generated versions of the ejected files, by the path at which they are kept."""
        ejected = self._compare_ejected(files)
        self.files = files = {path: content for path, content in files.items() if path not in ejected}
        for path in (*released, *ejected):
            self.claims.pop(path, None)
        for path in sorted(self.claims.keys() - files.keys()):
            self._compare_stale(path)
        self._checked = set(self.changes.removed)
        # Where names ignore case, a file that is renamed by case is found under both.
        renamed = {path.casefold() for path in self.changes.removed}
        for path, content in files.items():
            self._compare(path, content, path.casefold() in renamed)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {path: fingerprint(self.files[path]) for path in sorted(self.files)}

    def is_folder(self, folder: str) -> bool:
        """Return whether the path is a real folder that is reached through no link."""
        if folder not in self._folders:
            path = f"{self.root}/{folder}"
            reached = self.is_folder(folder.rpartition("/")[0])
            self._folders[folder] = reached and os.path.isdir(path) and not os.path.islink(path)
        return self._folders[folder]

    def first_missing(self, path: str) -> str:
        """Return the outermost part of a file's path that is not yet a folder."""
        while (folder := path.rpartition("/")[0]) and not self.is_folder(folder):
            path = folder
        return path

    def refuse_conflicts(self, *, force: bool) -> None:
        if found := self.obstacles or ({} if force else self.conflicts):
            lines = abridged_lines(f"{path} {why}" for path, why in sorted(found.items()))
            message = "\n  ".join([f"Nothing was written, because in {self.root}:", *lines])
            hint = "Move that away." if self.obstacles else "Move that away, or discard it with --force."
            if not self.obstacles and not _PACKAGE_FILES.isdisjoint(found):
                hint += " To keep a package's file as your own, list it in `package.own_files`."
            elif EJECTED in found:
                hint = "Repair it, since it says which files are yours."
            elif _EDITED in found.values():
                hint += " To keep an edited file as your own, run `retinue eject FILE`."
            raise ConflictError("output_conflict", message, hint)

    def _read_claims(self) -> dict[str, list[str]]:
        claims: dict[str, list[str]] = {}
        if not self.is_folder(RECORDS_FOLDER):
            return claims
        for name in (PENDING, OWNED):
            try:
                content = read_regular(f"{self.root}/{name}")
                if content and name == PENDING:
                    claims = json.decode(content, type=dict[str, list[str]])
                elif content:
                    for path, digest in json.decode(content, type=Owned).files.items():
                        claims.setdefault(path, []).append(digest)
            except (DecodeError, UnicodeError, RecursionError):
                self.conflicts[name] = "is damaged, perhaps by a merge"
        return {path: digests for path, digests in claims.items() if is_safe(path)}

    def _compare_ejected(self, files: dict[str, bytes]) -> dict[str, str]:
        try:
            ejected = read_ejected(self.root)
        except (ValueError, RecursionError):
            self.obstacles[EJECTED] = "is damaged, perhaps by a merge"
            return {}
        for path, digest in ejected.items():
            exists = os.path.lexists(f"{self.root}/{path}")
            if path in files:
                is_current = fingerprint(files[path]) == digest
                self.ejected[path] = "missing" if not exists else "current" if is_current else "changed"
                self.copies[copy_of(path)] = files[path]
            elif exists:
                self.ejected[path] = "removed"
        return ejected

    def _compare_stale(self, path: str) -> None:
        if self.is_folder(path.rpartition("/")[0]):
            present = read_regular(f"{self.root}/{path}")
            if present is not None:
                self.changes.removed.append(path)
                self._check_claim(path, present)

    def _compare(self, path: str, content: bytes, renamed: bool) -> None:
        first = self.first_missing(path)
        if first != path:
            if first not in self._checked:
                self._check_free(first)
            self.changes.added.append(path)
            return
        place = f"{self.root}/{path}"
        present = read_regular(place)
        if present is None:
            if self.is_folder(path):
                self.obstacles[path] = "is a folder"
            elif os.path.lexists(place):
                self.conflicts[path] = "is a link, or not a regular file"
            self.changes.added.append(path)
        elif renamed and any(os.path.samefile(place, f"{self.root}/{old}") for old in self.changes.removed):
            self.changes.added.append(path)
        elif present != content and with_plain_line_ends(present) != with_plain_line_ends(content):
            self.changes.changed.append(path)
            self._check_claim(path, present)

    def _check_free(self, folder: str) -> None:
        self._checked.add(folder)
        if os.path.lexists(f"{self.root}/{folder}"):
            self.obstacles[folder] = "is a link or a file, where a folder is needed"

    def _check_claim(self, path: str, present: bytes) -> None:
        if path not in self.claims:
            self.conflicts[path] = "was not generated"
        elif present and fingerprint(present) not in self.claims[path]:  # a power cut can empty a file
            self.conflicts[path] = _EDITED
