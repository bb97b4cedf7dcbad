"""The status of each installed extension."""

from contextlib import suppress
from typing import Literal

from msgspec import Struct

from retinue.config.extensions.store import Store
from retinue.core.errors import StorageError
from retinue.core.health import Finding
from retinue.core.settings.extensions import ExtensionManifest
from retinue.services.context.app import AppContext

_AREA = "extensions"


class ExtensionStatus(Struct, frozen=True, kw_only=True):
    name: str
    state: Literal["enabled", "disabled", "changed", "damaged"]
    hooks: Literal["none", "off", "on", "stopped"] = "none"
    sha256: str | None = None
    """The hash of all of the extension's files, as they were installed."""
    folder: str | None = None
    source: str | None = None
    manifest: ExtensionManifest | None = None
    problems: list[Finding] = []


def extension_statuses(app: AppContext) -> list[ExtensionStatus]:
    return [extension_status(app, name) for name in Store(app.folders).names()]


def extension_status(app: AppContext, name: str) -> ExtensionStatus:
    store = Store(app.folders)
    try:
        extension = store.read(name)
    except StorageError as error:
        damage = Finding(_AREA, "error", error.message, error.hint)
        return ExtensionStatus(name=name, state="damaged", problems=[damage])
    problems = _failures(store, name)
    if changed := store.refusal(extension):
        level: Literal["error", "warning"] = "error" if extension.enabled else "warning"
        problems.insert(0, Finding(_AREA, level, changed.message, changed.hint))
    hooks: Literal["off", "on", "stopped"] = (
        "off" if not extension.is_hooked else "stopped" if changed else "on"
    )
    return ExtensionStatus(
        name=name,
        state="disabled" if not extension.enabled else "changed" if changed else "enabled",
        hooks=hooks if extension.manifest.hooks else "none",
        sha256=extension.sha256,
        folder=str(store.folder(extension)),
        source=extension.source,
        manifest=extension.manifest,
        problems=problems,
    )


def findings(app: AppContext) -> list[Finding]:
    found = []
    for each in extension_statuses(app):
        hooks = "" if each.hooks == "none" else f", with its hooks {each.hooks}"
        found += each.problems or [Finding(_AREA, "ok", f"`{each.name}` is {each.state}{hooks}.")]
    return found


def _failures(store: Store, name: str) -> list[Finding]:
    found = []
    hint = f"Fix it and install it again, or run `retinue extensions disable {name} --hooks`."
    for file in sorted(store.failures(name).glob("[!.]*")):
        with suppress(OSError):  # The file is gone if the hook has just succeeded.
            message = f"The hook `{file.name}` of `{name}` {file.read_text('utf-8', 'replace')}"
            found.append(Finding(_AREA, "warning", message, hint))
    return found
