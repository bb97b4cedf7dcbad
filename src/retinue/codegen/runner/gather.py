"""Collecting a document's files, from the disk, the web, standard input or a command."""

import os
import stat
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.load.references import declared_address, local_names, referenced_files
from retinue.codegen.document.sources import Sources
from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import TOO_LARGE, UnavailableError
from retinue.codegen.runner.inputs import DocumentPatterns, Inputs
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
    vet_query: Callable[[str], None] = lambda _: None
    """The same, for a URL before it is sent a GraphQL query."""
    vet_redirect: Callable[[str, str], None] = lambda *_: None
    """The same, for the method and the URL of a redirect."""


def gather(
    source: str,
    scope: FetchScope | None = None,
    on_root: Callable[[Sources], None] | None = None,
    inputs: Inputs | None = None,
) -> Sources:
    """Read a document's root file, its overlays, and all the files that they refer to.

    A missing root or overlay is an error. Any other file that cannot be read is listed in `failures`.
    `on_root` is called with the root and the overlays, before they are searched for references.
    """
    with ExitStack() as resources:
        return _Gatherer(source, scope, inputs or Inputs(), resources).run(on_root)


def gather_documents(patterns: DocumentPatterns, scope: FetchScope | None = None) -> dict[str, bytes]:
    """Read only the files that may hold the user's GraphQL operations."""
    with ExitStack() as resources:
        return _Gatherer("", scope, Inputs(documents=patterns), resources).documents() or {}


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


class _Reference(NamedTuple):
    name: str
    referrer: str
    """The file that it is part of, which for an overlay's reference is the root."""
    sign_for: str | None
    """The origin whose credential it may use: the one that the file that wrote it was fetched from."""


