"""Waits for the inputs of a generation to change. File events only wake it: the files' state decides."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import watchfiles

from retinue.codegen.runner import limits
from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.documents import document_files
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.gather import FetchScope, gather, graphql_files
from retinue.codegen.runner.generation import Target
from retinue.codegen.runner.inputs import Inputs
from retinue.codegen.runner.places import is_url
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.errors import RetinueError

Targets = dict[str, Target]
_State = dict[str, object]
"""For each file, a value that differs from one version to the next."""


def rounds(start: Path, plan: Callable[[], Targets]) -> Iterator[Targets | RetinueError]:
    """Yield the targets to generate, or the error in finding them: at once, and again after each change."""
    inputs = _Inputs(Workspace.find(start).root, [])
    while True:
        before = inputs.state()
        planned: Targets | RetinueError
        try:
            planned = plan()
            inputs = _Inputs(inputs.root, planned.values())
        except RetinueError as error:
            planned = error
        # Use the earlier state, so that a save in the middle of a round causes another round.
        seen = {path: before.get(path, state) for path, state in inputs.state().items()}
        yield planned
        _wait(inputs, seen)


class _Inputs:
    def __init__(self, root: Path, targets: Iterable[Target]) -> None:
        self.root = root
        self._targets = list(targets)
        self._named = [str(root / SETTINGS_FILE), *(path for each in self._targets for path in _files(each))]

    def state(self) -> _State:
        """Return the inputs' state. Folders are listed again, since a new file in one is a change too."""
        paths = [*self._named]
        installed = [name for each in self._targets for name in each.task.installed]
        for target in self._targets:
            with suppress(UnavailableError):
                paths += graphql_files(target.source).values()
            if documents := target.inputs.documents:
                with suppress(UnavailableError):
                    paths += document_files(documents, target.scope.folder if target.scope else None).values()
        try:
            paths += GeneratorCatalog(str(self.root)).files(installed).values()
        except RetinueError as error:
            return {path: _version(path) for path in paths} | {"": error.message}
        return {path: _version(path) for path in paths}


def _files(target: Target) -> list[str]:
    """Return a schema's local files, including missing ones that it refers to. Nothing is fetched."""
    overlays = tuple(each for each in target.inputs.overlays if not is_url(each))
    if is_url(target.source) or os.path.isdir(target.source) or target.inputs.command:
        return list(overlays)
    scope = FetchScope(target.scope.folder if target.scope else os.sep, lambda: False)
    try:
        sources = gather(target.source, scope, inputs=Inputs(overlays=overlays))
    except RetinueError:
        return [target.source, *overlays]
    names = (name for name in (*sources.files, *sources.failures) if not is_url(name))
    return [target.source, *overlays, *(os.path.join(os.path.dirname(target.source), name) for name in names)]


def _version(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _wait(inputs: _Inputs, seen: _State) -> None:
    while (state := inputs.state()) == seen:
        try:
            for _ in _wakeups(seen):
                if inputs.state() != seen:
                    break
        except (OSError, RuntimeError):  # A folder is gone, or the system has no watches left.
            time.sleep(limits.WATCH_POLL_MILLISECONDS / 1000)
    for _ in range(limits.WATCH_QUIET_TRIES):  # Wait until the save is over.
        time.sleep(limits.WATCH_QUIET_MILLISECONDS / 1000)
        previous, state = state, inputs.state()
        if state == previous:
            return


def _wakeups(paths: Iterable[str]) -> Iterator[object]:
    """Yield on file events and timeouts. Folders are watched, since an editor may replace a file."""
    real = (os.path.realpath(path) for path in paths if path and "\0" not in path)
    return watchfiles.watch(
        *filter(os.path.isdir, set(map(os.path.dirname, real))),
        watch_filter=None,
        recursive=False,
        debounce=limits.WATCH_QUIET_MILLISECONDS,
        rust_timeout=limits.WATCH_POLL_MILLISECONDS,
        yield_on_timeout=True,
    )
