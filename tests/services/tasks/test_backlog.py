"""One command works a backlog across the real programs, in a project whose dependencies are not tracked."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.agents import install
from tests.support.tasks import Players, red_commits, subjects, write_plan

NOTES = "printf 'left\\nright\\n' > notes"


def python_project(project):
    """The package is imported only through an editable install, in a `.venv` that is not active."""
    project.write("src/shop.py", 'NAME = "shop"\n\n\ndef total(prices):\n    return sum(prices)\n')
    project.write(
        "tests/test_shop.py", "import shop\n\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n"
    )
    project.write(
        "pyproject.toml", '[project]\nname = "shop"\ndependencies = ["pytest"]\n[tool.pytest.ini_options]\n'
    )
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    (packages,) = project.root.glob(".venv/lib/*/site-packages")
    for name in ("pytest", "_pytest", "pluggy*", "iniconfig", "packaging", "pygments"):
        for folder in Path(sysconfig.get_path("purelib")).glob(name):
            shutil.copytree(folder, packages / folder.name)
    shutil.copy(Path(sysconfig.get_path("purelib"), "py.py"), packages)
    project.write(packages / "shop.pth", f"{project.root}/src\n")
    launcher = f"#!{project.root}/.venv/bin/python\nimport sys, pytest\nsys.exit(pytest.console_main())\n"
    project.write(".venv/bin/pytest", launcher).chmod(0o755)
    return {
        "break": "sed -i 's/sum(/max(/' src/shop.py",
        "mend": "sed -i 's/max(/sum(/' src/shop.py",
        "gut": "sed -i 's/assert .*/pass/' tests/test_shop.py",
        "rename": "sed -i s/NAME/TITLE/ src/shop.py",
        "use": "printf 'import shop\\ndef test_name():\\n    assert shop.NAME\\n' > tests/test_name.py",
        "check": ["env", "PYTHONPATH=src", project.root / ".venv/bin/pytest", "-q"],
    }


def npm_project(project):
    if not (node := shutil.which("node")):
        pytest.skip("node is not installed")
    project.environ["PATH"] += f":{Path(node).parent}"
    project.write("package.json", json.dumps({"name": "shop", "scripts": {"test": "node --test"}}))
    project.write("node_modules/adder/index.js", "exports.sum = (list) => list.reduce((a, b) => a + b)")
    project.write(
        "shop.js", "exports.NAME = 'shop'\n\n\nexports.total = (prices) => require('adder').sum(prices)\n"
    )
    project.write(
        "shop.test.js", "const shop = require('./shop')\nrequire('assert').equal(shop.total([1, 2]), 3)\n"
    )
    project.write(".gitignore", "node_modules/\n")
    return {
        "break": "sed -i 's/sum(prices)/sum(prices) + 1/' shop.js",
        "mend": "sed -i 's/ + 1//' shop.js",
        "gut": "sed -i /assert/d shop.test.js",
        "rename": "sed -i s/NAME/TITLE/ shop.js",
        "use": "echo \"require('assert')(require('./shop').NAME)\" > name.test.js",
        "check": ["env", f"NODE_PATH={project.root}/node_modules", "node", "--test"],
    }


@pytest.mark.parametrize("make", [python_project, npm_project])
def test_exactly_the_right_tasks_land_and_every_commit_is_green(project, make):
    lines = make(project)
    install(project, "claude", "codex")
    project.commit()
    project.git("branch", "--move", "main")
    project.run("init")
    players = project.server.script = Players()
    players |= {
        "retry": [f"{lines['break']}; touch tried", lines["mend"]],
        "hopeless": [lines["break"]],
        "gutting": [f"{lines['break']}; {lines['gut']}"],
        "left": ["echo left > notes", NOTES],
        "right": ["echo right > notes", NOTES],
        "renames": [lines["rename"], None],
        "uses": [lines["use"], None],
        "dependent": ["cp tried again"],
    }
    agents = {
        "hopeless": "codex",
        "gutting": "coder",
        "right": "codex",
        "uses": "coder",
        "dependent": "codex",
    }
    matters = {word: f"agent: {agents[word]}" if word in agents else "" for word in players}
    write_plan(project, **matters | {"dependent": "agent: codex\nafter: retry"})
    report = project.json("task", "claude", "--plan", "backlog", "--jobs", "8", "--land", code=1, timeout=300)
    found = {row["name"]: (row["status"], row["attempts"]) for row in report["tasks"]}
    assert sorted([found.pop("left"), found.pop("right")]) == [("landed", 1), ("landed", 2)]
    assert sorted([found.pop("renames"), found.pop("uses")]) == [("failing", 3), ("landed", 1)]
    assert found == {
        "retry": ("landed", 2),
        "hopeless": ("failing", 3),
        "gutting": ("flagged", 1),
        "dependent": ("landed", 1),
    }
    assert len(subjects(project)) == 5 and red_commits(project, lines["check"]) == []
    assert project.read("notes") == "left\nright\n" and project.read("again") == ""
