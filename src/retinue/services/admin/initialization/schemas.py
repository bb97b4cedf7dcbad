"""Finding a repository's schemas."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.load.text import UnreadableTextError, as_text
from retinue.codegen.runner import limits
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.core.errors import RetinueError
from retinue.services.admin.initialization.renames import propose_renames
from retinue.services.admin.initialization.tree import RepositoryFiles, is_test
from retinue.tools.workspace.opening import read_up_to

_VERSION = re.compile(r"""(?:openapi|swagger)["']?\s*:\s*["']?[23]""")
_DEFINITION = re.compile(
    r"^[ \t]*(?:extend +)?(?:(?:type|input|enum|interface) +\w+\s*(?:[{@]|implements)|union +\w+\s*[=@])"
    r"|^(?:scalar +\w|directive +@|schema\s*[{@])",
    re.M,
)
# The signs of a GraphQL schema's root file, with the surest first
_ROOTS = (re.compile(r"^[ \t]*type +Query\b", re.M), re.compile(r"^schema\s*[{@]", re.M), _DEFINITION)


class FoundSchema(Struct, frozen=True):
    source: str
    """The schema's file. For GraphQL, it may also be a folder or a pattern."""
    kind: Literal["openapi", "graphql"]
    title: str = ""
    renames: dict[str, str] = {}
    """The `names.operations` table that cleans its ids."""


def find_schemas(tree: RepositoryFiles) -> list[FoundSchema]:
    texts = dict(_candidates(tree))
    graphql = {path: text for path, text in texts.items() if path.suffix.lower() in EXTENSIONS}
    documents = {path: text for path, text in texts.items() if path not in graphql}
    return [*_openapi(tree, documents), *_graphql(tree, graphql)]


def _candidates(tree: RepositoryFiles) -> Iterator[tuple[PurePosixPath, str]]:
    deadline = time.monotonic() + limits.SURVEY_SECONDS
    bytes_left = limits.DOCUMENT_BYTES
    for path in tree.files:
        suffix = path.suffix.lower()
        if suffix not in (".json", ".yaml", ".yml", *EXTENSIONS) or is_test(path):
            continue
        if time.monotonic() > deadline:
            tree.note(f"The search for schemas ran out of time at {path}.")
            return
        with suppress(OSError, DocumentError, UnreadableTextError):
            text = as_text(read_up_to(tree.root / path, bytes_left))
            if (_DEFINITION if suffix in EXTENSIONS else _VERSION).search(text):
                bytes_left -= len(text)
                yield path, text


def _openapi(tree: RepositoryFiles, texts: dict[PurePosixPath, str]) -> list[FoundSchema]:
    roots: dict[PurePosixPath, FoundSchema] = {}
    parts: set[PurePosixPath] = set()
    for path, text in texts.items():
        if path in parts or any(path.with_suffix("") == other.with_suffix("") for other in roots):
            continue  # It is part of another document, or the same one in another format.
        if len(roots) >= limits.SURVEY_APIS:
            tree.note(f"Only the first {limits.SURVEY_APIS} OpenAPI documents were taken.")
            break
        try:
            document = decode(text.encode(), "", [])
        except (DocumentError, UnreadableTextError):
            document = None
        if isinstance(document, dict) and _is_document(document):
            info = document.get("info")
            title = info.get("title") if isinstance(info, dict) else ""
            roots[path] = FoundSchema(
                str(path), "openapi", title if isinstance(title, str) else "", propose_renames(document)
            )
            parts |= _referred_to(tree, path)
        elif document is None or re.search(f"^{_VERSION.pattern}", text, re.M):
            tree.note(f"{path} looks like a schema, but is not a whole one. Try `retinue convert` on it.")
    return [schema for path, schema in roots.items() if path not in parts]


def _is_document(document: dict[str, object]) -> bool:
    version = str(document.get("openapi") or document.get("swagger"))
    has_content = not document.keys().isdisjoint(("paths", "components", "definitions", "webhooks"))
    return version.startswith(("2", "3")) and has_content


def _referred_to(tree: RepositoryFiles, path: PurePosixPath) -> set[PurePosixPath]:
    try:
        sources = gather(str(tree.root / path), FetchScope(str(tree.root), lambda: False))
    except RetinueError:
        return set()
    return {PurePosixPath(os.path.normpath(path.parent / name)) for name in sources.files} - {path}


def _graphql(tree: RepositoryFiles, texts: dict[PurePosixPath, str]) -> Iterator[FoundSchema]:
    """Group GraphQL files into schemas. Each file belongs with the nearest one that defines the queries."""
    signs = ([path for path, text in texts.items() if sign.search(text)] for sign in _ROOTS)
    roots = next(signs) or next(signs) or next(signs)[:1]
    if len(roots) > limits.SURVEY_APIS:
        tree.note(f"Only the first {limits.SURVEY_APIS} GraphQL schemas were taken.")
    groups = {root: [root] for root in roots[: limits.SURVEY_APIS]}
    for path in texts.keys() - roots:
        groups[max(groups, key=lambda root: len(shared_folder([root, path]).parts))].append(path)
    for root, files in groups.items():
        folder = shared_folder(files)
        if len(files) == 1:
            source = root
        elif all((path.parent, path.suffix) == (folder, root.suffix) for path in files):
            source = folder / f"*{root.suffix}"
        else:
            source = folder
        yield FoundSchema(str(source), "graphql")


def shared_folder(files: list[PurePosixPath]) -> PurePosixPath:
    return PurePosixPath(os.path.commonpath([path.parent for path in files]))
