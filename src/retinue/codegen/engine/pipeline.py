"""The engine's one entry point."""

from collections.abc import Callable, Sequence

from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.generation import BuildQueue
from retinue.codegen.engine.libraries import needed_libraries
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.engine.projection import Generator
from retinue.codegen.engine.rendering import Rendering
from retinue.codegen.engine.selection import check_filters
from retinue.codegen.engine.settings import CLIENTS, GRAPHQL, EngineSettings


def to_artifacts(
    document: Sources,
    settings: EngineSettings,
    generators: Sequence[Generator],
    take_snapshot: Callable[[Document], bytes] | None = None,
) -> Artifacts:
    """Parse, generate and render. The same inputs give the same bytes, in any order of the generators."""
    issues: list[Issue] = []
    try:
        packaging = None
        if settings.package:
            from retinue.codegen.engine.packaging import Packaging

            packaging = Packaging(settings.package, generators)
        exact = settings.maps or take_snapshot is not None
        parsed, issues = parse(
            document,
            exact=exact,
            graphql=settings.enrichments.get(GRAPHQL),
            clients=settings.enrichments.get(CLIENTS),
            names=settings.names,
            types=settings.types,
        )
        issues += check_filters(settings, parsed)
        snapshot = take_snapshot(parsed) if take_snapshot else b""
        generation = BuildQueue(parsed, settings, generators)
        if settings.package or settings.layout:
            from retinue.codegen.engine.import_names import import_names

            generation.import_names = import_names(settings, generators)
        keys = generation.run()
        rendering = Rendering(generation, keys, generators)
        contributors = [one for one in generation.involved if one.info in rendering.generators]
        libraries = needed_libraries(rendering.imported, contributors)
        if packaging:
            packaging.apply(generation, rendering, libraries)
        if settings.layout:
            from retinue.codegen.engine.distribution import Distribution

            Distribution(settings.layout, generation, rendering).apply()
        if issues and generators:
            from retinue.codegen.engine.relevance import relevant_issues

            issues = relevant_issues(issues, generation)
    except DocumentError as error:
        return _aborted([error.issue, *issues])
    except RecursionError:
        return _aborted([Issue("error", "", "The document is nested too deeply."), *issues])
    issues += [*generation.issues, *(issue for key in keys for issue in generation.projections[key].issues)]
    files = dict(sorted(rendering.files.items()))
    manifest = Manifest(
        generators=sorted(rendering.generators, key=lambda info: info.name),
        files={path: len(content) for path, content in files.items()},
        results=dict(sorted(generation.results.items())),
        mappings=rendering.mappings,
        issues=sorted(set(issues)),
        libraries=libraries,
    )
    released = settings.package.own_files if settings.package else ()
    return Artifacts(files, manifest, rendering.spans, snapshot, released)


def _aborted(issues: list[Issue]) -> Artifacts:
    return Artifacts({}, Manifest(issues=sorted(set(issues)), aborted=True))
