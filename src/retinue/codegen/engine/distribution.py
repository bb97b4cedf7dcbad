"""Sending generators' files to folders of their own, which import each other by name."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Protocol, TypeAlias, runtime_checkable

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.engine.generation import BuildQueue
from retinue.codegen.engine.rendering import Rendering
from retinue.codegen.engine.settings import Layout

Redirect: TypeAlias = Callable[[str], tuple[str, str] | None]
"""Takes an imported path from the output, and returns None if the import stays as it is. Otherwise it returns
a folder's import name and the path below that folder, or no name and the path from the importing file."""
_Entry: TypeAlias = tuple[type, str]
"""A language, and the path of a folder or file that moves as a whole, without its extension."""


@runtime_checkable
class HasImportNames(Protocol):
    """A language whose generated files import each other by relative paths."""

    @property
    def package_marker(self) -> str:
        """The file that each folder with the language's code needs, or empty."""
        ...

    def is_import_name(self, name: str) -> bool: ...

    def redirected(self, path: str, source: str, redirect: Redirect) -> str:
        """Return a file's source, with its relative imports changed as `redirect` says."""
        ...


class Distribution:
    """Moves a rendering's files to the folders of a layout. Raises `DocumentError` if that cannot work."""

    def __init__(self, layout: Layout, generation: BuildQueue, rendering: Rendering) -> None:
        self._layout, self._rendering = layout, rendering
        self._generators = {one.info.name: one for one in generation.involved}
        languages = [one.language for one in generation.involved]
        self._languages: dict[type, HasImportNames] = {
            type(one): one for one in languages if isinstance(one, HasImportNames)
        }
        self._names = self._import_names()
        self._declared: dict[_Entry, set[str]] = defaultdict(set)
        for name, one in self._generators.items():
            for path in (*one.folders, *one.optional_folders, *one.support):
                self._declared[type(one.language), _top(path)].add(name)
        self._owners = self._find_owners(generation)
        self._imports: dict[str, dict[str, str]] = defaultdict(dict)
        """The folders that each folder imports, each with an example."""

    def apply(self) -> None:
        rendering = self._rendering
        paths: dict[str, list[str]] = defaultdict(list)
        markers: dict[str, str] = {}
        texts = {
            one.package_marker: rendering.files.pop(one.package_marker).decode()
            for one in self._languages.values()
            if one.package_marker in rendering.files
        }
        for path in sorted(rendering.files):
            kind = rendering.languages[path]
            folder = self._folder_of(self._owners.get(self._entry(kind, path), ""))
            paths[self._layout.prefix(folder)].append(path)
            if language := self._languages.get(kind):
                redirect = partial(self._redirect, kind, folder, path)
                rendering.edit_imports(path, partial(language.redirected, path, redirect=redirect))
                if language.package_marker in texts:
                    markers[self._layout.prefix(folder) + language.package_marker] = language.package_marker
        self._refuse_cycles()
        for prefix, moved in paths.items():
            rendering.move(moved, prefix)
        for path, marker in markers.items():
            rendering.add(path, texts[marker])

    def _entry(self, kind: type, path: str) -> _Entry:
        """Return what a path moves with. A file may leave a folder that is no package and has no owner."""
        language = self._languages.get(kind)
        if not language or language.package_marker or (kind, _top(path)) in self._declared:
            return kind, _top(path)
        return kind, posixpath.splitext(path)[0]

    def _folder_of(self, generator: str) -> str:
        own = self._layout.outputs.get(generator)
        return own.folder if own else self._layout.output

    def _import_names(self) -> dict[tuple[type, str], str]:
        """Return the name by which each language imports each folder."""
        names: dict[tuple[type, str], str] = {}
        folders: dict[tuple[type, str], str] = {}
        for generator, own in sorted(self._layout.outputs.items()):
            if generator not in self._generators:
                known = ", ".join(self._generators)
                raise DocumentError("", f"`outputs.{generator}` is not among the generators in use: {known}.")
            kind, key = type(self._generators[generator].language), f"`outputs.{generator}.import`"
            if not own.name:
                continue
            if kind not in self._languages:
                raise DocumentError("", f"{key} is only for Python and TypeScript. Leave it out.")
            if not self._languages[kind].is_import_name(own.name):
                raise DocumentError("", f"{key} is {own.name!a}, which {kind.__name__} cannot import by.")
            if (other := names.setdefault((kind, own.folder), own.name)) != own.name:
                raise DocumentError("", f"{key} is `{own.name}`, but {own.folder} is `{other}` already.")
            if (other := folders.setdefault((kind, own.name), own.folder)) != own.folder:
                raise DocumentError("", f"{key} is `{own.name}`, which is the name of {other} already.")
        return names

    def _find_owners(self, generation: BuildQueue) -> dict[_Entry, str]:
        """Return the generator of each entry: the one that declares it, or else one that writes to it."""
        present = {self._entry(kind, path) for path, kind in self._rendering.languages.items()}
        writers: dict[_Entry, set[str]] = defaultdict(set)
        for (path, _), one in generation.projections.items():
            for written in (path, *one.files):
                if written in self._rendering.files:
                    writers[self._entry(type(one.language), written)].add(one.generator.name)
        owners = {}
        for entry in sorted(present & {*writers, *self._declared}, key=lambda entry: entry[1]):
            names = sorted(self._declared.get(entry) or writers[entry])
            if len(set(map(self._folder_of, names))) > 1:
                both = " and ".join(f"`{name}`" for name in names)
                raise DocumentError("", f"{both} share `{entry[1]}`, so `outputs` must give them one folder.")
            owners[entry] = names[0]
        return owners

    def _redirect(self, kind: type, folder: str, path: str, target: str) -> tuple[str, str] | None:
        if owner := self._owners.get(self._entry(kind, target)):
            home = self._folder_of(owner)
            if home == folder:
                return None
            if (kind, home) not in self._names:
                raise DocumentError(
                    "",
                    f"{folder}/{path} imports the code of `{owner}` from {home}, which has no name. "
                    f"Give `outputs.{owner}` a `folder` and an `import`.",
                )
            self._imports[folder].setdefault(home, f"{path} imports {target}")
            return self._names[kind, home], target
        # The user's own module, which is named from the output folder.
        module = posixpath.normpath(f"{self._layout.output}/{target}")
        for (language, home), name in self._names.items():
            if language is kind and home != folder and module.startswith(f"{home}/"):
                self._imports[folder].setdefault(home, f"{path} imports {target}")
                return name, module.removeprefix(f"{home}/")
        floor = "/_" * (module.count("../") + 1)  # The module may lie above the workspace.
        return "", posixpath.relpath(f"{floor}/{module}", posixpath.dirname(f"{floor}/{folder}/{path}"))

    def _refuse_cycles(self) -> None:
        try:
            TopologicalSorter(self._imports).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            steps = [f"{one} needs {other} ({self._imports[one][other]})" for one, other in pairwise(cycle)]
            message = f"`outputs` makes a cycle: {', and '.join(steps)}. Move one of those generators."
            raise DocumentError("", message) from None


def _top(path: str) -> str:
    top, slash, _ = path.partition("/")
    return top if slash else top.partition(".")[0]
