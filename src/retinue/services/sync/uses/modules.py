"""Resolves imports to files, and finds the files that could depend on the generated code."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import DecodeError, Struct, json

from retinue.codegen.engine.settings import Layout
from retinue.services.sync.uses.sources import SourceFiles, language_of

_INDEXES = ("__init__", "index")
_SHARED_WITH_FOLDER = (*_INDEXES, "conftest")
_PACKAGE = re.compile(rb"^\s*package\s+([\w.`]+)", re.MULTILINE)
_WORD = re.compile(rb"[\w\x80-\xff]+")


class _NpmPackage(Struct):
    name: str
    exports: dict[str, str | dict[str, str]]


class Modules:
    """The workspace's modules.

    Each is `language:address`, where the address is a path without its extension, or a Kotlin package.
    """

    def __init__(
        self, sources: SourceFiles, output: str, generated: Iterable[str], layout: Layout | None
    ) -> None:
        self._sources = sources
        outputs = layout.outputs.values() if layout else ()
        self._outputs = {output, *(one.folder for one in outputs)}
        self._named = sorted({(one.name, one.folder) for one in outputs if one.name}, reverse=True)
        """The import names of the generators' folders. Of two that begin alike, the longer is first."""
        generated = list(generated)
        manifest = posixpath.join(output, "package.json")
        self._entry_points = _entry_points(sources.content(manifest), output) if manifest in generated else {}
        own = {path for path in generated if language_of(path)}
        self._folders = set(map(posixpath.dirname, own))
        self.generated = {self.of(path) for path in own if not path.endswith(".kt")}
        folders = {
            posixpath.dirname(path): path
            for path in own
            if path.endswith(".kt") and (sources.root / path).exists()
        }
        self.generated_packages = {self.of(path) for path in folders.values()}
        self.files: dict[str, list[str]] = defaultdict(list)
        for path in sources.paths:
            if path not in own:
                self.files[self.of(path)].append(path)
        self._known = {*self.files, *self.generated}
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        for module in self._known.copy():
            language, _, address = module.partition(":")
            steps = address.split("/")
            first = 1 if language == "python" else len(steps)  # In Python, every folder is a package.
            for end in range(first, len(steps) + 1):
                whole = f"{language}:{'/'.join(steps[:end])}"
                self._known.add(whole)
                for start in range(end):
                    self._by_ending[f"{language}:{'/'.join(steps[start:end])}"].add(whole)

    def of(self, path: str) -> str:
        """Return the module that a file belongs to."""
        language, stem = language_of(path), posixpath.splitext(path)[0]
        if language == "kotlin":
            found = _PACKAGE.search(self._sources.content(path))
            return f"kotlin:{found[1].decode().replace('`', '') if found else ''}"
        return f"{language}:{posixpath.dirname(stem) if posixpath.basename(stem) in _INDEXES else stem}"

    def inside(self, module: str, name: str) -> str | None:
        """Return the submodule `name` of a package, if there is one."""
        if module.startswith("kotlin:"):
            inner = f"{module}.{name}".replace(":.", ":")
            is_known = any(f"{one}.".startswith(f"{inner}.") for one in self.generated_packages)
            return inner if is_known else None
        inner = f"{module}/{name}".replace(":/", ":")
        return inner if module.startswith("python:") and inner in self._known else None

    def resolve(self, importer: str, name: str) -> str | None:
        language, folder = language_of(importer), posixpath.dirname(importer)
        if language == "kotlin":
            return f"kotlin:{name}"
        if language == "typescript" and name in self._entry_points:
            return self._entry_points[name]
        if module := self._in_named_folder(language, name):
            return module
        if language == "python":
            level = len(name) - len(name.lstrip("."))
            start = "./" + "../" * (level - 1) if level else ""
            name = start + name[level:].replace(".", "/")
        elif language_of(name):
            name = posixpath.splitext(name)[0]
        if name.startswith("."):
            address = posixpath.normpath(posixpath.join(folder, name))
            return f"{language}:{'' if address == '.' else address}".removesuffix("/index")
        for ending in [name] if language == "python" else _aliased(name.removesuffix("/index")):
            found = [
                one for one in self._by_ending.get(f"{language}:{ending}", ()) if self._may_start(one, ending)
            ]
            if found:
                near = f"{language}:{importer}"
                return max(
                    sorted(found), key=lambda one: (len(posixpath.commonprefix([one, near])), -len(one))
                )
        return None

    def dependents(self) -> list[str]:
        """Return the files that mention a generated module, or the module of another such file."""
        by_word: dict[tuple[str | None, bytes], list[str]] = defaultdict(list)
        by_folder = defaultdict(list)
        for path in (path for paths in self.files.values() for path in paths):
            language = language_of(path)
            for word in set(_WORD.findall(self._sources.content(path))):
                by_word[language, word].append(path)
            folder = path
            while folder:
                folder = posixpath.dirname(folder)
                by_folder[language, folder].append(path)
        depth = max(output.count("/") for output in self._outputs) + 1
        tops = {module for module in self.generated if module.count("/") <= depth}
        starts = (*self._outputs, *(name for name, _ in self._named))
        tops |= {f"{module.partition(':')[0]}:{start}" for module in tops for start in starts}
        tops |= self.generated_packages
        tops |= {f"typescript:{name}" for name in self._entry_points}
        pending = [path for module in tops for path in by_word.pop(_import_word(module), ())]
        # An ejected file imports its neighbours by their names alone.
        pending += [
            path
            for paths in self.files.values()
            for path in paths
            if posixpath.dirname(path) in self._folders
        ]
        found: set[str] = set()
        while pending:
            path = pending.pop()
            if path not in found:
                found.add(path)
                pending += by_word.pop(_import_word(self.of(path)), ())
                if posixpath.splitext(posixpath.basename(path))[0] in _SHARED_WITH_FOLDER:
                    pending += by_folder.pop((language_of(path), posixpath.dirname(path)), ())
        return sorted(found)

    def _in_named_folder(self, language: str | None, name: str) -> str | None:
        """Return the module that an import reaches through the import name of a generator's folder."""
        separator = "." if language == "python" else "/"
        for alias, folder in self._named:
            if f"{name}{separator}".startswith(alias + separator):
                address = folder + name.removeprefix(alias).replace(separator, "/")
                if language == "typescript" and language_of(address):
                    address = posixpath.splitext(address)[0]
                if (module := f"{language}:{address}".removesuffix("/index")) in self._known:
                    return module
        return None

    def _may_start(self, module: str, ending: str) -> bool:
        """Return whether an absolute import can name this module. In Python, none starts inside a package."""
        above = module.partition(":")[2].removesuffix(ending)
        return not (
            module.startswith("python:") and above and (self._sources.root / above / "__init__.py").exists()
        )


def _entry_points(manifest: bytes, output: str) -> dict[str, str]:
    """Return the module that each name of the output's npm package stands for."""
    try:
        package = json.decode(manifest, type=_NpmPackage)
    except DecodeError:
        return {}
    built = {
        key: entry.get("default", "") for key, entry in package.exports.items() if isinstance(entry, dict)
    }
    return {
        package.name + key[1:]: f"typescript:{posixpath.join(output, *path.split('/')[2:-1])}"
        for key, path in built.items()
    }


def _aliased(name: str) -> list[str]:
    """Return the path endings that a name such as `@/api/hooks` may stand for. A single word is a library."""
    first, _, rest = name.partition("/")
    if first[:1] in "@~#$":
        return [one for one in (name[1:].lstrip("/"), rest) if one]
    return [name] if rest else []


def _import_word(module: str) -> tuple[str, bytes]:
    """Return a module's language, and a word that every import of it contains."""
    language, _, address = module.partition(":")
    return language, (_WORD.findall(address.encode(errors="replace")) or [b"import"])[-1]
