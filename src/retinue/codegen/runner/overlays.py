"""Doing a worker's job on an overlaid document, with the result's locations leading to the user's files."""

from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec.structs import replace

from retinue.codegen.document.graphql import is_graphql
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.load.overlays.applying import apply_overlays
from retinue.codegen.document.load.overlays.places import OverlaidPlace
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts, Manifest


def with_overlays(perform: Callable[[Sources], Artifacts], sources: Sources) -> Artifacts:
    try:
        if is_graphql(sources):
            raise DocumentError(f"{min(sources.overlays)}#", "Overlays change OpenAPI, and this is GraphQL.")
        overlaid = apply_overlays(sources)
    except DocumentError as error:
        return Artifacts({}, Manifest(issues=[error.issue], aborted=True))

    @cache
    def place(location: str) -> OverlaidPlace:
        return overlaid.places.find(location) if location.startswith("/") else OverlaidPlace(location)

    def is_in_overlay(location: str) -> bool:
        return location.startswith(tuple(f"{name}#" for name in sources.overlays))

    def located(issue: Issue) -> Issue:
        """Return the issue at its place in the user's files. A broken `$ref` is where it was written."""
        own = place(issue.location)
        reference = own["$ref"].location
        if issue.level == "error" and is_in_overlay(reference) and not is_in_overlay(own.location):
            return replace(issue, location=reference)
        return replace(issue, location=own.location)

    artifacts = perform(overlaid.sources)
    issues = list(dict.fromkeys([*map(located, artifacts.manifest.issues), *overlaid.issues]))
    # Leaving the item out would delete code for a mistake that is the user's to correct.
    if broken := [each for each in issues if each.level == "error" and is_in_overlay(each.location)]:
        return Artifacts({}, Manifest(issues=list(dict.fromkeys(broken + issues)), aborted=True))
    mappings = [replace(each, source=place(each.source).location) for each in artifacts.manifest.mappings]
    # A line shows the keywords as an overlay set them, so that is where its reader should look.
    spans = {
        path: [replace(s, source=place(s.source).edited_at or place(s.source).location) for s in listed]
        for path, listed in artifacts.spans.items()
    }
    manifest = replace(artifacts.manifest, issues=issues, mappings=mappings)
    snapshot = _relocated(artifacts.snapshot, place) if artifacts.snapshot else b""
    return replace(artifacts, manifest=manifest, spans=spans, snapshot=snapshot)


def _relocated(content: bytes, place: Callable[[str], OverlaidPlace]) -> bytes:
    """Return a snapshot whose locations agree with the manifest's, since `sync` matches the two."""
    from retinue.codegen.evolution.storage import dump, load

    if not (snapshot := load(content)):
        return content
    shapes: list[Any] = [*snapshot.operations, *snapshot.models.values()]
    for shape in shapes:
        shapes += [part for _, part in shape.parts()]
    for shape in (*shapes, *snapshot.schemes.values()):
        shape.at = place(shape.at).location
    return dump(snapshot)
