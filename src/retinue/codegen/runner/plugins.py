"""Inside the worker: generating with code that is not Retinue's, and saying truly whose each generator is."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from types import ModuleType

from msgspec.structs import replace

from retinue.codegen import generators as stock
from retinue.codegen.document.issues import DocumentError, Issue, Level
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.failures import failure, portable
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.projection import Generator
from retinue.codegen.generators.registry import OWN_FOLDER, STOCK, module_name
from retinue.codegen.runner import limits
from retinue.codegen.runner.guards import guard
from retinue.codegen.runner.jobs import Generate
from retinue.codegen.runner.snapshots import snapshot_taker

_RETINUE = os.path.dirname(os.path.dirname(stock.__path__[0])) + os.sep
# Retinue, and what it reads documents with
_COVERED = ("retinue", "msgspec", "yaml", "yaml_rs", "graphql", "typing_extensions")


class Guests:
    """`folder` holds the workspace's generators under `OWN_FOLDER`, beside the installed ones' packages."""

    def __init__(self, folder: str, installed: Sequence[str], *, may_run: bool) -> None:
        self._folder, self._installed = folder, installed
        self._own = os.path.join(folder, OWN_FOLDER)
        if may_run:
            sys.path.insert(0, self._folder)
            stock.__path__.insert(0, self._own)
        else:
            sys.meta_path.insert(0, self)

    def generate(self, task: Generate, sources: Sources) -> Artifacts:
        with redirect_stdout(_Start()) as printed, redirect_stderr(_Start()) as complained:
            artifacts = self._attempt(task, sources)
        said: list[tuple[Level, str, str]] = [
            ("error", "printed this, though only what `render` returns is written", printed.getvalue()),
            ("warning", "wrote this to standard error", complained.getvalue()),
        ]
        issues = [
            Issue(level, "", portable(f"A generator {what}: {text.strip()}"))
            for level, what, text in said
            if text.strip()
        ]
        manifest = artifacts.manifest
        return replace(artifacts, manifest=replace(manifest, issues=sorted([*manifest.issues, *issues])))

    def is_self_contained(self) -> bool:
        """Whether all that ran is Python's, Retinue's or in the folder. A library may change unseen."""
        return all(
            name.partition(".")[0] in _COVERED or _file(module).startswith(self._folder)
            for name, module in list(sys.modules.items())
            if "-packages/" in _file(module)
        )

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Where users' code may not run, a stock generator must not quietly stand in for it."""
        package, _, module = name.rpartition(".")
        is_own = package == stock.__name__ and self._has(module)
        if is_own or name in {each.partition(".")[0] for each in self._installed}:
            message = f"The generator `{module}` cannot be confined on this system, and the workspace is not"
            raise DocumentError("", f"{message} trusted. Read its source, then run `retinue trust`.")

    def _has(self, module: str) -> bool:
        return any(os.path.exists(f"{self._own}/{module}{end}") for end in (".py", "/__init__.py"))

    def _attempt(self, task: Generate, sources: Sources) -> Artifacts:
        doing = ""
        try:
            loaded = {}
            for name in task.generators:
                doing = f"The generator `{name}` cannot be loaded"
                loaded[name] = self.load(name)
            doing = "A generator failed"
            generators = list(loaded.values())
            involved = _with_peers(generators.copy())
            guard(involved, lambda file: not file.startswith(_RETINUE))
            artifacts = to_artifacts(sources, task.settings, generators, snapshot_taker(task, generators))
            return self._credited(artifacts, involved)
        except MemoryError:
            raise
        except DocumentError as error:
            issue = error.issue
        except BaseException as error:
            _, message, traceback = failure(error)
            issue = Issue("error", "", f"{doing}: {message}", traceback)
        return Artifacts({}, Manifest(issues=[issue], aborted=True))

    def load(self, name: str) -> Generator:
        module = import_module(name if name in self._installed else f"{stock.__name__}.{module_name(name)}")
        generator, file = getattr(module, "GENERATOR", None), portable(_file(module))
        if not isinstance(generator, Generator):
            raise DocumentError("", f"{file} must set `GENERATOR` to a `Generator`.")
        if name in STOCK and generator.info.name != name:
            problem = f"{file} takes the place of `{name}`, so its `GeneratorInfo` must keep that name."
            raise DocumentError("", f"{problem} To have both, rename its module too.")
        return generator

    def _credited(self, artifacts: Artifacts, involved: list[Generator]) -> Artifacts:
        """A generator belongs to the first module that had it. What it says of its package is not asked."""
        homes: dict[int, tuple[Generator, str]] = {}
        for name, module in list(sys.modules.items()):  # a module is listed once it is whole
            if isinstance(generator := getattr(module, "__dict__", {}).get("GENERATOR"), Generator):
                package = OWN_FOLDER if _file(module).startswith(self._own) else name.partition(".")[0]
                homes.setdefault(id(generator), (generator, package))
        packages = {generator.info.name: package for generator, package in homes.values()}
        packages |= {one.info.name: homes[id(one)][1] for one in involved if id(one) in homes}
        others = OWN_FOLDER if os.path.isdir(self._own) else self._installed[0].partition(".")[0]
        infos = [
            replace(info, package=packages.get(info.name, others)) for info in artifacts.manifest.generators
        ]
        return replace(artifacts, manifest=replace(artifacts.manifest, generators=infos))


class _Start(io.StringIO):
    """Keeps the start of what is written to it."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, limits.COMPLAINT_BYTES - self.tell())])
        return len(text)


def _with_peers(generators: list[Generator]) -> list[Generator]:
    named: dict[str, Generator] = {}
    for generator in generators:
        if named.setdefault(generator.info.name, generator) is not generator:
            hint = "Give each a `GeneratorInfo` of its own."
            raise DocumentError("", f"Two generators are called `{generator.info.name}`. {hint}")
        generators += generator.peers
    return list(named.values())


def _file(module: ModuleType) -> str:
    return getattr(module, "__file__", None) or ""
