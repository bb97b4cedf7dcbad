"""Running plugins, the generators that are not Retinue's, inside the worker."""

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
# Retinue, and the libraries that it reads documents with
_COVERED_BY_CACHE_KEY = ("retinue", "msgspec", "yaml", "yaml_rs", "graphql", "typing_extensions")


class PluginLoader:
    """Loads and runs plugins.

    `folder` holds the workspace's generators under `OWN_FOLDER`, beside the packages of installed ones.
    """

    def __init__(self, folder: str, installed: Sequence[str], *, may_run: bool) -> None:
        self._folder, self._installed = folder, installed
        self._own = os.path.join(folder, OWN_FOLDER)
        if may_run:
            sys.path.insert(0, self._folder)
            stock.__path__.insert(0, self._own)
        else:
            sys.meta_path.insert(0, self)

    def generate(self, task: Generate, sources: Sources) -> Artifacts:
        """Run the task, and report anything that a generator printed as an issue."""
        with redirect_stdout(_BoundedBuffer()) as printed, redirect_stderr(_BoundedBuffer()) as errors:
            artifacts = self._attempt(task, sources)
        outputs: list[tuple[Level, str, str]] = [
            ("error", "printed this, though only what `render` returns is written", printed.getvalue()),
            ("warning", "wrote this to standard error", errors.getvalue()),
        ]
        issues = [
            Issue(level, "", portable(f"A generator {what}: {text.strip()}"))
            for level, what, text in outputs
            if text.strip()
        ]
        manifest = artifacts.manifest
        return replace(artifacts, manifest=replace(manifest, issues=sorted([*manifest.issues, *issues])))

    def is_self_contained(self) -> bool:
        """Return whether all the code that ran is Python's, Retinue's or in the folder.

        Any other library may change without the cache's key changing.
        """
        return all(
            name.partition(".")[0] in _COVERED_BY_CACHE_KEY or _file(module).startswith(self._folder)
            for name, module in list(sys.modules.items())
            if "-packages/" in _file(module)
        )

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Refuse to import a plugin that may not run, so that no stock generator silently replaces it."""
        package, _, module = name.rpartition(".")
        is_own = package == stock.__name__ and self._has(module)
        if is_own or name in {each.partition(".")[0] for each in self._installed}:
            message = f"The generator `{module}` cannot be confined on this system, and the workspace is not"
            raise DocumentError("", f"{message} trusted. Read its source, then run `retinue trust`.")

    def _has(self, module: str) -> bool:
        return any(os.path.exists(f"{self._own}/{module}{end}") for end in (".py", "/__init__.py"))

    def _attempt(self, task: Generate, sources: Sources) -> Artifacts:
        stage = ""
        try:
            loaded = {}
            for name in task.generators:
                stage = f"The generator `{name}` cannot be loaded"
                loaded[name] = self.load(name)
            stage = "A generator failed"
            generators = list(loaded.values())
            involved = _with_peers(generators.copy())
            guard(involved, lambda file: not file.startswith(_RETINUE))
            artifacts = to_artifacts(sources, task.settings, generators, snapshot_taker(task, generators))
            return self._with_packages(artifacts, involved)
        except MemoryError:
            raise
        except DocumentError as error:
            issue = error.issue
        except BaseException as error:
            _, message, traceback = failure(error)
            issue = Issue("error", "", f"{stage}: {message}", traceback)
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

    def _with_packages(self, artifacts: Artifacts, involved: list[Generator]) -> Artifacts:
        """Set each generator's package from the first module that defines it, whatever it declares."""
        homes: dict[int, tuple[Generator, str]] = {}
        for name, module in list(sys.modules.items()):  # a module is listed once it is fully imported
            generator = getattr(module, "__dict__", {}).get("GENERATOR")
            if isinstance(generator, Generator):
                package = OWN_FOLDER if _file(module).startswith(self._own) else name.partition(".")[0]
                homes.setdefault(id(generator), (generator, package))
        packages = {generator.info.name: package for generator, package in homes.values()}
        packages |= {one.info.name: homes[id(one)][1] for one in involved if id(one) in homes}
        others = OWN_FOLDER if os.path.isdir(self._own) else self._installed[0].partition(".")[0]
        infos = [
            replace(info, package=packages.get(info.name, others)) for info in artifacts.manifest.generators
        ]
        return replace(artifacts, manifest=replace(artifacts.manifest, generators=infos))


class _BoundedBuffer(io.StringIO):
    """A text stream that keeps only the start of what is written to it."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, limits.COMPLAINT_BYTES - self.tell())])
        return len(text)


def _with_peers(generators: list[Generator]) -> list[Generator]:
    """Return the generators and all their peers. Raise `DocumentError` if two share a name."""
    named: dict[str, Generator] = {}
    for generator in generators:
        if named.setdefault(generator.info.name, generator) is not generator:
            hint = "Give each a `GeneratorInfo` of its own."
            raise DocumentError("", f"Two generators are called `{generator.info.name}`. {hint}")
        generators += generator.peers
    return list(named.values())


def _file(module: ModuleType) -> str:
    return getattr(module, "__file__", None) or ""
