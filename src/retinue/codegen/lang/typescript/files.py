"""Modules: their imports and their index."""

from collections.abc import Mapping, Sequence

from retinue.codegen.document.model import Model
from retinue.codegen.engine.projection import Imports, Snippet
from retinue.codegen.lang.text import BANNER, listed, relative_folder
from retinue.codegen.lang.typescript.syntax import INDENT


class TypeScript:
    separator = "\n\n"

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        """A name is `x`, `type X` or `* as x`."""
        lines = [
            _statement(
                sorted(imports[module]), _specifier(path, module) if module.endswith(".ts") else module
            )
            for module in sorted(imports, key=lambda module: (module.endswith(".ts"), module))
        ]
        return f"// {BANNER}\n\n" + ("".join(lines) + "\n" if lines else "")

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        path = f"{folder}/index.ts"
        lines = [f'export * from "{_specifier(path, module)}";\n' for module in exports]
        return {path: f"// {BANNER}\n\n" + ("".join(lines) or "export {};\n")}


def module_of(model: Model) -> str:
    """Below a generator's folder. The parts of operations are grouped by tag."""
    stem = (model.tag or model.home).slug.replace("_", "-")
    return f"{'operations' if model.tag else 'models'}/{stem}.ts"


def _specifier(origin: str, target: str) -> str:
    """With `.js`, which every kind of module resolution understands."""
    folder, _, file = target.rpartition("/")
    way = relative_folder(origin.rpartition("/")[0], folder)
    return f"{way if way[0] == '.' else f'./{way}'}/{file[:-3]}.js"


def _statement(names: list[str], module: str) -> str:
    if names[0].startswith("*"):
        return f'import {names[0]} from "{module}";\n' + (_statement(names[1:], module) if names[1:] else "")
    keyword = "import"
    if all(name.startswith("type ") for name in names):
        keyword, names = "import type", [name[5:] for name in names]
    braces = f"{{ {names[0]} }}" if len(names) == 1 else listed("{ ", names, " }", INDENT)
    return f'{keyword} {braces} from "{module}";\n'.replace("{ \n", "{\n").replace("\n }", "\n}")
