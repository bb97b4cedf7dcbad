"""Compares two versions of a schema, for `retinue diff`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

from msgspec import Struct

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.evolution.changes import BrokenOperation, Change
from retinue.codegen.evolution.comparison import differences
from retinue.codegen.evolution.shapes import ApiShape
from retinue.codegen.evolution.storage import load
from retinue.codegen.limits import SNAPSHOT_DEPTH
from retinue.codegen.runner.execution import collect, submit
from retinue.codegen.runner.gather import STDIN, gather, gather_documents
from retinue.codegen.runner.inputs import DocumentPatterns, Inputs
from retinue.codegen.runner.jobs import Generate
from retinue.codegen.runner.places import public_name
from retinue.codegen.runner.process import WorkerProcess
from retinue.codegen.runner.revisions import gather_revision, is_revision
from retinue.core.errors import NotFoundError, RetinueError, UsageError
from retinue.core.wording import counted
from retinue.services.codegen.credentials import UserCredentials
from retinue.services.sync import limits
from retinue.services.sync.reporting.changes import bounded_change, change_item, shortened
from retinue.services.sync.reporting.layout import Item, Quoted, Section
from retinue.services.sync.reporting.operations import bounded_operation, broken_section, find_broken

_SNAPSHOT = Generate((), EngineSettings(), snapshot=True)


class SchemaVersion(Struct, frozen=True):
    source: str
    issues: list[Issue]
    """The errors, for which parts were not compared, and the warnings."""


class SchemaDiff(Struct, frozen=True):
    old: SchemaVersion
    new: SchemaVersion
    complete: bool
    """Whether both versions were read in full. If not, there may be further changes."""
    breaking: int
    changes: list[Change]
    broken_operations: list[BrokenOperation] = []
    documents: SchemaVersion | None = None
    """The patterns of the user's GraphQL operations, and the errors for which some were not looked at."""


def diff_schemas(old: str, new: str, environ: Mapping[str, str], documents: Sequence[str] = ()) -> SchemaDiff:
    """Compare two schemas, each a path, a URL, `-` or REVISION:PATH. Each is parsed in a worker."""
    if old == new == STDIN:
        raise UsageError("bad_usage", "Only one of the two schemas can come from standard input.")
    files = _gather_documents(documents) if documents else {}
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(WorkerProcess())) for _ in (old, new)]
        for worker, source in zip(workers, (old, new), strict=True):
            submit(worker, _SNAPSHOT, _gather(source, environ))
        before, old_version = _read(old, collect(workers[0]).artifacts)
        after, new_version = _read(new, collect(workers[1]).artifacts)
    if before.graphql != after.graphql:
        raise UsageError("bad_usage", "One schema is OpenAPI and the other GraphQL.", "Give two of one kind.")
    if documents and not before.graphql:
        raise UsageError("bad_usage", "--documents is for GraphQL, and these schemas are OpenAPI.")
    try:
        found = differences(before, after)
    except RetinueError as error:
        raise UsageError("bad_schema", error.message) from error
    broken, unread = find_broken(before, found, files) if documents else ([], [])
    changes = [one.change for one in found]
    return SchemaDiff(
        old_version,
        new_version,
        complete=not any(one.level == "error" for one in (*old_version.issues, *new_version.issues, *unread)),
        breaking=sum(bool(one.breaks) for one in changes),
        changes=changes,
        broken_operations=broken,
        documents=SchemaVersion(", ".join(documents), unread) if documents else None,
    )


def _gather_documents(patterns: Sequence[str]) -> dict[str, bytes]:
    try:
        return gather_documents(DocumentPatterns(tuple(patterns), os.getcwd()))
    except RetinueError as error:
        raise UsageError("bad_usage", error.message) from error


def _gather(source: str, environ: Mapping[str, str]) -> Sources:
    try:
        if is_revision(source):
            return gather_revision(source, environ)
        return gather(source, inputs=Inputs(credentials=UserCredentials(environ)))
    except (NotFoundError, UsageError):
        raise
    except RetinueError as error:  # exit 1 is kept for changes
        raise UsageError("bad_schema", error.message, error.hint) from error


def _read(source: str, artifacts: Artifacts) -> tuple[ApiShape, SchemaVersion]:
    name = public_name(source)
    issues = [one for one in artifacts.manifest.issues if one.level != "info"]
    if not (shape := load(artifacts.snapshot)):
        reasons = (
            f"{one.location}: {one.message}".removeprefix(": ") for one in issues if one.level == "error"
        )
        raise UsageError(
            "bad_schema", f"Cannot read {name}: {next(reasons, 'Its shape cannot be recorded.')}"
        )
    message = f"This is nested over {SNAPSHOT_DEPTH} levels deep, so it is left out."
    return shape, SchemaVersion(name, [*(Issue("error", at, message) for at in shape.too_deep), *issues])


def diff_sections(diff: SchemaDiff) -> list[Section]:
    """Return the outline of a comparison's report."""
    count = len(diff.changes)
    summary = f"{counted(count, 'change')}, {diff.breaking:,} breaking" if count else "no changes"
    if diff.documents:
        summary += f"; {counted(len(diff.broken_operations), 'operation')} broken"
    if not diff.complete:
        summary = f"incomplete, because of errors; {summary} in what could be read"
    title = (Quoted(diff.old.source), " to ", Quoted(diff.new.source), f": {summary}")
    changes = list(map(bounded_change, diff.changes))
    sections = [
        _issue_section("Not compared, because of errors", diff, "error"),
        broken_section(list(map(bounded_operation, diff.broken_operations))),
        Section(("Breaking changes",), [change_item(one) for one in changes if one.breaks]),
        Section(("Other changes",), [change_item(one) for one in changes if not one.breaks]),
        _issue_section("Compared as read, despite warnings", diff, "warning"),
    ]
    return [Section(title, [], is_heading=True), *(one for one in sections if one.items)]


def _issue_section(title: str, diff: SchemaDiff, level: str) -> Section:
    items = list(_issue_items(diff, level))
    shown = items[: limits.REPORTED_ERRORS]
    return Section((title,), shown, len(items) - len(shown), is_minor=level != "error")


def _issue_items(diff: SchemaDiff, level: str) -> Iterator[Item]:
    """Yield an item for each message, with its first place. Those of the newer version come first."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for version in filter(None, (diff.new, diff.old, diff.documents)):
        for issue in (one for one in version.issues if one.level == level):
            groups.setdefault(issue.message, []).append((version.source, issue.location))
    for message, ((source, location), *others) in groups.items():
        place = ("at ", Quoted(shortened(location)), " ") if location else ()
        more = f", and {counted(len(others), 'more place')}" if others else ""
        yield Item((Quoted(shortened(message)),), (*place, "in ", Quoted(source), more))
