"""The manifest as it is written: the engine's part, with what only the host knows."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from retinue.codegen.document.issues import Issue
from retinue.codegen.engine.manifest import GeneratorInfo, Library, Outcome
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.jobs import Confinement
from retinue.codegen.runner.ownership import Changes, EjectedFile

Results = dict[str, dict[str, dict[str, dict[str, Outcome]]]]


class Origin(Struct, frozen=True):
    """A definition, and what it came from."""

    path: str
    definition: str
    generator: str
    source: str
    item: str
    variant: str


class Stamp(Struct, frozen=True, kw_only=True):
    """The part of a generation's report that is known when it starts."""

    trace_id: str
    span_id: str
    deployment_id: str | None
    region: str | None
    source: str
    output: str
    start: datetime

    @classmethod
    def now(cls, trace_id: str, source: str, output: str, environ: Mapping[str, str]) -> "Stamp":
        return cls(
            trace_id=trace_id,
            span_id=os.urandom(8).hex(),
            deployment_id=_text(environ.get("RETINUE_DEPLOYMENT_ID", "")) or None,
            region=_text(environ.get("RETINUE_REGION", "")) or None,
            source=_text(source),
            output=_text(output),
            start=datetime.now(UTC),
        )


class Report(Stamp, frozen=True, kw_only=True):
    """The record of one generation, as it is written to manifest.json."""

    end: datetime
    cached: bool
    aborted: bool
    confinement: Confinement | None
    """How the worker was confined. For a cached result, that is the worker which made it."""
    generators: list[GeneratorInfo]
    issues: list[Issue]
    changes: Changes
    """The changes that were made to the output folder, or with `--check` those that would be."""
    files: dict[str, int]
    results: Results
    """Outcomes by trace id, span id, generator and item."""
    previews: dict[str, dict[str, str]]
    """The start of each definition's code, by path and definition."""
    mappings: list[Origin]
    libraries: list[Library] = []
    """The libraries that the output needs."""
    ejected: list[EjectedFile] = []

    @property
    def failed(self) -> bool:
        return any(issue.level == "error" for issue in self.issues)


def report(
    stamp: Stamp, result: Result, changes: Changes, *, cached: bool, ejected: Sequence[EjectedFile] = ()
) -> Report:
    manifest = result.artifacts.manifest
    previews: dict[str, dict[str, str]] = {}
    for each in manifest.mappings:
        previews.setdefault(each.path, {})[each.definition] = each.preview
    return Report(
        **{name: getattr(stamp, name) for name in stamp.__struct_fields__},
        end=datetime.now(UTC),
        cached=cached,
        aborted=manifest.aborted,
        confinement=result.confinement,
        generators=manifest.generators,
        libraries=manifest.libraries,
        issues=manifest.issues,
        changes=changes,
        ejected=list(ejected),
        files={path: len(content) for path, content in result.artifacts.files.items()},
        results={stamp.trace_id: {stamp.span_id: manifest.results}},
        previews=previews,
        mappings=[
            Origin(each.path, each.definition, each.generator, each.source, each.item, each.variant)
            for each in manifest.mappings
        ],
    )


def _text(name: str) -> str:
    """Replace any invalid Unicode, which a name from the system may hold."""
    return name.encode(errors="replace").decode()
