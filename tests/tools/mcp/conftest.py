import json
import sys
from pathlib import Path

import pytest


@pytest.fixture
def set_up(project):
    """Gives the user a server `shop` with these settings, and an agent `clerk` that uses it."""

    def write(chosen="shop", more="", **settings):
        lines = [f"{key} = {_toml(value)}" for key, value in settings.items()]
        project.configure("\n".join(["[mcp.shop]", *lines, more]))
        project.write(project.state / "agents/clerk.md", f"---\ntools: []\nmcp: [{chosen}]\n---\nServe.")

    return write


@pytest.fixture
def unruly(project, set_up):
    def write(plan=None, **settings):
        project.write("plan.json", json.dumps(plan or {}))
        set_up(command=[sys.executable, "-I", str(Path(__file__).with_name("unruly.py"))], **settings)

    return write


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = "{each}"' for key, each in value.items()) + "}"
    return json.dumps(value)
