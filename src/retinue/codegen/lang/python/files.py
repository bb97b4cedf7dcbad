"""The imports of Python modules, and packages that import each name on first use."""

import keyword
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from retinue.codegen.engine.projection import Imports, Projection, Snippet
from retinue.codegen.engine.settings import Package
from retinue.codegen.lang.libraries import PYTHON
from retinue.codegen.lang.python.syntax import INDENT
from retinue.codegen.lang.text import BANNER, indented, relative_folder

if TYPE_CHECKING:
    from retinue.codegen.engine.distribution import Redirect
    from retinue.codegen.engine.packaging import Packager

_IMPORT = r"(?m)^ *(?:from(?= \S+ import )|import(?= \S+(?: as \w+)?(?:$|  #))) (\w[\w.]*)"
_LINE_CHARACTERS = 88
_DIGITS = re.compile("[0-9]+")
_LAZY_PACKAGE = '''
"""Each name is imported on first use. `__init__.pyi` lists them for type checkers."""

from importlib import import_module

_NAMES = {
%s}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)  # noqa: PLE0605


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
'''


class Python:
    separator = "\n\n\n"
    libraries = PYTHON
    package_marker = "__init__.py"

    def is_import_name(self, name: str) -> bool:
        parts = name.split(".")
        is_valid = all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
        return is_valid and parts[0] not in sys.stdlib_module_names

    def redirected(self, path: str, source: str, redirect: "Redirect") -> str:
        from retinue.codegen.lang.python.redirection import redirected

        return redirected(path, source, redirect)

    def imported_by(self, source: str) -> list[str]:
        return re.findall(_IMPORT, source)

    def packager(self, package: Package) -> "Packager":
        from retinue.codegen.lang.python.packaging import PythonPackager

        return PythonPackager(package)

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        """Return the banner and the imports, in isort's layout.

        An imported name is `x`, `x as y`, or `* as y` for the module itself.
        """
        # In order: `__future__`, the standard library, other libraries, generated modules.
        blocks: list[dict[str, set[str]]] = [{}, {}, {}, {}]
        for module, names in imports.items():
            if not module.endswith(".py"):
                is_standard = module.partition(".")[0] in sys.stdlib_module_names
                block = 0 if module == "__future__" else 1 if is_standard else 2
                blocks[block][module] = names
                continue
            for name in names:
                source = _relative_module(path.rpartition("/")[0], module)
                if name.startswith("*"):
                    stem = source.rpartition(".")[2]
                    source, name = source.removesuffix(stem), stem + name[1:]
                blocks[3].setdefault(source, set()).add(name)
        statements = (_import_block(block) for block in blocks if block)
        gap = "\n" if first.startswith(("class ", "def ", "async def ", "@")) else ""
        lint = "" if path.isascii() else "# ruff: noqa: N999\n"  # the rule that a module's name is ASCII
        return "\n".join([f"# {BANNER}\n{lint}", *statements, gap])

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        path = f"{folder}/__init__.py"
        modules = {_relative_module(folder, module): names for module, names in exports.items()}
        table = "".join(f'{INDENT}"{module}": "{" ".join(names)}",\n' for module, names in modules.items())
        stub = [
            _import_statement(module, {f"{name} as {name}"})
            for module in sorted(modules, key=_module_order)
            for name in sorted(modules[module], key=_name_order)
        ]
        return {
            "__init__.py": f"# {BANNER}\n",
            path: f"# {BANNER}{_LAZY_PACKAGE % table}",
            f"{path}i": "".join([f"# {BANNER}\n", *(["\n"] if stub else []), *stub]),
        }


def import_own(projection: Projection[Any], path: str) -> Snippet:
    """Import the module of the user's type by a name that no field or model has, and return the type."""
    module, _, name = path.rpartition(".")
    alias = f"_{module.replace('.', '_').lstrip('_')}"
    projection.register(module, f"* as {alias}")
    return f"{alias}.{name}"


@cache
def _relative_module(origin: str, target: str) -> str:
    """Return the relative module name by which the folder `origin` imports the file `target`."""
    folder, _, file = target.rpartition("/")
    steps = [step for step in relative_folder(origin, folder).split("/") if step != "."]
    return "." * (1 + steps.count("..")) + ".".join([*(step for step in steps if step != ".."), file[:-3]])


def _import_block(block: Mapping[str, set[str]]) -> str:
    whole, named = [], []
    for module in sorted(block, key=_module_order):
        aliases = {name for name in block[module] if name[0] == "*"}
        whole += [f"import {module}{alias[1:]}\n" for alias in sorted(aliases)]
        if names := block[module] - aliases:
            named.append(_import_statement(module, names))
    return "".join(whole + named)


def _import_statement(module: str, names: set[str]) -> str:
    ordered = sorted(names, key=_name_order) if len(names) > 1 else list(names)
    if len(names) > 1 and (renamed := [[name] for name in ordered if " as " in name]):
        groups = filter(None, [*renamed, [name for name in ordered if " as " not in name]])
        in_order = sorted(groups, key=lambda group: _name_order(group[0]))
        return "".join(_import_statement(module, set(group)) for group in in_order)
    if len(line := f"from {module} import {', '.join(ordered)}") <= _LINE_CHARACTERS:
        return line + "\n"
    lines = indented(",\n".join(ordered), INDENT)
    return f"from {module} import (\n{lines},\n)\n"


@cache
def _module_order(module: str) -> tuple[int, str]:
    name = module.lstrip(".")
    return len(name) - len(module), _natural_key(name)


@cache
def _name_order(name: str) -> tuple[int, str]:
    """Return isort's sort key: constants, then classes, then other names."""
    if name.isupper() and len(name) > 1:
        return 0, _natural_key(name)
    return 1 if name[0].isupper() else 2, _natural_key(name)


@cache
def _natural_key(name: str) -> str:
    """Return a sort key in which numbers compare by value.

    Numbers with a leading zero come first, and compare digit by digit.
    """
    return _DIGITS.sub(lambda run: f"{run[0]}!" if run[0][0] == "0" else f"1{run[0]:0>20}", name.lower())
