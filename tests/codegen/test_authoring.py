"""A clone must outlive upgrades, so a stock generator may use only what is promised."""

import ast
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

from retinue.codegen import generators
from retinue.codegen.authoring import Projection
from retinue.codegen.generators.registry import STOCK

FOLDER = Path(generators.__file__).parent
CLONABLE = sorted(path.stem for path in FOLDER.iterdir() if path.stem[0] != "_" and path.stem != "registry")
PUBLIC = ("retinue.codegen.authoring", "retinue.codegen.lang.", "retinue.codegen.generators")


def uses(source, own):
    """Each module of Retinue outside the generator, with a name that is taken from it."""
    nodes, modules = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("retinue") for alias in node.names)
        name = node.module or "" if isinstance(node, ast.ImportFrom) else ""
        if name.startswith("retinue") and not f"{name}.".startswith(f"{own}."):
            assert name.startswith(PUBLIC)
            for alias in node.names:
                if isinstance(
                    value := getattr(__import__(name, fromlist=[alias.name]), alias.name), ModuleType
                ):
                    modules[alias.asname or alias.name] = value
                else:
                    yield import_module(name), alias.name
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in modules:
            yield modules[node.value.id], node.attr


@pytest.mark.parametrize("name", CLONABLE)
def test_a_stock_generator_imports_only_what_is_public(name):
    files = [*FOLDER.glob(f"{name}.py"), *FOLDER.glob(f"{name}/**/*.py")]
    used = {use for file in files for use in uses(file.read_text(), f"{generators.__name__}.{name}")}
    assert used
    assert {
        (module.__name__, one) for module, one in used if one not in getattr(module, "__all__", ())
    } == set()


@pytest.mark.parametrize("name", STOCK)
def test_the_manual_names_each_generators_projections(name):
    module = import_module(f"{generators.__name__}.{name.replace('-', '_')}")
    exported = {one: getattr(module, one) for one in module.__all__}
    projections = {one for one, value in exported.items() if Projection in getattr(value, "__mro__", ())}
    manual = (Path(__file__).parents[2] / "docs/reference/generator-api.md").read_text()
    row = manual.partition("## Stock projections")[2].partition(f"| `{name}` |")[2].partition("\n")[0]
    assert projections and set(re.findall(r"`([A-Z]\w+)`", row)) == projections
