"""Runs the engine, and the validators that it generates."""

import json
import subprocess
import sys

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.generators.registry import load_generator
from tests.support.environments import python_of
from tests.support.node import pyright_errors, run_typescript
from tests.support.tiers import slow_step

OF_MODELS = ("pydantic", "typescript", "valibot", "zod")
REFUSED = "refused"
_PYDANTIC = """
import functools, importlib, json, sys, warnings
import pydantic
warnings.simplefilter("error")

@functools.cache
def adapter(package, name):
    modules = [importlib.import_module(f"{package}.{part}") for part in ("models", "operations")]
    return pydantic.TypeAdapter(next(getattr(module, name) for module in modules if name in module.__all__))

def verdict(package, name, value):
    try:
        parsed = adapter(package, name).validate_json(json.dumps(value))
    except pydantic.ValidationError:
        return "refused"
    return [json.loads(adapter(package, name).dump_json(parsed))]

print(json.dumps([verdict(*trial) for trial in json.load(sys.stdin)]))
"""
_TYPESCRIPT = """
import { readFileSync } from "node:fs";
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(([where, name, value]) => {
  const result = packages[where][name + "Schema"]["~standard"].validate(value);
  return result.issues ? "refused" : [result.value];
})));
"""


def api(schemas=None, paths=None, version="3.1.0", **components):
    info = {"title": "Test", "version": "1"}
    return {
        "openapi": version,
        "info": info,
        "paths": paths or {},
        "components": {"schemas": schemas or {}, **components},
    }


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(**properties):
    return {"type": "object", "properties": properties}


def generate(document, generators=OF_MODELS, **settings):
    text = document if isinstance(document, str) else json.dumps(document)
    loaded = [load_generator(one) if isinstance(one, str) else one for one in generators]
    return to_artifacts(Sources("api", {"api": text.encode()}), EngineSettings(**settings), loaded)


def generate_documents(sdl, files, generators, **settings):
    """Generates from a GraphQL schema and the texts of the user's files, by name."""
    documents = {name: text.encode() for name, text in files.items()}
    sources = Sources("schema.graphql", {"schema.graphql": sdl.encode()}, documents=documents)
    return to_artifacts(sources, EngineSettings(**settings), list(map(load_generator, generators)))


def write(artifacts, folder):
    for path, content in artifacts.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def run_python(folder, script, stdin="", python=sys.executable):
    done = subprocess.run(
        [python, "-B", "-c", script], cwd=folder, input=stdin, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def verdicts(target, folder, trials):
    """For each (package, model, value): REFUSED, or a list of what came back."""
    if target not in ("valibot", "zod"):
        python = python_of("oldest") if target == "oldest pydantic" else sys.executable
        return json.loads(run_python(folder, _PYDANTIC, json.dumps(trials), python))
    packages = sorted({trial[0] for trial in trials})
    imports = "".join(f'import * as {name} from "./{name}/{target}/index.js";\n' for name in packages)
    script = f"{imports}const packages = {{ {', '.join(packages)} }};{_TYPESCRIPT}"
    return json.loads(run_typescript(folder, script, json.dumps(trials)))


def check_python(folder, *packages, pyright=False):
    """mypy and ruff, and pyright if asked for, as a user's project would run them."""
    slow_step("mypy")
    mypy = ["mypy", "--strict", "--config-file", "", *packages]
    ruff = ["ruff", "check", "--isolated", "--no-cache", "--output-format", "concise", *packages]
    for command in (mypy, ruff):
        done = subprocess.run([sys.executable, "-m", *command], cwd=folder, text=True, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[:6000]
    if pyright:
        errors = pyright_errors(folder, *packages)
        assert not errors, errors[:20]
