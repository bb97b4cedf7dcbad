"""Upgrades Retinue, and keeps the old installation until the new one is seen to start."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

from msgspec import Struct

from retinue.core.errors import ConflictError, RetinueError
from retinue.core.limits import UPGRADE_SECONDS
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.upgrading.installation import installation, upgrade_commands
from retinue.system.locks import Lock

_PYTHON = (sys.executable, "-P")
# The old release runs this line in the new one, so the names in it cannot change.
_EDITION = "from retinue.services.upgrading.installation import installation; print(installation().edition)"
_OUTPUT_CHARACTERS = 2000


class Upgrade(Struct, frozen=True):
    installer: str
    source: str
    commands: Sequence[Sequence[str]]
    before: str
    after: str | None = None
    warning: str | None = None


def plan_upgrade(app: AppContext) -> Upgrade:
    installed = installation()
    return Upgrade(
        installed.installer, installed.source, upgrade_commands(installed, app.environ), installed.edition
    )


def upgrade(app: AppContext, *, force: bool) -> Upgrade:
    require_outside_run(app, "upgrade Retinue")
    plan, environ = plan_upgrade(app), app.environ
    if not force and (busy := app.reader.runs_under_way()):
        message = f"Run {busy[0].id[:8]} is under way, and its process would load parts of two versions."
        raise ConflictError("runs_under_way", message, "Wait for it, or use --force.")
    app.make_state_folder()
    app.close()
    with (
        _undone_on_failure(installation().folder, app.folders.state / "upgrade"),
        TemporaryDirectory() as home,
    ):
        for command in plan.commands:
            _run(command, environ, f"`{plan.installer}` failed.")
        # The trial has its own home, so that a restored old version does not find a newer ledger.
        trial = {**environ, "RETINUE_HOME": home}
        for arguments in (["--help"], ["agents", "--json"]):
            _run([*_PYTHON, "-m", "retinue", *arguments], trial, "The new version does not start.")
        after = _run([*_PYTHON, "-c", _EDITION], trial, "The new version does not start.").strip()
    warning = None
    try:
        _run(
            [*_PYTHON, "-m", "retinue", "setup", "--refresh"],
            environ,
            "Skills and hooks were not all updated.",
        )
    except RetinueError as error:
        warning = error.message
    return Upgrade(plan.installer, plan.source, plan.commands, plan.before, after, warning)


@contextmanager
def _undone_on_failure(folder: Path, backup: Path) -> Iterator[None]:
    """Back up `folder`, and restore it if the block fails.

    Installers replace files and never write into them, so hard links are enough to keep the old ones.
    """
    if not (lock := Lock.acquire(backup.with_suffix(".lock"), 0)):
        raise ConflictError("upgrade_busy", "Another upgrade is under way.", "Wait for it.")
    handlers = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        shutil.rmtree(backup, ignore_errors=True)
        shutil.copytree(folder, backup, symlinks=True, copy_function=_link_or_copy)
        try:
            yield
        except BaseException:
            for number in (signal.SIGINT, *handlers):
                handlers.setdefault(number, signal.signal(number, signal.SIG_IGN))
            shutil.rmtree(folder)
            shutil.move(backup, folder)
            raise
        shutil.rmtree(backup)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        lock.release()


def _link_or_copy(source: str, target: str) -> None:
    """Hard-link a file, or copy it if that fails or if installers rewrite it in place."""
    if os.path.basename(source) not in ("uv-receipt.toml", "pipx_metadata.json", "pyvenv.cfg"):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)


def _run(command: Sequence[str], environ: Mapping[str, str], failure: str) -> str:
    hint = "The old version is still in place."
    with subprocess.Popen(
        command,
        cwd="/",
        env=environ,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            output, stderr = process.communicate(timeout=UPGRADE_SECONDS)
        except subprocess.TimeoutExpired:
            raise RetinueError("upgrade_failed", f"{failure} It took too long.", hint) from None
        finally:
            with suppress(ProcessLookupError):  # Nothing may keep writing while the old files are restored.
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise RetinueError(
            "upgrade_failed", f"{failure}\n{(stderr or output).strip()[-_OUTPUT_CHARACTERS:]}", hint
        )
    return output
