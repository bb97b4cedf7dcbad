"""A copy of what a build needs."""

import shutil
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def copy_source(folder):
    shutil.copytree(CHECKOUT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    return folder
