"""Lists, creates, clones and compares the workspace's generators, without importing any."""

import ast
import os
import shutil
import warnings
from collections.abc import Mapping
from difflib import unified_diff
from functools import cache
from keyword import iskeyword
from pathlib import Path
from pkgutil import iter_modules
from string import Template
from tempfile import mkdtemp
from typing import Literal

import msgspec
from msgspec import Struct

from retinue.codegen.generators.registry import OWN_FOLDER, STOCK, module_name
from retinue.codegen.runner.catalog import (
    STOCK_FOLDER,
    GeneratorCatalog,
    files_below,
    is_valid_name,
    read_files,
)
from retinue.core.digests import digest, digest_of
from retinue.core.errors import ConflictError, NotFoundError, UsageError, suggest
from retinue.services.context.app import AppContext
from retinue.services.context.callers import enclosing_run
from retinue.services.context.trust import is_trusted, trust_written, trusts_all
from retinue.system.files import write_atomically

LANGUAGES = ("python", "typescript", "kotlin")
_ORIGINS = f"{OWN_FOLDER}/.cloned.json"
_STARTERS = Path(__file__).with_name("starters")


class GeneratorListing(Struct, frozen=True):
    name: str
    origin: Literal["stock", "clone", "own"]
    path: str | None
    """The generator's path from the workspace's root, or None for a stock one."""
    edited: bool
    """Whether a clone differs from stock."""
    description: str


class _Origin(Struct, frozen=True):
    version: str
    stock: str
    """The digest of the source that was cloned."""


class GeneratorDiff(Struct, frozen=True):
    name: str
    files: list[str]
    diff: str


def list_generators(app: AppContext) -> list[GeneratorListing]:
    catalog = GeneratorCatalog(str(app.workspace.root))
    return [_entry(catalog, name) for name in sorted({*STOCK, *catalog.own})]


def clone_generator(app: AppContext, name: str) -> GeneratorListing:
    from importlib.metadata import version

    name = _stock_name(name)
    entry = _add(app, name, _stock_source(name))
    origins = _origins(app)
    origins[name] = _Origin(version("retinue"), _stock_digest(name))
    write_atomically(app.workspace.root / _ORIGINS, msgspec.json.format(msgspec.json.encode(origins)) + b"\n")
    return entry


def outdated_clones(app: AppContext) -> dict[str, str]:
    """Return the clones whose stock generator has changed, with the version that each was cloned under."""
    own = GeneratorCatalog(str(app.workspace.root)).own
    cloned = {name: origin for name, origin in _origins(app).items() if name in own and name in _clonable()}
    return {name: origin.version for name, origin in cloned.items() if origin.stock != _stock_digest(name)}


def _origins(app: AppContext) -> dict[str, _Origin]:
    try:
        return msgspec.json.decode(
            app.workspace.own_file(app.workspace.root / _ORIGINS).read_bytes(), type=dict[str, _Origin]
        )
    except (OSError, ValueError):
        return {}


def _stock_digest(name: str) -> str:
    return digest_of({path: digest(content) for path, content in sorted(_stock_source(name).items())})


def shared_code(name: str) -> list[str]:
    """Return the packages that a stock generator shares with others. Each can be cloned too."""
    source = b"".join(_stock_source(name).values()).decode(errors="replace")
    return [each for each in _clonable() if each not in (*STOCK, name) and module_name(each) in source]


def new_generator(app: AppContext, name: str, language: str) -> GeneratorListing:
    name = name.replace("_", "-")
    if name == "registry":
        raise ConflictError(
            "generator_exists", "`registry` is a module of Retinue's.", "Choose another name."
        )
    if name in _clonable():
        hint = f"Choose another name, or run `retinue generators clone {name}`."
        raise ConflictError("generator_exists", f"`{name}` comes with Retinue.", hint)
    is_well_formed = is_valid_name(name) and name.isascii() and name == name.lower() and len(name) <= 64
    if not is_well_formed or iskeyword(name):
        hint = "Use a lowercase letter, then up to 63 lowercase letters, digits and `-`. Avoid keywords."
        raise UsageError("bad_usage", f"A generator cannot be called `{name}`.", hint)
    starter = Template((_STARTERS / f"{language}.py.txt").read_text(encoding="utf-8"))
    source = starter.substitute(name=name, module=module_name(name))
    return _add(app, name, {f"{module_name(name)}.py": source.encode()})


