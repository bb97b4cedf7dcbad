"""Rules for the source that import-linter and ruff cannot state."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import retinue

SOURCE = Path(retinue.__file__).parent
LIFECYCLE = tuple(f"retinue.services.{name}." for name in ("runs", "effects", "admission", "context"))
KINDS = tuple(f"retinue.services.{name}." for name in ("team", "cluster", "sync"))
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


@cache
def modules():
    def name_of(file):
        return ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")

    return {name_of(file): ast.parse(file.read_text()) for file in sorted(SOURCE.rglob("*.py"))}


def executed(node):
    """Every node below this one, but for those that only a type checker reads."""
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield child
        yield from executed(child)


def imports(module, nodes, known):
    """The known modules that these nodes of a module import."""
    is_package = any(name.startswith(f"{module}.") for name in known)
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in known)
        elif isinstance(node, ast.ImportFrom):
            base = module.rsplit(".", node.level - is_package)[0] if node.level else ""
            origin = ".".join(filter(None, [base, node.module]))
            targets = (f"{origin}.{alias.name}" for alias in node.names)
            yield from (target if target in known else origin for target in targets if origin in known)


def find_cycle(trees):
    graph = {name: set(imports(name, executed(tree), trees)) - {name} for name, tree in trees.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_imports_form_a_cycle_at_run_time():
    assert find_cycle(modules()) is None


@pytest.mark.parametrize(
    ("source", "is_cycle"),
    [
        ("import p.a", True),
        ("from . import a", True),
        ("def late():\n    from p.a import thing", True),
        ("if TYPE_CHECKING:\n    from p.a import Thing", False),
    ],
)
def test_a_cycle_is_found_however_its_import_is_written(source, is_cycle):
    sources = {"p": "", "p.a": "from p import b", "p.b": source}
    assert bool(find_cycle({name: ast.parse(text) for name, text in sources.items()})) is is_cycle


def test_the_lifecycle_imports_no_kind_of_run():
    found = [
        (name, target)
        for name, tree in modules().items()
        if f"{name}.".startswith(LIFECYCLE)
        for target in imports(name, ast.walk(tree), modules())
        if f"{target}.".startswith(KINDS)
    ]
    assert found == []


def test_hosts_reach_the_ledger_only_through_services():
    found = [
        f"{name}:{node.lineno}"
        for name, tree in modules().items()
        if name.startswith("retinue.hosts.")
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in ("ledger", "reader")
    ]
    assert found == []


def test_a_class_name_has_one_meaning():
    """Users clone a generator or import a language as a whole, so each of those is a namespace."""
    homes = defaultdict(list)
    for name, tree in modules().items():
        if not name.startswith(("retinue.codegen.generators.", "retinue.codegen.lang.")):
            for node in tree.body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    homes[node.name].append(name)
    assert {name: found for name, found in homes.items() if len(found) > 1} == {}


def test_every_limit_is_described_beside_its_constant():
    found = [
        f"{name}.{node.targets[0].id}"
        for name, tree in modules().items()
        if name.endswith(".limits")
        for node, following in zip(tree.body, [*tree.body[1:], None], strict=True)
        if isinstance(node, ast.Assign) and not isinstance(following, ast.Expr)
    ]
    assert found == ["retinue.core.limits.KIB", "retinue.core.limits.MIB"]
