"""Real node, esbuild and tsc for generated TypeScript, and the real documents that npm holds."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.tiers import slow_step

PACKAGE = Path(__file__).resolve().parent.parent / "node"
TIMEOUT = 300
# For esbuild, so that a CommonJS package such as Express can load Node's modules from a bundle.
WITH_REQUIRE = '--banner:js=var require = process.getBuiltinModule("module").createRequire(import.meta.url);'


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


def check_types(folder, target="es2022", **more):
    """Fails with the messages of `tsc --strict`, if it has any for a copy of the folder."""
    options = {"strict": True, "noEmit": True, "module": "nodenext", "target": target, "types": []}
    options |= {"jsx": "react-jsx", **more}
    with TemporaryDirectory() as scratch:
        project = Path(scratch)
        shutil.copytree(folder, project / "src", ignore=shutil.ignore_patterns("node_modules", "*.py", ".*"))
        (project / "node_modules").symlink_to(node_modules())
        (project / "package.json").write_text(json.dumps({"type": "module"}))
        (project / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "include": ["src"]}))
        _run([node_modules() / ".bin" / "tsc", "--pretty", "false"], project)


def pyright_errors(folder, *paths, python=sys.executable):
    """The errors that pyright finds in Python files, each as (file name, line, message)."""
    command = [node_modules() / ".bin" / "pyright", "--outputjson", "--pythonpath", python, *paths]
    options = {"capture_output": True, "encoding": "utf-8", "timeout": TIMEOUT}
    done = subprocess.run(command, cwd=folder, env=node_environment(), **options)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["summary"]["filesAnalyzed"]
    return [
        (Path(found["file"]).name, found["range"]["start"]["line"] + 1, found["message"])
        for found in report["generalDiagnostics"]
        if found["severity"] == "error"
    ]


def _run(command, folder, stdin=""):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": TIMEOUT}
    done = subprocess.run(command, cwd=folder, env=node_environment(), input=stdin, **options)
    assert done.returncode == 0, f"{Path(command[0]).name} failed:\n{(done.stdout + done.stderr)[:6000]}"
    return done.stdout
