"""Installs, enables, disables and removes extensions. None of this runs their code."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from retinue.config.extensions import files
from retinue.config.extensions.manifest import own_programs, read_manifest
from retinue.config.extensions.store import Installed, Store
from retinue.config.source import Source, refuse_misnamed
from retinue.core.errors import ConflictError, NotFoundError, StorageError, UsageError
from retinue.core.runs.run import PANE
from retinue.core.settings.extensions import MANIFEST_FILE, ExtensionManifest
from retinue.drivers.registry import BUILT_IN
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run, require_person
from retinue.services.context.outbox import Outbox
from retinue.system.files import write_atomically
from retinue.system.locks import Lock

CHANGE_LOCK_SECONDS = 30
"""How long a change waits for another process that is changing the extensions. Then it fails."""


def install(app: AppContext, given: Path, commands: Collection[str]) -> Installed:
    """Install an extension, replacing any of the same name. `commands` lists the built-in commands."""
    require_person(app, "install an extension")
    folder = Path(os.path.realpath(given.parent if given.name == MANIFEST_FILE else given))
    refuse_misnamed(folder / MANIFEST_FILE, ".yaml", ".yml", ".json")
    if not os.path.lexists(folder / MANIFEST_FILE):
        hint = "Give the folder of an extension. Clone or unpack it first."
        raise NotFoundError("extension_not_found", f"There is no {given / MANIFEST_FILE}.", hint)
    providers = [*BUILT_IN, PANE]
    source = Source.read(folder / MANIFEST_FILE)
    manifest = read_manifest(source, commands, providers)
    names = files.listing(folder)
    with _changing(app) as store:
        previous = next((each for each in store.readable() if each.name == manifest.name), None)
        enabled = not previous or previous.enabled
        if enabled:
            _refuse_conflicts(store, manifest)
        copy = store.copies / f"{manifest.name}.{os.urandom(4).hex()}"
        files.copy(folder, names, copy)
        # Check the copy, since it lacks the excluded files and the source may have changed meanwhile.
        if read_manifest(Source.read(copy / MANIFEST_FILE), commands, providers) != manifest:
            raise ConflictError("extension_changed", f"{source.path} changed meanwhile.", "Try again.")
        for _, program in own_programs(manifest):
            (copy / program).chmod(0o700)
        origin = str(folder).encode(errors="replace").decode()
        extension = Installed(manifest, origin, copy.name, files.hashes(copy), files.stamp(copy), enabled)
        if previous and previous.approved == extension.sha256:
            extension = replace(extension, approved=previous.approved)
        return _save(store, extension)


def candidate(app: AppContext, name: str) -> Installed:
    """Return the extension that `enable` would enable."""
    require_person(app, "enable an extension")
    store = Store(app.folders)
    store.require(name)
    extension = store.read(name)
    if refusal := store.refusal(extension):
        raise refusal
    return extension


def enable(app: AppContext, name: str, sha256: str | None = None) -> Installed:
    """Enable an extension. Its hooks are approved too if `sha256`, the hash that the user saw, is given."""
    Store(app.folders).require(name)
    with _changing(app) as store:
        extension = candidate(app, name)
        _refuse_conflicts(store, extension.manifest)
        if sha256 is not None:
            require_hooks(extension)
            if sha256.strip().lower() != extension.sha256:
                message = f"The SHA-256 of `{name}` is {extension.sha256}, which is not the one given."
                raise ConflictError("extension_changed", message, f"Look at {store.folder(extension)} again.")
            extension = replace(extension, approved=extension.sha256)
        return _save(store, replace(extension, enabled=True))


def require_hooks(extension: Installed) -> None:
    if not extension.manifest.hooks:
        raise UsageError("bad_usage", f"`{extension.name}` has no hooks.", "Enable it with no flag.")


def disable(app: AppContext, name: str, *, only_hooks: bool) -> Installed:
    require_outside_run(app, "disable an extension")
    Store(app.folders).require(name)
    with _changing(app) as store:
        extension = store.read(name)
        return _save(store, replace(extension, enabled=extension.enabled and only_hooks, approved=None))


def remove(app: AppContext, name: str) -> None:
    require_outside_run(app, "remove an extension")
    Store(app.folders).require(name)
    with _changing(app) as store:
        store.record(name).unlink(missing_ok=True)
        for folder in (store.data(name), store.failures(name)):
            shutil.rmtree(folder, ignore_errors=True)


def _refuse_conflicts(store: Store, manifest: ExtensionManifest) -> None:
    for other in store.enabled():
        if other.name == manifest.name:
            continue
        for kind, name in other.manifest.parts:
            if (kind, name) in manifest.parts:
                message = f"`{manifest.name}` and `{other.name}` both provide the {kind} `{name}`."
                hint = f"First run `retinue extensions disable {other.name}`."
                raise ConflictError("extension_conflict", message, hint)


def _save(store: Store, extension: Installed) -> Installed:
    write_atomically(store.record(extension.name), msgspec.json.encode(extension), new_mode=0o600)
    shutil.rmtree(store.failures(extension.name), ignore_errors=True)
    return extension


@contextmanager
def _changing(app: AppContext) -> Iterator[Store]:
    store = Store(app.folders)
    app.make_state_folder()
    with storage_errors(store.root):
        store.copies.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = Lock.acquire(store.root / "change.lock", CHANGE_LOCK_SECONDS)
    if not lock:
        raise ConflictError("extensions_busy", "Another process is changing the extensions.", "Try again.")
    try:
        yield store
        hooks = (hook for each in store.enabled() if each.is_hooked for hook in each.manifest.hooks.values())
        Outbox(app.folders).subscribe({event for hook in hooks for event in hook.events})
    finally:
        _delete_unused_copies(store)
        lock.release()


def _delete_unused_copies(store: Store) -> None:
    """Delete the copies that no record names: replaced, removed, or left by a failed installation."""
    for copy in store.copies.iterdir():
        name = copy.name.partition(".")[0]
        with suppress(StorageError):  # A damaged record may still name the copy.
            if not store.record(name).exists() or store.read(name).copy != copy.name:
                shutil.rmtree(copy, ignore_errors=True)
