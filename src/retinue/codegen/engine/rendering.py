"""Laying definitions out in files, and recording where each came from."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.groups import Api, Tag
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.engine.generation import BuildQueue, Key
from retinue.codegen.engine.libraries import HasLibraries
from retinue.codegen.engine.manifest import GeneratorInfo, Mapping, Span
from retinue.codegen.engine.projection import MARK_END, MARK_START, MARK_TEXT, Generator
from retinue.codegen.limits import PREVIEW_CHARACTERS

_MARK = re.compile(f"{MARK_START}([0-9]+){MARK_TEXT}|{MARK_END}")
# In a file, models come first, and the definitions that list operations come after those.
_ORDER: dict[type, int] = {Operation: 1, Tag: 2, Api: 3}


class Rendering:
    """The files, mappings and spans of a finished `BuildQueue`."""

    def __init__(self, generation: BuildQueue, keys: list[Key], generators: Sequence[Generator]) -> None:
        """Render the sorted `keys`. Raise `DocumentError` if generators disagree about a file."""
        self._generation = generation
        self._headers: dict[str, str] = {}
        self.files: dict[str, bytes] = {}
        self.spans: dict[str, list[Span]] = {}
        self.mappings: list[Mapping] = []
        self.languages: dict[str, type] = {}
        """The class of the language whose definitions each file holds or serves."""
        self.imported: dict[type, set[str]] = defaultdict(set)
        """The modules that each language's files import."""
        self.generators: set[GeneratorInfo] = {generator.info for generator in generators}
        by_path = {path: list(group) for path, group in groupby(keys, key=itemgetter(0))}
        for path, group in by_path.items():
            self.add(path, self._lay_out(path, sorted(group, key=self._position)))
        projections = [generation.projections[key] for key in keys]
        self.generators.update([kind.generator for kind in {type(one) for one in projections}])
        for kind, path, text in {
            (type(one), *item) for one in projections if one.files for item in one.files.items()
        }:
            self.add(path, text)
            self.languages[path] = type(kind.language)
            if isinstance(kind.language, HasLibraries):
                self.imported[type(kind.language)].update(kind.language.imported_by(text))
        exports = {path: [name for _, name in group] for path, group in by_path.items()}
        for path, name in sorted({item for one in projections for item in one.exports}):
            exports.setdefault(path, []).append(name)
        for generator in generation.involved:
            self._index(generator, exports, even_empty=generator in generators)

    def _index(self, generator: Generator, exports: dict[str, list[str]], *, even_empty: bool) -> None:
        for folder in (*generator.folders, *generator.optional_folders):
            inside = {path: names for path, names in exports.items() if path.startswith(f"{folder}/")}
            if inside or (even_empty and folder in generator.folders):
                for path, text in generator.language.index(folder, inside).items():
                    self.add(path, text)
                    self.languages[path] = type(generator.language)

    def move(self, paths: Sequence[str], prefix: str) -> None:
        """Put `prefix` before some files' paths."""
        moved = {path: prefix + path for path in paths}
        self.files = {moved.get(path, path): content for path, content in self.files.items()}
        self.spans = {moved.get(path, path): spans for path, spans in self.spans.items()}
        self.mappings = [replace(one, path=moved.get(one.path, one.path)) for one in self.mappings]

    def edit_imports(self, path: str, edit: Callable[[str], str]) -> None:
        """Edit a run-time file, or the header of any other, whose definitions may hold the schema's text."""
        content = self.files[path]
        old = self._headers[path].encode() if path in self._headers else content
        new = edit(old.decode()).encode()
        self.files[path] = new + content[len(old) :]
        if path in self.spans and (shift := len(new) - len(old)):
            self.spans[path] = [
                replace(one, start=one.start + shift, end=one.end + shift) for one in self.spans[path]
            ]

    def add(self, path: str, text: str) -> None:
        content = text.encode()
        if self.files.setdefault(path, content) != content:
            raise DocumentError("", f"Two generators would write {path} differently.")

    def _position(self, key: Key) -> tuple[object, ...]:
        """Return the key that orders a definition within its file."""
        subject = self._generation.projections[key].subject
        if not isinstance(subject, Model):
            # Each operation's definitions stay together.
            return (_ORDER[type(subject)], subject.name)
        # The parts of an operation stay together.
        return (0, subject.home.pascal if subject.tag else "", *subject.rank)

    def _lay_out(self, path: str, keys: list[Key]) -> str:
        projections = self._generation.projections
        imports = defaultdict(set)
        homes = {name: path for _, name in keys}
        for projection in map(projections.__getitem__, keys):
            for module, name in projection.imports:
                imports[module].add(name)
            for peer in projection.peers:
                module, name = peer
                if homes.setdefault(name, module) != module:
                    both = " and ".join(sorted([module, homes[name]]))
                    raise DocumentError(projection.subject.at, f"{path} needs `{name}` from both {both}.")
                if module != path:
                    imports[module].add(projections[peer].imported_as(name))
        language = projections[keys[0]].language
        self.languages[path] = type(language)
        self.imported[type(language)].update(imports)
        pieces = [language.header(path, imports, self._generation.code[keys[0]])]
        self._headers[path] = pieces[0]
        for key in keys:
            pieces += [self._place(key, pieces), language.separator]
        pieces[-1] = "\n"
        return "".join(pieces)

    def _place(self, key: Key, before: list[str]) -> str:
        """Record a definition's mappings and spans, and return its code without the marks."""
        projection, code = self._generation.projections[key], self._generation.code[key]
        subject = projection.subject
        if projection.marks is not None:
            spans = self.spans.setdefault(key[0], [])
            start = spans[-1].end + len(before[-1].encode()) if spans else len(before[0].encode())
            code = self._unmark(code, projection.marks, start, spans)
            spans.append(Span(start, start + len(code.encode()), subject.at, len(self.mappings)))
        begins = code.rfind("\n", 0, max(0, code.find(key[1]))) + 1
        preview = code[begins : begins + PREVIEW_CHARACTERS]
        generator = projection.generator
        self.mappings.append(
            Mapping(*key, generator.name, subject.at, subject.item, preview, subject.variant)
        )
        for member in projection.members:
            part = self._generation.projections[member].subject
            preview = _MARK.sub("", self._generation.code[member])[:PREVIEW_CHARACTERS]
            name = f"{key[1]}.{member[1]}"
            self.mappings.append(
                Mapping(key[0], name, generator.name, part.at, part.item, preview, part.variant)
            )
        return code

    def _unmark(self, code: str, marks: list[str], offset: int, spans: list[Span]) -> str:
        parts = _MARK.split(code)
        opened: list[tuple[int, str]] = []
        for text, mark in zip(parts[:-1:2], parts[1::2], strict=True):
            offset += len(text.encode())
            if mark is not None:
                opened.append((offset, marks[int(mark)]))
            else:
                start, source = opened.pop()
                spans.append(Span(start, offset, source, len(self.mappings)))
        return "".join(parts[::2])
