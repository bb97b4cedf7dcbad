"""The virtual environments that `make programs` builds from tests/environments."""

from pathlib import Path

import pytest

from tests.support.tiers import slow_step

_HOMES = Path(__file__).resolve().parents[2] / ".venv"


def python_of(name):
    """The interpreter of an environment. Skips the test where it is missing."""
    slow_step(f"the environment {name}")
    if not (_HOMES / name / ".installed").exists():
        pytest.skip(f"tests/environments/{name}.txt is not installed: `make programs` does that")
    return _HOMES / name / "bin/python"
