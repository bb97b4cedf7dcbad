"""Builds one API's report: what changed, which definitions that touches, and which lines use them."""

import posixpath
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from retinue.codegen.engine.settings import Layout
from retinue.codegen.evolution.comparison import differences
from retinue.codegen.evolution.findings import Difference
from retinue.codegen.evolution.shapes import ApiShape
from retinue.codegen.evolution.storage import load
from retinue.codegen.runner.report import Origin
from retinue.core.errors import RetinueError
from retinue.services.sync import limits
from retinue.services.sync.generated.baseline import Baseline
from retinue.services.sync.reporting.changes import bounded_change, shortened
from retinue.services.sync.reporting.operations import bounded_operation, find_broken
from retinue.services.sync.reporting.report import ApiReport, ChangedDefinition, ChangedFile, LeftOut, Use
from retinue.services.sync.reporting.unproven import with_unproven
from retinue.services.sync.uses.search import affects_code, find_uses
from retinue.services.sync.uses.sources import SourceFiles
from retinue.services.sync.uses.vocabulary import Vocabulary

_NO_SNAPSHOT = (
    "There was no snapshot of the earlier API to compare with. Commit {}.retinue/shape.json for next time."
)
_OLD_SNAPSHOT = (
    "An earlier release took the snapshot, so response headers, security schemes and discriminators "
    "are not compared this time."
)


def assess(
    name: str,
    folder: str,
    before: Baseline,
    after: Baseline,
    origins: Sequence[Origin],
    sources: Callable[[], SourceFiles],
    documents: Callable[[], dict[str, bytes]] = dict,
    layout: Layout | None = None,
) -> ApiReport:
    """Build one API's report. `folder` is the output's path from the root, with a trailing slash."""
    kinds = {
        path: one.kind
        for path in sorted({*before.files, *after.files})
        if (one := _changed_file(path, before, after))
    }
    files = tuple(ChangedFile(posixpath.normpath(folder + path), kind) for path, kind in kinds.items())
    report = ApiReport(name=name, files=files)
    if before.snapshot and before.snapshot == after.snapshot:
        return _bounded(report)
    old, new = load(before.snapshot), load(after.snapshot)
    if not (old and new):
        return _bounded(replace(report, compared=False, notes=(_NO_SNAPSHOT.format(folder),)))
    try:
        found = differences(old, new)
    except RetinueError as error:
        return _bounded(replace(report, compared=False, notes=(str(error),)))
    definitions = {*_touched_definitions(found, origins), *_removed_definitions(found, old, before, origins)}
    touched = [
        replace(one, path=posixpath.normpath(folder + one.path)) for one in definitions if one.path in kinds
    ]
    report = replace(report, definitions=tuple(sorted(touched, key=lambda one: (one.path, one.name))))
    if old.roots and new.roots and found:
        # Generating has already reported the files that cannot be parsed.
        report = replace(report, broken_operations=tuple(find_broken(old, found, documents())[0]))
    if old.edition < new.edition:
        report = replace(report, notes=(_OLD_SNAPSHOT,))
    if any(map(affects_code, found)):
        generated = [posixpath.normpath(folder + path) for path in {*before.files, *after.files}]
        search = find_uses(old, new, found, sources(), folder.rstrip("/"), generated, layout)
        places = search.places
        # What this repository uses comes first, so that it is never what is left out.
        used = {id(one) for _, one in places}
        found.sort(key=lambda one: (not one.change.breaks, id(one) not in used))
        places.sort(key=lambda pair: not pair[1].change.breaks)
        uses = (
            Use(
                shortened(at.path),
                at.line,
                shortened(sources().line(at.path, at.line)),
                shortened(one.change.sentence),
                bool(one.change.breaks),
            )
            for at, one in places[: limits.REPORTED_USES]
        )
        left_out = LeftOut(uses=max(0, len(places) - limits.REPORTED_USES))
        report = replace(report, uses=tuple(uses), notes=(*report.notes, *search.notes), left_out=left_out)
        report = with_unproven(report, search.doubts, sources())
    return _bounded(replace(report, changes=tuple(one.change for one in found)))


def _changed_file(path: str, before: Baseline, after: Baseline) -> ChangedFile | None:
    old, new = before.files.get(path), after.files.get(path)
    if old == new:
        return None
    if old and new:
        return ChangedFile(path, "changed")
    return ChangedFile(path, "removed" if old else "added")


def _touched_definitions(found: Sequence[Difference], origins: Sequence[Origin]) -> list[ChangedDefinition]:
    """Return the generated definitions that come from a changed part of the API."""
    homes = {home for one in found for home in one.homes}
    changes = (one.change for one in found if one.change.part == "operation")
    new_ids = {name for one in changes if one.kind in ("added", "renamed") for name in one.operations}
    return [
        ChangedDefinition(one.path, one.definition, one.generator)
        for one in origins
        if (one.source in homes or one.item in new_ids)
        and not one.definition.rpartition(".")[2].startswith("_")
    ]


def _removed_definitions(
    found: Sequence[Difference], old: ApiShape, before: Baseline, origins: Sequence[Origin]
) -> list[ChangedDefinition]:
    """Return the generated definitions that were removed.

    Manifests are not committed, so the names that the old files defined stand in for one.
    """
    lost = {anchor.what for one in found for anchor in one.anchors if anchor.how == "names"}
    vocabulary = Vocabulary(old)
    kept = {(one.path, one.definition.rpartition(".")[2]) for one in origins}
    return [
        ChangedDefinition(path, name, "")
        for path, names in before.declared.items()
        for name in names
        if (path, name) not in kept and not lost.isdisjoint(vocabulary.sources(name))
    ]


def _bounded(report: ApiReport) -> ApiReport:
    """Cut a report's lists and texts to their limits, and count what is left out."""
    changes = report.changes[: limits.REPORTED_CHANGES]
    dropped = report.changes[limits.REPORTED_CHANGES :]
    notes = [shortened(note) for note in report.notes[: limits.REPORTED_ERRORS]]
    if len(report.notes) > len(notes):
        notes.append(f"And {len(report.notes) - len(notes):,} more such notes.")
    return replace(
        report,
        changes=tuple(map(bounded_change, changes)),
        broken_operations=tuple(map(bounded_operation, report.broken_operations[: limits.REPORTED_BROKEN])),
        files=report.files[: limits.REPORTED_FILES],
        definitions=report.definitions[: limits.REPORTED_FILES],
        notes=tuple(notes),
        left_out=replace(
            report.left_out,
            changes=len(dropped),
            breaking=sum(bool(one.breaks) for one in dropped),
            broken_operations=len(report.broken_operations[limits.REPORTED_BROKEN :]),
            files=len(report.files[limits.REPORTED_FILES :]),
            definitions=len(report.definitions[limits.REPORTED_FILES :]),
        ),
    )
