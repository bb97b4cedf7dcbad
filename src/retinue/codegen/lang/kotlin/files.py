"""Kotlin files and packages. `kotlin/models/Pet.kt` is in the subpackage `models` of the root package."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal

from msgspec import Struct

from retinue.codegen.engine.projection import Imports, Projection, Snippet, Subject
from retinue.codegen.lang.kotlin.syntax import escaped
from retinue.codegen.lang.libraries import KOTLIN
from retinue.codegen.lang.text import BANNER

_IMPORT = r"(?m)^import ([\w.]+)"
# `header` receives only imports, so the root package is passed as the single import from this pseudo-module.
_ROOT = "package"
_PACKAGE = re.compile(r"(?!(?:java|kotlin)(?:\.|$))[A-Za-z]\w*(?:\.[A-Za-z]\w*)*", re.ASCII)


class Options(Struct, frozen=True):
    package: str = "api"
    """The root package of the generated code."""
    jackson: Literal[2, 3] = 2
    """The major version of Jackson. Spring Boot 4 has 3."""

    def __post_init__(self) -> None:
        if not _PACKAGE.fullmatch(self.package):
            raise ValueError("`package` must be a name like com.example.shop, outside `java` and `kotlin`")


class Kotlin:
    separator = "\n\n"
    libraries = KOTLIN

    def imported_by(self, source: str) -> list[str]:
        return re.findall(_IMPORT, source)

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        (root,) = imports[_ROOT]
        own_package = _package_of(root, path)
        lines = {
            f"import {package}.{name}\n"
            for module, names in imports.items()
            if (package := _package_of(root, module) if module.endswith(".kt") else module) != own_package
            and module != _ROOT
            for name in names
        }
        return "".join([_file_header(own_package), *sorted(lines), "\n" if lines else ""])

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        return {}


LANGUAGE = Kotlin()


class KotlinProjection(Projection[Subject]):
    """The base class of Kotlin definitions.

    They all go under the `package` option of the `kotlin` generator, which must be among the `peers`.
    """

    language = LANGUAGE

    def definition(self, subject: Subject) -> Snippet:
        """Return the definition's code. Subclasses implement this in place of `render`."""
        raise NotImplementedError

    def render(self, subject: Subject) -> Snippet:
        self.register(_ROOT, self._root)
        return self.definition(subject)

    def publish_kotlin(self, path: str, source: str) -> None:
        """Add a run-time file to the output.

        `source` must have no package line, and imports generated code from the placeholder package `ROOT`.
        """
        self.publish(path, _runtime_file(self._root, path, source))

    @property
    def _root(self) -> str:
        options: Options = self.options_of("kotlin")
        return _escaped_package(options.package)


@cache
def _escaped_package(package: str) -> str:
    return ".".join(map(escaped, package.split(".")))


def _package_of(root: str, path: str) -> str:
    return ".".join([root, *path.split("/")[1:-1]])


def _file_header(package: str) -> str:
    return f"// {BANNER}\n\npackage {package}\n\n"


@cache
def _runtime_file(root: str, path: str, source: str) -> str:
    return _file_header(_package_of(root, path)) + source.replace("import ROOT.", f"import {root}.")