def compare_clones(app: AppContext, name: str | None) -> list[GeneratorDiff]:
    """Return the differences from stock of the named clone, or of all clones."""
    catalog = GeneratorCatalog(str(app.workspace.root))
    if name is None:
        return [_difference(catalog, each) for each in _clonable() if each in catalog.own]
    if name in catalog.own and name not in _clonable():
        raise UsageError("bad_usage", f"`{name}` is your own generator, so there is no stock one to compare.")
    name = _stock_name(name)
    if name not in catalog.own:
        hint = f"Run `retinue generators clone {name}`."
        raise NotFoundError("clone_not_found", f"There is no clone of `{name}` in {OWN_FOLDER}.", hint)
    return [_difference(catalog, name)]


@cache
def _clonable() -> list[str]:
    modules = (module.name for module in iter_modules([STOCK_FOLDER]) if module.name != "registry")
    return sorted({*STOCK, *(module.replace("_", "-") for module in modules)})


def _stock_name(name: str) -> str:
    normalized = name.replace("_", "-")
    if normalized not in _clonable():
        raise NotFoundError(
            "generator_not_found", f"There is no stock generator `{name}`.", suggest(name, STOCK)
        )
    return normalized


def _stock_source(name: str) -> dict[str, bytes]:
    package, module = (
        files_below(f"{STOCK_FOLDER}/{entry}", entry)
        for entry in (module_name(name), f"{module_name(name)}.py")
    )
    return read_files(package or module)


def _own_source(catalog: GeneratorCatalog, name: str) -> dict[str, bytes]:
    files = {path.removeprefix(f"{OWN_FOLDER}/"): place for path, place in catalog.own_files.items()}
    starts = (f"{module_name(name)}/", f"{module_name(name)}.py")
    return read_files({path: place for path, place in files.items() if path.startswith(starts)})


def _entry(catalog: GeneratorCatalog, name: str) -> GeneratorListing:
    if name not in catalog.own:
        return GeneratorListing(name, "stock", None, False, _description(name, _stock_source(name)))
    path = catalog.own[name].removesuffix("/__init__.py")
    description = _description(name, _own_source(catalog, name))
    if name in _clonable():
        return GeneratorListing(name, "clone", path, bool(_difference(catalog, name).files), description)
    return GeneratorListing(name, "own", path, False, description)


def _description(name: str, source: Mapping[str, bytes]) -> str:
    """Return the first line of a generator's docstring."""
    main = source.get(f"{module_name(name)}/__init__.py") or source.get(f"{module_name(name)}.py", b"")
    try:
        with warnings.catch_warnings(action="ignore"):
            text = ast.get_docstring(ast.parse(main)) or ""
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return "(It is not valid Python.)"
    return text.partition("\n")[0].encode(errors="replace").decode()


def _difference(catalog: GeneratorCatalog, name: str) -> GeneratorDiff:
    stock, own = _stock_source(name), _own_source(catalog, name)
    patches = {}
    for path in sorted({*stock, *own}):
        shown = os.fsencode(path).decode(errors="replace")
        before = f"stock/{shown}" if path in stock else os.devnull
        after = f"{OWN_FOLDER}/{shown}" if path in own else os.devnull
        if lines := list(unified_diff(_lines(stock.get(path)), _lines(own.get(path)), before, after)):
            patches[shown] = "".join(lines)
    return GeneratorDiff(name, list(patches), "".join(patches.values()))


def _lines(content: bytes | None) -> list[str]:
    """Split a file into lines with LF ends, so that git's conversion to CRLF is not an edit."""
    return [line.decode("utf-8-sig", errors="replace") + "\n" for line in (content or b"").splitlines()]


def _add(app: AppContext, name: str, source: Mapping[str, bytes]) -> GeneratorListing:
    """Write a generator into the workspace atomically. A trusted workspace stays trusted."""
    root = app.workspace.root
    folder = root / OWN_FOLDER
    (top,) = {path.partition("/")[0] for path in source}
    GeneratorCatalog(str(root)).check_folder()
    for taken in (module_name(name), f"{module_name(name)}.py"):
        if os.path.lexists(folder / taken):
            hint = "Edit it, or delete it to start again."
            raise ConflictError("generator_exists", f"{OWN_FOLDER}/{taken} exists.", hint)
    was_trusted = not trusts_all(app) and is_trusted(app, app.workspace)
    folder.mkdir(parents=True, exist_ok=True)
    staging = Path(mkdtemp(prefix=".draft-", dir=folder))
    try:
        for path, content in source.items():
            (staging / path).parent.mkdir(parents=True, exist_ok=True)
            (staging / path).write_bytes(content)
        (staging / top).rename(folder / top)
    finally:
        shutil.rmtree(staging)
    if was_trusted and not enclosing_run(app):
        trust_written(app, [folder / path for path in source])
    return _entry(GeneratorCatalog(str(root)), name)
