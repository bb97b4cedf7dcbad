"""The `retinue-host-NAME` programs, none of which is run until the user has approved its hash."""

import os
import re
import shutil
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from retinue.core.errors import ConflictError, NotFoundError, UsageError
from retinue.core.team.panes import TMUX, HostError, PaneHost
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run, require_person
from retinue.system.external_host import ExternalHost
from retinue.system.files import write_atomically
from retinue.system.programs import search_path

_PREFIX = "retinue-host-"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


class HostProgram(Struct, frozen=True):
    name: str
    path: str
    sha256: str | None
    """The hash of the file as it is now, or None if it cannot be read."""
    state: Literal["approved", "unapproved", "changed", "missing"]


class _Approval(Struct, frozen=True):
    path: str
    """The path that is run, so that no caller's PATH can substitute another program."""
    sha256: str


def approved_host(app: AppContext, name: str) -> PaneHost:
    """Return an external host that checks its approval and its hash before every call."""

    def verify() -> None:
        if not approval or _approval(app, name) != approval:
            raise HostError("host_unapproved", f"The host `{name}` is not approved.", hint)
        current = _hash(approval.path)
        if current != approval.sha256:
            problem = "has changed since it was approved" if current else "is gone, or cannot be read"
            raise HostError("host_unapproved", f"{approval.path} {problem}.", hint)

    approval = _approval(app, name)
    hint = f"See `retinue team host approve {name}`."
    return ExternalHost(approval.path if approval else "", host_environment(app), verify)


def host_environment(app: AppContext) -> dict[str, str]:
    """Return the environment for an external host: everything but the configured credentials.

    Only the host knows which variables identify its panes.
    """
    return {name: value for name, value in app.environ.items() if app.secrets.hide(value) == value}


def approved_names(app: AppContext) -> list[str]:
    return sorted(path.name.removeprefix("host-") for path in (app.folders.state / "trust").glob("host-*"))


def list_programs(app: AppContext) -> list[HostProgram]:
    """Return every host program that is installed or approved, sorted by name."""
    programs = {}
    for folder in _folders(app):
        with suppress(OSError):
            for name in (
                entry.removeprefix(_PREFIX) for entry in os.listdir(folder) if entry.startswith(_PREFIX)
            ):
                if _is_name(name) and (path := _on_path(app, name)):
                    programs[name] = HostProgram(name, path, _hash(path), "unapproved")
    for name in approved_names(app):
        if approval := _approval(app, name):
            current = _hash(approval.path)
            state: Literal["approved", "changed"] = "approved" if current == approval.sha256 else "changed"
            programs[name] = HostProgram(name, approval.path, current, state if current else "missing")
    return [programs[name] for name in sorted(programs)]


def candidate(app: AppContext, name: str) -> HostProgram:
    """Return the program that `approve` would approve."""
    require_person(app, "approve a host")
    if not _is_name(name):
        hint = f"Give the NAME of `{_PREFIX}NAME`: lowercase letters, digits, `-` and `_`. tmux is built in."
        raise UsageError("bad_name", f"{name[:100]!r} cannot be the name of an external host.", hint)
    if not (path := _on_path(app, name)):
        message = f"There is no program `{_PREFIX}{name}` on PATH."
        raise NotFoundError("host_not_found", message, "Install it, and check that it is executable.")
    if not (current := _hash(path)):
        raise UsageError("host_unreadable", f"{path} cannot be read, so it has no hash.", "Make it readable.")
    return HostProgram(
        name, path, current, "approved" if _approval(app, name) == _Approval(path, current) else "unapproved"
    )


def approve(app: AppContext, name: str, sha256: str) -> HostProgram:
    """Approve a host program, provided that its hash is the `sha256` that the user saw."""
    program = candidate(app, name)
    sha256 = sha256.strip().lower()
    if program.sha256 != sha256:
        message = f"The SHA-256 of {program.path} is {program.sha256}, which is not the one given."
        raise ConflictError("host_changed", message, "Look at the file again.")
    app.make_state_folder()
    record = _record(app, name)
    with storage_errors(record):
        write_atomically(record, msgspec.json.encode(_Approval(program.path, sha256)), new_mode=0o600)
    return HostProgram(name, program.path, sha256, "approved")


def revoke(app: AppContext, name: str) -> None:
    require_outside_run(app, "revoke a host")
    if name not in approved_names(app):
        raise NotFoundError(
            "host_not_found", f"No host `{name}` is approved.", "See `retinue team host list`."
        )
    record = _record(app, name)
    with storage_errors(record):
        record.unlink(missing_ok=True)


def _is_name(name: str) -> bool:
    return name != TMUX and bool(_NAME.fullmatch(name))


def _folders(app: AppContext) -> list[str]:
    from retinue.config.extensions.contents import program_folders

    return [*search_path(app.environ), *map(str, program_folders(app.folders))]


def _on_path(app: AppContext, name: str) -> str | None:
    return shutil.which(_PREFIX + name, path=os.pathsep.join(_folders(app)))


def _hash(path: str) -> str | None:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file_digest(file, "sha256").hexdigest()
    return None


def _approval(app: AppContext, name: str) -> _Approval | None:
    try:
        return msgspec.json.decode(_record(app, name).read_bytes(), type=_Approval)
    except (OSError, ValueError):
        return None


def _record(app: AppContext, name: str) -> Path:
    return app.folders.state / "trust" / f"host-{name}"
