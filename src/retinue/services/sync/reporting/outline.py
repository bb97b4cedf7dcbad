"""The outline of a report: its sections in order, independent of the output format."""

from collections.abc import Iterator

from retinue.core.wording import counted
from retinue.services.fixing.checks import Check
from retinue.services.sync.reporting.changes import change_item
from retinue.services.sync.reporting.layout import Item, Quoted, Section, quoted
from retinue.services.sync.reporting.operations import broken_section
from retinue.services.sync.reporting.report import ApiReport, SyncReport, UnprovenPlace

_DOUBTS = {
    "use": "uses the old name",
    "name": "has the old name",
    "request": "sends a value that cannot be seen into",
    "file": "is in a file that was not searched in full",
}


def sections(report: SyncReport) -> Iterator[Section]:
    for api in report.apis:
        yield from (one for one in _api_sections(api) if one.items or one.is_heading)
    if report.checks:
        yield Section(("Checks",), list(map(_check, report.checks)), is_heading=True)
    if report.agent and report.attempts:
        title = (Quoted(report.agent), f" was asked {counted(report.attempts, 'time')}, and edited ")
        edited = [Item((Quoted(path),)) for path in report.edited]
        files = counted(len(edited) + report.more_edited, "file")
        yield Section((*title, files), edited, report.more_edited, is_heading=True)
    if report.flags:
        flags = [
            Item(
                (
                    f"{one.kind.replace('_', ' ')}: ",
                    Quoted(f"{one.path}:{one.line}" if one.line else one.path),
                ),
                quoted([one.text]),
            )
            for one in report.flags
        ]
        yield Section(("Look at these edits",), flags, is_heading=True)


def result_section(report: SyncReport) -> Section:
    """Return the section that gives the sync's result."""
    notes = [Item((Quoted(note),)) for note in report.notes]
    if report.commit:
        notes.append(Item(("Committed as ", Quoted(report.commit[:12]))))
    return Section((f"Result: {report.result or 'not finished'}",), notes, is_heading=True)


def unproven_section(api: ApiReport) -> Section:
    return Section(("Unproven places",), list(map(_unproven, api.unproven)), api.left_out.unproven)


def _api_sections(api: ApiReport) -> Iterator[Section]:
    left_out = api.left_out
    remarks = [Item((Quoted(note),)) for note in api.notes]
    if api.marked:
        remarks.append(Item((f"Marked as checked by a comment: {counted(api.marked, 'place')}.",)))
    if api.error:
        remarks.insert(0, Item(("Error:",), block=api.error))
    yield Section((Quoted(api.name), f": {_summary(api)}"), remarks, is_heading=True)
    yield Section(
        ("Breaking changes",), [change_item(one) for one in api.changes if one.breaks], left_out.breaking
    )
    yield broken_section(api.broken_operations, left_out.broken_operations)
    lines: dict[tuple[str, int, str], list[str]] = {}
    unproven = {(one.path, one.line, one.text, change) for one in api.unproven for change in one.changes}
    for use in api.uses:
        if (use.path, use.line, use.text, use.change) not in unproven:
            lines.setdefault((use.path, use.line, use.text), []).append(use.change)
    uses = [
        Item((Quoted(f"{path}:{line}"), ": ", Quoted(text)), quoted(changes, "; "))
        for (path, line, text), changes in lines.items()
    ]
    yield Section(("Hand-written lines that use what changed",), uses, left_out.uses)
    yield unproven_section(api)
    ejected = [Item((Quoted(one.path), f" {one.advice}")) for one in api.ejected]
    yield Section(("Ejected files to look at",), ejected, left_out.ejected)
    others = [change_item(one) for one in api.changes if not one.breaks]
    yield Section(("Other changes",), others, left_out.changes - left_out.breaking)
    names: dict[str, list[str]] = {}
    for definition in api.definitions:
        names.setdefault(definition.path, []).append(definition.name)
    touched = [Item((Quoted(path), ": ", *quoted(defined))) for path, defined in names.items()]
    yield Section(("Generated definitions that it touches",), touched, left_out.definitions, is_minor=True)
    files = [Item((f"{one.kind} ", Quoted(one.path))) for one in api.files]
    yield Section(("Generated files",), files, left_out.files, is_minor=True)


def _unproven(place: UnprovenPlace) -> Item:
    more = f" and {place.more_changes:,} more" if place.more_changes else ""
    return Item(
        (Quoted(f"{place.path}:{place.line}"), ": ", Quoted(place.text)),
        (f"{_DOUBTS[place.kind]}: ", *quoted(place.changes, "; "), more),
    )


def _summary(api: ApiReport) -> str:
    changes = len(api.changes) + api.left_out.changes
    files = len(api.files) + api.left_out.files
    if not (changes or files):
        return "could not be regenerated" if api.error else "unchanged"
    counts = f"{counted(changes, 'change')}, {api.breaking:,} breaking" if changes else "no change in the API"
    return f"{counts if api.compared else 'not compared'}; {counted(files, 'generated file')} changed"


def _check(check: Check) -> Item:
    state = "passed" if check.passed else "failed" if check.ran else "did not run"
    return Item(
        (Quoted(check.name), f" {state}: ", Quoted(check.command)), block="" if check.passed else check.output
    )
