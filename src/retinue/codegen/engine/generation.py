"""Calls the generators and builds what they insert. No result depends on the order in which that happens."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from retinue.codegen.document.graph import dependants
from retinue.codegen.document.issues import Issue
from retinue.codegen.document.model import Document, Model, Operation
from retinue.codegen.engine.enrichments import Enrichments
from retinue.codegen.engine.manifest import Outcome
from retinue.codegen.engine.projection import Generator, NotSupported, Projection, Snippet
from retinue.codegen.engine.selection import is_selected
from retinue.codegen.engine.settings import Settings

Key: TypeAlias = tuple[str, str]
"""An export path and an identifier."""
_Failure: TypeAlias = tuple[Outcome, str]


class Generation:
    def __init__(self, document: Document, settings: Settings, generators: Sequence[Generator]) -> None:
        self.document = document
        self.settings = settings
        self.results: dict[str, dict[str, Outcome]] = {}
        self.issues: list[Issue] = []
        self.projections: dict[Key, Projection[Any]] = {}
        self.code: dict[Key, Snippet] = {}
        self.repeats: dict[object, tuple[Snippet, Projection[Any]]] = {}
        """The code of properties that several objects share, and what it needs."""
        self._generators = generators
        self._enrichments = Enrichments(document, settings, generators)
        self._keys: dict[tuple[type, Model | Operation], Key] = {}
        self._unbuilt: list[Key] = []
        self._failures: dict[Key, _Failure] = {}

    def enrichment(self, generator: str, subject: Model | Operation) -> Any:
        return self._enrichments.get(generator, subject)

    def request(self, projection: type[Projection[Any]], subject: Model | Operation) -> Key:
        """It is built later, so that neither a cycle nor a long chain of inserts recurses."""
        if key := self._keys.get((projection, subject)):
            return key
        key = self._keys[projection, subject] = (
            projection.export_path(subject),
            projection.identifier(subject),
        )
        if (rival := self.projections.get(key)) is None:
            self.projections[key] = projection(self, subject)
            self._unbuilt.append(key)
        elif (theirs := _source(type(rival), rival.subject)) != (ours := _source(projection, subject)):
            both = " and ".join(sorted([theirs, ours]))
            self._failures[key] = "error", f"`{key[1]}` in {key[0]} would be defined twice, by {both}."
        return key

    def run(self) -> list[Key]:
        """The definitions of every item that succeeded."""
        calls = [call for generator in self._generators for call in self._call_for_each_item(generator)]
        while self._unbuilt:
            self._build(self._unbuilt.pop())
        edges = {key: projection.peers for key, projection in self.projections.items()}
        causes = dependants(edges, sorted(self._failures))
        wanted: list[Key] = []
        for generator, item, keys in calls:
            if failed := sorted(causes[key] for key in keys if key in causes):
                self._fail(generator, item, self._failures[failed[0]])
            else:
                wanted += keys
        kept = set(wanted)
        while wanted:
            wanted += (new := edges[wanted.pop()] - kept)
            kept |= new
        return sorted(kept)

    def _call_for_each_item(self, generator: Generator) -> list[tuple[str, Model | Operation, list[Key]]]:
        document, name, calls = self.document, generator.info.name, []
        results = self.results[name] = {}
        items: list[Model | Operation] = []
        if generator.on_model:
            items += document.components
            results |= dict.fromkeys(document.pruned_components, "error")
        if generator.on_operation:
            items += document.operations
            results |= dict.fromkeys(document.pruned_operations, "error")
        for item in items:
            if not is_selected(self.settings, name, item):
                results[_label(item)] = "skipped"
                continue
            for subject in self._enrichments.variants(name, item):
                results[_label(subject)] = "success"
                try:
                    calls.append((name, subject, self._call(generator, subject)))
                except Exception as error:
                    self._fail(name, subject, _failure(error))
        return calls

    def _call(self, generator: Generator, subject: Model | Operation) -> list[Key]:
        keys: list[Key] = []

        def insert(projection: type[Projection[Any]], subject: Model | Operation) -> None:
            keys.append(self.request(projection, subject))

        if isinstance(subject, Model) and generator.on_model:
            generator.on_model(insert, subject)
        elif isinstance(subject, Operation) and generator.on_operation:
            generator.on_operation(insert, subject, self.document.models)
        return keys

    def _build(self, key: Key) -> None:
        projection = self.projections[key]
        try:
            self.code[key] = projection.render(projection.subject)
        except MemoryError:
            raise
        except Exception as error:
            self._failures.setdefault(key, _failure(error))

    def _fail(self, generator: str, item: Model | Operation, failure: _Failure) -> None:
        outcome, message = failure
        self.results[generator][_label(item)] = outcome
        self.issues.append(
            Issue("error" if outcome == "error" else "info", item.at, f"{generator}: {message}")
        )


def _label(item: Model | Operation) -> str:
    label = item.item if isinstance(item, Model) else item.route
    return f"{label} ({item.variant})" if item.variant else label


def _source(projection: type, subject: Model | Operation) -> str:
    return f"{projection.__module__}.{projection.__qualname__} for {subject.name.pascal} at {subject.at}"


def _failure(error: Exception) -> _Failure:
    if isinstance(error, NotSupported):
        return "not_supported", str(error)
    return "error", str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
