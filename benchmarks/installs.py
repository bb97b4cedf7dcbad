"""Programs as their users install them: each in a virtual environment of its own, with compiled bytecode."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from benchmarks import BenchmarkError, limits
from benchmarks.folders import CACHE, CHECKOUT
from benchmarks.report import tell


@cache
def install_retinue(extra: str = "") -> Path:
    """Builds the checkout afresh, and returns the folder of its commands."""
    tell("Installing Retinue from the checkout")
    programs = _new_environment(CACHE / f"retinue{extra and '-'}{extra}")
    requirement = f"{CHECKOUT}[{extra}]" if extra else str(CHECKOUT)
    _pip_install(programs, "--constraint", str(CHECKOUT / "constraints.txt"), requirement)
    return programs


def install_peer(name: str, *pins: str, python: Path | None = None) -> Path:
    """Returns the folder of its commands. The environment is kept until the pins or the Python change."""
    folder = CACHE / name
    receipt, wanted = folder / "installed.txt", "\n".join(map(str, [python or sys.version, folder, *pins]))
    if not receipt.exists() or receipt.read_text() != wanted:
        tell(f"Installing {name}")
        _pip_install(_new_environment(folder, python), *pins)
        receipt.write_text(wanted)
    return folder / "bin"


def install_packages(name: str, pins: Mapping[str, str]) -> Path:
    """Returns their node_modules, which is kept until the pins change."""
    folder, wanted = CACHE / name, json.dumps({"private": True, "dependencies": pins})
    receipt = folder / "installed.txt"
    if not receipt.exists() or receipt.read_text() != wanted:
        if not shutil.which("npm"):
            raise BenchmarkError(f"Installing {', '.join(pins)} needs npm.")
        tell(f"Installing {', '.join(pins)}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text(wanted)
        command = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"]
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=limits.PROGRAM_SECONDS
            )
        except subprocess.TimeoutExpired as error:
            raise BenchmarkError(f"Installing into {folder} took too long.") from error
        if done.returncode:
            raise BenchmarkError(
                f"Cannot install into {folder}:\n{done.stderr[-limits.FAILURE_CHARACTERS :]}"
            )
        receipt.write_text(wanted)
    return folder / "node_modules"


def install_programs(name: str, *packages: str) -> Path:
    """Returns the folder of their commands. They come from conda-forge, and are kept."""
    folder = CACHE / name
    if not (receipt := folder / "installed.txt").exists():
        tell(f"Installing {', '.join(packages)}")
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge"]
        try:
            subprocess.run([*command, *packages], check=True, timeout=limits.PROGRAM_SECONDS)
        except (OSError, subprocess.SubprocessError) as error:
            raise BenchmarkError(f"Cannot install {', '.join(packages)} with micromamba: {error}") from error
        receipt.touch()
    return folder / "bin"


def _new_environment(folder: Path, python: Path | None = None) -> Path:
    # With pip would come a start-up hook of setuptools, which pads both sides of every ratio.
    subprocess.run([python or sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True)
    return folder / "bin"


def _pip_install(programs: Path, *arguments: str) -> None:
    pip = [sys.executable, "-m", "pip", "--python", str(programs / "python"), "--disable-pip-version-check"]
    command = [*pip, "install", "--quiet", "--compile", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limits.PROGRAM_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise BenchmarkError(f"Installing into {programs.parent} took too long.") from error
    if done.returncode:
        said = done.stderr[-limits.FAILURE_CHARACTERS :]
        raise BenchmarkError(f"Cannot install into {programs.parent}:\n{said}")
