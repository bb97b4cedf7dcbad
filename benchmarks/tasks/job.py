"""The repository, its check and the edits, which are the same for every contender."""

import json
import os
import re
from pathlib import Path

from tests.support.agents import SET_UP, shell
from tests.support.model_server import ModelServer, Received, Turn, say
from tests.support.project import Project

BRANCH = "work"  # Bernstein refuses the default branch.
CHECK = "node check.js"
_CHECK_SOURCE = """\
const assert = require("node:assert");
const fs = require("node:fs");

for (const name of Object.keys(require("./package.json").dependencies)) {
  assert.equal(require(name), name);
}
for (const file of fs.readdirSync("prices")) {
  assert.equal(require(`./prices/${file}`), parseInt(file));
}
"""
_FILES_PER_FOLDER, _FILE_BYTES, _IMPORTED_PACKAGES = 10, 2000, 20


def make_project(
    folder: Path, server: ModelServer, agents: Path, *, installed: int = 0, tracked: int = 0
) -> Project:
    """It has `installed` files in an ignored node_modules, and `tracked` more in git."""
    project = Project(folder, server)
    SET_UP["claude"](project)
    (project.home / "tmp").mkdir()
    project.environ |= {
        "PATH": f"{agents}{os.pathsep}{os.defpath}",
        "SHELL": "/bin/bash",
        "TMPDIR": str(project.home / "tmp"),
    }
    project.write(project.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    packages = [f"package-{number}" for number in range(installed // _FILES_PER_FOLDER)]
    for name in packages:
        project.write(f"node_modules/{name}/index.js", f'module.exports = "{name}";\n')
        for number in range(1, _FILES_PER_FOLDER):
            project.write(f"node_modules/{name}/lib/{number}.js", _filler())
    for number in range(tracked):
        project.write(f"src/{number // _FILES_PER_FOLDER}/{number}.js", _filler())
    imported = dict.fromkeys(packages[:_IMPORTED_PACKAGES], "1.0.0")
    project.write("package.json", json.dumps({"dependencies": imported}))
    project.write("check.js", _CHECK_SOURCE)
    project.write(_path(0), _source(0))
    project.write(".gitignore", "node_modules/\n.sdd/\n")
    project.write("retinue.toml", f'[checks]\ntest = "{CHECK}"\n')
    project.git("config", "gc.auto", "0")  # It would run in the background of the first samples.
    project.commit()
    project.git("gc", "--quiet")
    project.git("switch", "--quiet", "--create", BRANCH)
    return project


def prompt(number: int) -> str:
    return f"Add price {number}"


def edit(number: int) -> str:
    """Returns the command that does a task."""
    return f"echo '{_source(number).strip()}' > {_path(number)}"


def play(request: Received) -> Turn:
    """The model runs the edit that its prompt asks for, and then answers."""
    if request.turn or not request.tools:
        return say("Done.")
    # Only a whole line, since Claude Code also sends the latest commits' subjects.
    [number] = re.findall(r"^Add price (\d+)$", "\n".join(request.prompts), re.MULTILINE)
    return shell("claude" if "Bash" in request.tools else "coder", edit(int(number)))


def is_written(project: Project, number: int) -> bool:
    return project.read(_path(number)) == _source(number)


def landed(project: Project) -> set[int]:
    """Returns the tasks whose exact edit is on the branch."""
    lines = project.git("grep", "", BRANCH, "--", "prices").splitlines(keepends=True)
    numbers = map(int, re.findall(r"prices/([1-9]\d*)\.js", "".join(lines)))
    return {number for number in numbers if f"{BRANCH}:{_path(number)}:{_source(number)}" in lines}


def _path(number: int) -> str:
    return f"prices/{number}.js"


def _source(number: int) -> str:
    return f"module.exports = {number};\n"


def _filler() -> str:
    return f"// {os.urandom(_FILE_BYTES // 2).hex()}\n"