class _Gatherer:
    def __init__(self, source: str, scope: FetchScope | None, inputs: Inputs, resources: ExitStack) -> None:
        self.source, self.scope, self.inputs, self.resources = source, scope, inputs, resources
        self.room = limits.DOCUMENT_BYTES
        self.addresses: dict[str, str] = {}
        """Each file's `$self`, or else its name."""
        self.signed_for: dict[str, str | None] = {}
        """For each file that was fetched, the origin whose credential its references may use."""
        self.overlays_signed_for: dict[str, str | None] = {}

    def run(self, on_root: Callable[[Sources], None] | None) -> Sources:
        overlays, documents = self._overlays(), self.documents()
        try:
            if not self.inputs.command and (paths := graphql_files(self.source)):
                return replace(self._read_several(paths, overlays), documents=documents)
            root, content = self._root()
        except UnavailableError as error:
            message = f"Cannot read {public_name(self.source)}: {error}."
            if isinstance(error.__cause__, FileNotFoundError):
                raise NotFoundError(
                    "schema_not_found", message, "Give a path, a URL, or `-` for stdin."
                ) from error
            raise RetinueError("unreadable_schema", message) from error
        sources = Sources(root, {root: content}, {}, overlays, documents=documents)
        if on_root:
            on_root(sources)
        self.room -= len(content)
        self._follow_references(sources)
        return sources

    def _follow_references(self, sources: Sources) -> None:
        """Add the files that are referred to. Local ones come first, as a `$self` may spare a download."""
        root = sources.root
        wanted = deque(self._references(root, sources.files[root]))
        if wanted or sources.overlays:
            self.addresses[root] = declared_address(root, sources.files[root])
        for overlay, content in sources.overlays.items():  # What it writes becomes part of the root.
            names = referenced_files(self.addresses[root], content)
            wanted += (_Reference(name, root, self.overlays_signed_for.get(overlay)) for name in names)
        # Those that may be signed go first, since a file is fetched once, whoever else refers to it.
        signed: deque[_Reference] = deque()
        unsigned: deque[_Reference] = deque()
        known = {root, *self.addresses.values()}
        while wanted or signed or unsigned:
            may_postpone = bool(wanted)
            name, referrer, sign_for = reference = (wanted or signed or unsigned).popleft()
            if name in known:
                continue
            try:
                if len(sources.files) + len(sources.failures) >= limits.DOCUMENT_FILES:
                    raise UnavailableError(f"a document may have {limits.DOCUMENT_FILES:,} files")
                found = self._local_copy(name, referrer, root) if may_postpone else None
                if not found and may_postpone and is_url(name):
                    is_signed = sign_for and sign_for == _origin_of(name)
                    (signed if is_signed else unsigned).append(reference)
                    continue
                known.add(name)
                name, content = found or (name, self._referenced(name, referrer, sign_for))
            except UnavailableError as error:
                known.add(name)
                sources.failures[name] = str(error)
                continue
            if name not in sources.files:
                sources.files[name] = content
                self.room -= len(content)
                self.addresses[name] = declared_address(name, content)
                known |= {name, self.addresses[name]}
                wanted += self._references(name, content)

    def _references(self, name: str, content: bytes) -> list[_Reference]:
        return [_Reference(each, name, self.signed_for.get(name)) for each in referenced_files(name, content)]

    def _local_copy(self, address: str, referrer: str, root: str) -> tuple[str, bytes] | None:
        """Return the file that has an address, if it lies where a `$self` suggests."""
        anchor = referrer if self.addresses[referrer] != referrer else root
        if is_url(referrer) or (anchor != referrer and not is_url(address)):
            return None
        for index, name in enumerate(local_names(anchor, self.addresses[anchor], address)):
            if not os.path.isfile(self._path_of(name)):
                continue
            with suppress(UnavailableError):
                content = self._read(self._path_of(name), named_by_user=False)
                own = declared_address(name, content)
                if own == address or (own == name and not index):
                    return name, content
        return None

    def _overlays(self) -> dict[str, bytes]:
        """Read the overlays. Each is named from the root's folder, like any other file."""
        folder = os.path.dirname(self.source)
        if is_url(self.source):
            folder = self.scope.folder if self.scope else ""
        overlays = {}
        for path in self.inputs.overlays:
            name = public_name(path if is_url(path) else os.path.relpath(path, folder or os.curdir))
            try:
                if name in overlays:
                    raise UnavailableError("it is named twice")
                if is_url(path):
                    origin = self._admit_named(path)
                    reply = self._downloader.fetch(path, self.room, origin)
                    overlays[name], self.overlays_signed_for[name] = reply.content, reply.signed_for
                else:
                    overlays[name] = self._read(path, named_by_user=self.scope is None)
            except UnavailableError as error:
                message = f"Cannot read the overlay {public_name(path)}: {error}."
                raise RetinueError("unreadable_schema", message) from error
            self.room -= len(overlays[name])
        return overlays

    def documents(self) -> dict[str, bytes] | None:
        """Read the files that may hold the user's GraphQL operations."""
        if not self.inputs.documents:
            return None
        from retinue.codegen.runner.documents import document_files, may_hold_graphql

        documents, name = {}, "`documents`"
        within = self.scope.folder if self.scope else None
        try:
            for name, path in document_files(self.inputs.documents, within).items():
                if may_hold_graphql(name, content := self._read(path, named_by_user=False)):
                    documents[name] = content
                    self.room -= len(content)
        except UnavailableError as error:
            raise RetinueError("unreadable_schema", f"Cannot read {name}: {error}.") from error
        return documents

    def _read_several(self, paths: dict[str, str], overlays: dict[str, bytes]) -> Sources:
        files = {}
        for name, path in paths.items():
            try:
                files[public_name(name)] = content = self._read(path, named_by_user=False)
            except UnavailableError as error:
                raise UnavailableError(f"{public_name(name)}: {error}") from error
            self.room -= len(content)
        return Sources(min(files), files, {}, overlays)

    def _root(self) -> tuple[str, bytes]:
        if self.inputs.command:
            return os.path.basename(self.source), self.inputs.command()
        if is_url(self.source):
            return self._download_root()
        name = "stdin" if self.source == STDIN else public_name(os.path.basename(self.source))
        return name, self._read(self.source, named_by_user=self.scope is None)

    def _referenced(self, name: str, referrer: str, sign_for: str | None) -> bytes:
        if is_url(name):
            self._admit(name)
            reply = self._downloader.fetch(name, self.room, sign_for)
            self.signed_for[name] = reply.signed_for
            return reply.content
        if is_url(referrer):
            raise UnavailableError("a fetched document cannot refer to a local file")
        if "://" in name:
            raise UnavailableError("only paths and http or https addresses are followed")
        return self._read(self._path_of(name), named_by_user=False)

    def _path_of(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.source) or os.curdir, name)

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

    def _download_root(self) -> tuple[str, bytes]:
        from urllib.parse import urlsplit

        from retinue.codegen.runner.introspection import introspect, is_endpoint

        origin = self._admit_named(self.source)
        reply = self._downloader.request(self.source, self.room, origin)
        if not is_endpoint(reply):
            reply.require_success()
            self.signed_for[public_name(reply.address)] = reply.signed_for
            return public_name(reply.address), reply.content
        # A redirect may only add a slash or https, but it may also lead a GET to a page for people.
        is_same = len({urlsplit(each).path.rstrip("/") for each in (reply.address, self.source)}) == 1
        endpoint = reply.address if is_same else self.source
        if self.scope:
            self.scope.vet_query(endpoint)
        return public_name(endpoint), introspect(self._downloader, endpoint, self.room, origin)

    def _admit(self, url: str) -> None:
        """Check that a URL may be fetched."""
        if not self._may_fetch:
            raise UnavailableError("a workspace cannot choose a URL until you run `retinue trust`")
        if self.scope:
            self.scope.vet(url)

    def _admit_named(self, url: str) -> str | None:
        """Admit a URL that the user or the trusted settings name, and return the origin to sign it for."""
        self._admit(url)
        if not (self.inputs.credentials and (origin := _origin_of(url))):
            return None
        self._downloader.signatures[origin] = self.inputs.credentials.signature(origin)
        return origin

    @cached_property
    def _may_fetch(self) -> bool:
        return self.scope is None or self.scope.is_trusted()

    @cached_property
    def _downloader(self) -> "Downloader":
        from retinue.codegen.runner.download import Downloader

        downloader = Downloader(vet_redirect=self.scope.vet_redirect) if self.scope else Downloader()
        self.resources.callback(downloader.close)
        return downloader


def _origin_of(url: str) -> str | None:
    from retinue.core.permissions.origins import origin_of  # A local document needs no URL parser.

    return origin_of(url)
