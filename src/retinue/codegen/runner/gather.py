"""Collecting a document's files, from the disk, the web or standard input."""

import os
import stat
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.load.references import referenced_files
from retinue.codegen.document.sources import Sources
from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import TOO_LARGE, UnavailableError
from retinue.codegen.runner.places import is_url, is_within, public_name
from retinue.core.errors import NotFoundError, RetinueError

if TYPE_CHECKING:
    from retinue.codegen.runner.download import Downloader

STDIN = "-"


class FetchScope(Struct, frozen=True):
    """The restrictions on the files and URLs that a document may pull in when a repository chose it."""

    folder: str
    is_trusted: Callable[[], bool]
    vet: Callable[[str], None] = lambda _: None
    """A callback for each path and URL before it is read. An exception from it ends the gathering."""


def gather(
    source: str, scope: FetchScope | None = None, on_root: Callable[[Sources], None] | None = None
) -> Sources:
    """Read a document's root file, and all the files that it refers to.

    A missing root is an error. Any other file that cannot be read is listed in `failures`. `on_root` is
    called with the root alone, before it is searched for references.
    """
    with ExitStack() as resources:
        return _Gatherer(source, scope, resources).run(on_root)


def graphql_files(source: str) -> dict[str, str]:
    """Return the paths of the GraphQL files in a folder or pattern, by name. Other sources have none."""
    if os.path.isdir(source) and source != STDIN:
        folder, pattern = source, "**/*"
    elif "*" in source and not is_url(source) and not os.path.lexists(source):
        folder = os.path.dirname(source.partition("*")[0])
        pattern = source[len(folder) :].lstrip(os.sep)
    else:
        return {}
    from glob import iglob

    seen = list(islice(iglob(pattern, root_dir=folder or None, recursive=True), limits.SEARCHED_FILES + 1))
    names = sorted(name for name in seen if name.lower().endswith(EXTENSIONS))
    if len(seen) > limits.SEARCHED_FILES or len(names) > limits.DOCUMENT_FILES:
        raise UnavailableError("there are too many files there. Name the folder that holds the schema")
    if not names:
        raise UnavailableError(
            f"a folder or pattern is for GraphQL, and no file there ends in {', '.join(EXTENSIONS)}"
        )
    return {name: os.path.join(folder or os.curdir, name) for name in names}


class _Gatherer:
    def __init__(self, source: str, scope: FetchScope | None, resources: ExitStack) -> None:
        self.source, self.scope, self.resources = source, scope, resources
        self.room = limits.DOCUMENT_BYTES

    def run(self, on_root: Callable[[Sources], None] | None) -> Sources:
        try:
            if paths := graphql_files(self.source):
                return self._read_several(paths)
            root, content = self._root()
        except UnavailableError as error:
            message = f"Cannot read {public_name(self.source)}: {error}."
            if isinstance(error.__cause__, FileNotFoundError):
                raise NotFoundError(
                    "schema_not_found", message, "Give a path, a URL, or `-` for stdin."
                ) from error
            raise RetinueError("unreadable_schema", message) from error
        sources = Sources(root, {root: content}, {})
        if on_root:
            on_root(sources)
        self.room -= len(content)
        unread = deque([root])
        while unread:
            referrer = unread.popleft()
            for name in referenced_files(referrer, sources.files[referrer]):
                if name in sources.files or name in sources.failures:
                    continue
                try:
                    if len(sources.files) + len(sources.failures) >= limits.DOCUMENT_FILES:
                        raise UnavailableError(f"a document may have {limits.DOCUMENT_FILES:,} files")
                    sources.files[name] = self._referenced(name, referrer)
                    self.room -= len(sources.files[name])
                    unread.append(name)
                except UnavailableError as error:
                    sources.failures[name] = str(error)
        return sources

    def _read_several(self, paths: dict[str, str]) -> Sources:
        files = {}
        for name, path in paths.items():
            try:
                files[public_name(name)] = content = self._read(path, named_by_user=False)
            except UnavailableError as error:
                raise UnavailableError(f"{public_name(name)}: {error}") from error
            self.room -= len(content)
        return Sources(min(files), files)

    def _root(self) -> tuple[str, bytes]:
        if is_url(self.source):
            address, content = self._download(self.source)
            return public_name(address), content
        name = "stdin" if self.source == STDIN else public_name(os.path.basename(self.source))
        return name, self._read(self.source, named_by_user=self.scope is None)

    def _referenced(self, name: str, referrer: str) -> bytes:
        if is_url(name):
            return self._download(name)[1]
        if is_url(referrer):
            raise UnavailableError("a fetched document cannot refer to a local file")
        if "://" in name:
            raise UnavailableError("only paths and http or https addresses are followed")
        return self._read(os.path.join(os.path.dirname(self.source) or os.curdir, name), named_by_user=False)

    def _read(self, path: str, *, named_by_user: bool) -> bytes:
        """Read a local file or standard input. Only the user may name a pipe or a device."""
        try:
            if self.scope and not is_within(self.scope.folder, path):
                raise UnavailableError("it lies outside the workspace, or in .git")
            if self.scope:
                self.scope.vet(path)
            if path == STDIN and not sys.stdin:
                raise UnavailableError("standard input is closed")
            if not named_by_user and not stat.S_ISREG(os.stat(path).st_mode):
                raise UnavailableError("it is not a regular file")
            with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as file:
                size = os.fstat(file.fileno()).st_size
                if size > self.room:
                    raise UnavailableError(TOO_LARGE)
                content = file.read(size + 1)
                if len(content) > size:  # a pipe does not tell its size
                    content += file.read(self.room - size)
        except OSError as error:
            raise UnavailableError(error.strerror) from error
        except ValueError as error:
            raise UnavailableError("no file can have that name") from error
        if len(content) > self.room:
            raise UnavailableError(TOO_LARGE)
        return content

    def _download(self, url: str) -> tuple[str, bytes]:
        if not self._may_fetch:
            raise UnavailableError("a workspace cannot choose a URL until you run `retinue trust`")
        if self.scope:
            self.scope.vet(url)
        return self._downloader.fetch(url, self.room)

    @cached_property
    def _may_fetch(self) -> bool:
        return self.scope is None or self.scope.is_trusted()

    @cached_property
    def _downloader(self) -> "Downloader":
        from retinue.codegen.runner.download import Downloader

        downloader = Downloader()
        self.resources.callback(downloader.close)
        return downloader
