"""Calling the generators and building what they insert. No result depends on the order of either."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.codegen.document.graph import dependants
from retinue.codegen.document.issues import Issue
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.groups import Api
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.document.model.names import fingerprint
from retinue.codegen.engine.enrichments import Enrichments
from retinue.codegen.engine.failures import GeneratorFailure, failure
from retinue.codegen.engine.manifest import Outcome
from retinue.codegen.engine.projection import AnySubject, ClientGuide, Generator, Member, Projection, Snippet
from retinue.codegen.engine.selection import Unread, is_selected
from retinue.codegen.engine.settings import EngineSettings

Key: TypeAlias = tuple[str, str]
"""An export path and an identifier."""


class _Call(Struct, gc=False):
    generator: str
    subject: AnySubject
    keys: list[Key]


class BuildQueue:
    """Builds each requested projection once, and records the outcome for each item."""

    def __init__(self, document: Document, settings: EngineSettings, generators: Sequence[Generator]) -> None:
        self.document = document
        self.settings = settings
        self.results: dict[str, dict[str, Outcome]] = {}
        self.issues: list[Issue] = []
        self.covered: set[str] = set()
        """The locations of the items that are in the output, or would be if a generator had not failed."""
        self.apis: dict[str, Api] = {}
        """The operations that each generator served."""
        self.import_names: dict[str, str] = {}
        """The name by which users import each client, where the settings give one."""
        self._guides: dict[tuple[str, str], ClientGuide] = {}
        self.projections: dict[Key, Projection[Any]] = {}
        self.code: dict[Key, Snippet] = {}
        self.repeats: dict[object, tuple[Snippet, Projection[Any]]] = {}
        """The code of properties that several objects share, with a projection that holds its imports."""
        self._generators = generators
        self.involved = _with_peers(generators)
        self.enrichments = Enrichments(document, settings, self.involved)
        self._keys: dict[tuple[type, AnySubject], Key] = {}
        self._unbuilt: list[Key] = []
        self._failures: dict[Key, GeneratorFailure] = {}

    def request(self, projection: type[Projection[Any]], subject: AnySubject) -> Key:
        """Queue a projection and return its key. Building it later keeps cycles and chains from recursing."""
        if key := self._keys.get((projection, subject)):
            return key
        key = self._keys[projection, subject] = (
            projection.export_path(subject),
            projection.identifier(subject),
        )
        existing = self.projections.get(key)
        if existing is None:
            self.projections[key] = projection(self, subject)
            self._unbuilt.append(key)
            return key
        sources = {_source(type(existing), existing.subject), _source(projection, subject)}
        if len(sources) > 1:
            both = " and ".join(sorted(sources))
            self._failures[key] = GeneratorFailure(
                "error", f"`{key[1]}` in {key[0]} would be defined twice, by {both}."
            )
        return key

    def build(self, key: Key) -> Snippet:
        """Return a projection's code. If rendering fails, the code is empty and all that needs it fails."""
        if key not in self.code:
            projection, self.code[key] = self.projections[key], ""
            try:
                self.code[key] = projection.render(projection.subject)
            except MemoryError:
                raise
            except Exception as error:
                self._failures.setdefault(key, failure(error))
        return self.code[key]

    def run(self) -> list[Key]:
        """Call the generators, and return the sorted keys of the definitions that successful items need."""
        calls = self._build_and_filter(
            [call for one in self._generators for call in self._call_for_each_item(one)]
        )
        calls += self._build_and_filter(
            [call for one in self._generators for call in self._call_for_api(one, calls)]
        )
        kept: set[Key] = set()
        wanted = {key for call in calls for key in call.keys}
        while wanted:
            kept |= wanted
            found = [self.projections[key] for key in wanted]
            wanted = set().union(*[one.peers for one in found], *[one.required for one in found]) - kept
        listing = {one.info.name for one in self._generators if one.on_api}
        self.covered.update(call.subject.at for call in calls if call.keys or call.generator in listing)
        self.covered.update(self.projections[key].subject.at for key in kept)
        return sorted(
            [key for key, one in self.projections.items() if key in kept and not isinstance(one, Member)]
        )

    def client_guides(self, imports: Mapping[str, str]) -> list[ClientGuide]:
        """Ask each client that is being generated how it is used, once for each import name."""
        guides = []
        for client in self.involved:
            name = client.info.name
            if not (client.on_readme and client.on_examples and name in self.apis):
                continue
            module = imports.get(name) or self.import_names.get(name, "")
            if (name, module) not in self._guides:
                projection = Projection(self, self.apis[name])
                sections, examples = client.on_readme(projection, module), client.on_examples(projection)
                self._guides[name, module] = ClientGuide(name, sections, examples)
            guides.append(self._guides[name, module])
        return guides

    def settle(self, broken: Unread) -> bool:
        """Return whether some generator selects a broken item. For the others, record it as skipped."""
        is_wanted = False
        for generator in self._generators:
            name = generator.info.name
            if not (generator.on_model if broken.name else generator.on_operation):
                continue
            if is_selected(self.settings, name, broken):
                is_wanted = True
            elif broken.label in self.results[name]:
                self.results[name][broken.label] = "skipped"
        return is_wanted

    def _build_and_filter(self, calls: list[_Call]) -> list[_Call]:
        """Build all that is queued. Return the calls that succeeded, and record the others as failed."""
        while self._unbuilt:
            self.build(self._unbuilt.pop())
        if not self._failures:
            return calls
        edges = {key: [*one.peers, *one.required, *one.members] for key, one in self.projections.items()}
        causes = dependants(edges, sorted(self._failures))
        succeeded = []
        for call in calls:
            if failed := sorted(causes[key] for key in call.keys if key in causes):
                self._fail(call.generator, call.subject, self._failures[failed[0]])
            else:
                succeeded.append(call)
        return succeeded

    def _call_for_api(self, generator: Generator, calls: list[_Call]) -> list[_Call]:
        if not (generator.on_api or generator.on_readme):
            return []
        served = (call.subject for call in calls if call.generator == generator.info.name)
        api = self.apis[generator.info.name] = Api.of(one for one in served if isinstance(one, Operation))
        return self._call(generator, api)

    def _call_for_each_item(self, generator: Generator) -> list[_Call]:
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
            for subject in self.enrichments.variants(name, item):
                results[_label(subject)] = "success"
                calls += self._call(generator, subject)
        return calls

    def _call(self, generator: Generator, subject: Model | Operation | Api) -> list[_Call]:
        """Call the generator for one subject. Return the call in a list, which is empty if it failed."""
        call = _Call(generator.info.name, subject, [])

        def insert(projection: type[Projection[Any]], subject: AnySubject) -> None:
            call.keys.append(self.request(projection, subject))

        try:
            if isinstance(subject, Model) and generator.on_model:
                generator.on_model(insert, subject)
            elif isinstance(subject, Operation) and generator.on_operation:
                generator.on_operation(insert, subject, self.document.models)
            elif isinstance(subject, Api) and generator.on_api:
                generator.on_api(insert, subject)
        except Exception as error:
            self._fail(call.generator, subject, failure(error))
            return []
        return [call]

    def _fail(self, generator: str, item: AnySubject, cause: GeneratorFailure) -> None:
        outcome, message, traceback = cause
        self.results[generator][_label(item)] = outcome
        if outcome == "error":
            self.covered.add(item.at)
        self.issues.append(
            Issue("error" if outcome == "error" else "info", item.at, f"{generator}: {message}", traceback)
        )


def _with_peers(generators: Sequence[Generator]) -> list[Generator]:
    named = {
        one.info.name: one for generator in generators for one in [*_with_peers(generator.peers), generator]
    }
    return [named[name] for name in sorted(named)]


def _label(item: AnySubject) -> str:
    label = item.route if isinstance(item, Operation) else item.item
    return f"{label} ({item.variant})" if item.variant else label


def _source(projection: type, subject: AnySubject) -> str:
    """Describe a projection and its subject, for the message about a name that is defined twice."""
    if isinstance(subject, Model | Operation):
        which = f"at {subject.at}"
    else:
        which = f"with the operations {fingerprint(' '.join(one.name.pascal for one in subject.operations))}"
    return f"{projection.__module__}.{projection.__qualname__} for {subject.name.pascal} {which}"
