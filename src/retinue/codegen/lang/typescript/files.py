"""The imports of TypeScript modules, and the index of a folder."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from retinue.codegen.document.model.items import Model
from retinue.codegen.document.model.names import Name
from retinue.codegen.engine.projection import Imports, Projection, Snippet
from retinue.codegen.engine.settings import Package
from retinue.codegen.lang.libraries import TYPESCRIPT
from retinue.codegen.lang.text import BANNER, listed, relative_folder
from retinue.codegen.lang.typescript.syntax import INDENT

if TYPE_CHECKING:
    from retinue.codegen.engine.distribution import Redirect
    from retinue.codegen.engine.packaging import Packager

_IMPORT = r"""(?m)^(?:import|export|})(?:[^\n"'=]* from)? ["']([^."'][^"']*)["']"""
_RELATIVE_IMPORT = r"""(?m)^((?:import|export|})(?:[^\n"'=]* from)? ["'])(\.[^"'\n]*)"""
_IMPORT_NAME = r"(?a)[@#~$\w][@#~$\w.-]*(?:/[\w-][\w.-]*)*"
_SOURCES = (".ts", ".tsx")


class TypeScript:
    separator = "\n\n"
    libraries = TYPESCRIPT
    package_marker = ""

    def is_import_name(self, name: str) -> bool:
        return bool(re.fullmatch(_IMPORT_NAME, name))

    def redirected(self, path: str, source: str, redirect: "Redirect") -> str:
        def statement(found: re.Match[str]) -> str:
            place = redirect(posixpath.normpath(posixpath.join(posixpath.dirname(path), found[2])))
            if not place:
                return found[0]
            name, below = place
            return found[1] + (below if below.startswith("../") else f"{name or '.'}/{below}")

        return re.sub(_RELATIVE_IMPORT, statement, source)

    def imported_by(self, source: str) -> list[str]:
        return re.findall(_IMPORT, source)

    def packager(self, package: Package) -> "Packager":
        from retinue.codegen.lang.typescript.packaging import NpmPackager

        return NpmPackager(package)

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        """Return the banner and the imports. An imported name is `x`, `type X`, `* as x` or `type * as x`."""
        folder = path.rpartition("/")[0]
        lines = [
            _import(folder, module, frozenset(imports[module]))
            for module in sorted(imports, key=lambda module: (module.endswith(_SOURCES), module))
        ]
        return f"// {BANNER}\n\n" + ("".join(lines) + "\n" if lines else "")

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        lines = [f'export * from "{_specifier(folder, module)}";\n' for module in exports]
        return {f"{folder}/index.ts": f"// {BANNER}\n\n" + ("".join(lines) or "export {};\n")}


def module_of(model: Model) -> str:
    """Return the path of a model's module, relative to a generator's folder.

    Models that belong to operations are grouped by tag.
    """
    return f"operations/{file_stem(model.tag)}.ts" if model.tag else f"models/{file_stem(model.home)}.ts"


def import_own(projection: Projection[Any], reference: str, keyword: str = "") -> str:
    """Import the user's `module#name` by a name that no generated one has, and return that name."""
    module, _, name = reference.rpartition("#")
    projection.register(re.sub(r"\.tsx?$", ".js", module), f"{keyword} {name} as {name}$".lstrip())
    return f"{name}$"


@cache
def file_stem(name: Name) -> str:
    return name.kebab


@cache
def _specifier(origin: str, target: str) -> str:
    """Return the specifier by which the folder `origin` imports the file `target`.

    It ends in `.js`, which every kind of module resolution understands.
    """
    folder, _, file = target.rpartition("/")
    path = relative_folder(origin, folder)
    return f"{path if path[0] == '.' else f'./{path}'}/{file.rpartition('.')[0]}.js"


@cache
def _import(folder: str, module: str, names: frozenset[str]) -> str:
    if module.startswith("."):  # one of the user's, from the output folder
        specifier = "../" * (folder.count("/") + 1) + module.removeprefix("./") if folder else module
    else:
        specifier = _specifier(folder, module) if module.endswith(_SOURCES) else module
    return _import_statement(sorted(names), specifier)


def _import_statement(names: list[str], module: str) -> str:
    if names[0].startswith(("*", "type *")):
        rest = _import_statement(names[1:], module) if names[1:] else ""
        return f'import {names[0]} from "{module}";\n{rest}'
    keyword = "import"
    if all(name.startswith("type ") for name in names):
        keyword, names = "import type", [name[5:] for name in names]
    braces = f"{{ {names[0]} }}" if len(names) == 1 else listed("{ ", names, " }", INDENT)
    return f'{keyword} {braces} from "{module}";\n'.replace("{ \n", "{\n").replace("\n }", "\n}")
