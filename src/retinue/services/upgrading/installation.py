"""Finds out how this Retinue was installed, from what its installer recorded."""

import shutil
import sys
from collections.abc import Mapping
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from retinue.core.errors import UsageError

_NAME = "retinue"
# Extras are detected by their modules, since only `uv tool` and pipx record which were asked for.
_EXTRAS = {
    "azure": ("azure.identity",),
    "bedrock": ("botocore",),
    "cluster": ("psycopg", "temporalio"),
    "local": ("mistralrs", "huggingface_hub"),
    "server": ("jinja2", "opentelemetry.sdk"),
    "vertex": ("google.auth",),
}


class Installation(Struct, frozen=True):
    installer: Literal["uv tool", "pipx", "uv pip", "pip"]
    source: str
    version: str
    commit: str | None
    folder: Path
    """The folder that holds everything that the installer may change."""

    @property
    def edition(self) -> str:
        """The version, with the commit if there is one."""
        return f"{self.version} ({self.commit[:8]})" if self.commit else self.version


def installation() -> Installation:
    own, prefix = distribution(_NAME), Path(sys.prefix)
    if not (record := own.read_text("direct_url.json")):
        message = (
            "Its installer recorded no source, and a package of that name in an index may not be Retinue."
        )
        raise UsageError("no_source", message, "Install it again from its git URL, folder or wheel.")
    origin: dict[str, Any] = msgspec.json.decode(record)
    if origin.get("dir_info", {}).get("editable"):
        raise UsageError(
            "editable_install",
            f"This Retinue runs from the checkout at {origin['url']}.",
            "Use `git pull` there.",
        )
    installer: Literal["uv tool", "pipx", "uv pip", "pip"] = "pip"
    if (prefix / "uv-receipt.toml").exists():
        installer = "uv tool"
    elif (prefix / "pipx_metadata.json").exists():
        installer = "pipx"
    elif (own.read_text("INSTALLER") or "").strip() == "uv":
        installer = "uv pip"
    folder = prefix if sys.prefix != sys.base_prefix else Path(str(own.locate_file("")))
    return Installation(
        installer, _source(origin), own.version, origin.get("vcs_info", {}).get("commit_id"), folder
    )


def upgrade_commands(installed: Installation, environ: Mapping[str, str]) -> list[list[str]]:
    """Return the commands that upgrade an installation. `uv tool` and pipx use their own records."""
    extras = ",".join(name for name, modules in _EXTRAS.items() if all(map(_is_installed, modules)))
    source = installed.source.replace("+file:///", "+file://localhost/")  # Older pips need a host.
    requirement = f"{_NAME}[{extras}] @ {source}" if extras else f"{_NAME} @ {source}"
    if installed.installer == "pip":
        # pip skips a later commit with the same version unless forced. The second command adds dependencies.
        pip = [sys.executable, "-P", "-m", "pip", "install"]
        return [[*pip, "--force-reinstall", "--no-deps", requirement], [*pip, requirement]]
    name = installed.installer.split()[0]
    if not (program := shutil.which(name, path=environ.get("PATH"))):
        raise UsageError("no_installer", f"`{name}` installed Retinue, and is not on PATH.", "Put it there.")
    if installed.installer == "pipx":
        return [[program, "upgrade", installed.folder.name]]
    if installed.installer == "uv tool":
        return [[program, "tool", "upgrade", "--reinstall-package", _NAME, _NAME]]
    flags = ["--upgrade-package", _NAME, "--reinstall-package", _NAME]
    return [[program, "pip", "install", "--python", sys.executable, *flags, requirement]]


def _source(origin: Mapping[str, Any]) -> str:
    source: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}"
        if revision := vcs.get("requested_revision"):
            source += f"@{revision}"
    return f"{source}#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else source


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False
