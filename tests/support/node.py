"""Real node, esbuild and tsc for generated TypeScript, and the real documents that npm holds."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.tiers import slow_step

PACKAGE = Path(__file__).resolve().parent.parent / "node"
TIMEOUT = 300


def node_modules():
    """The folder of the packages in tests/node/package.json. Skips the test where one is missing."""
    slow_step("node")
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    folder = PACKAGE / "node_modules"
    wanted = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
    if missing := [name for name in wanted if not (folder / name / "package.json").exists()]:
        pytest.skip(f"{', '.join(missing)} not installed: `make programs` does that")
    return folder


def node_environment():
    return {"PATH": os.environ["PATH"], "NODE_PATH": str(node_modules())}


def run_typescript(folder, script, stdin=""):
    """Bundles a script as if it lay in the folder, runs it there as a module, and returns what it printed."""
    with TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "bundle.mjs"
        options = ["--bundle", "--loader=ts", "--format=esm", "--platform=node", "--log-level=error"]
        _run([node_modules() / ".bin" / "esbuild", *options, f"--outfile={bundle}"], folder, script)
        return _run(["node", bundle], folder, stdin)


def check_types(folder):
    """Fails with the messages of `tsc --strict`, if it has any for a copy of the folder."""
    options = {"strict": True, "noEmit": True, "module": "nodenext", "target": "es2022", "types": []}
    options["jsx"] = "react-jsx"
    with TemporaryDirectory() as scratch:
        project = Path(scratch)
        shutil.copytree(folder, project / "src", ignore=shutil.ignore_patterns("node_modules", "*.py", ".*"))
        (project / "node_modules").symlink_to(node_modules())
        (project / "package.json").write_text(json.dumps({"type": "module"}))
        (project / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "include": ["src"]}))
        _run([node_modules() / ".bin" / "tsc", "--pretty", "false"], project)


def _run(command, folder, stdin=""):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": TIMEOUT}
    done = subprocess.run(command, cwd=folder, env=node_environment(), input=stdin, **options)
    assert done.returncode == 0, f"{Path(command[0]).name} failed:\n{(done.stdout + done.stderr)[:6000]}"
    return done.stdout
