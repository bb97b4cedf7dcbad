"""The documents that real frameworks write, and both clients against those frameworks' servers."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.codegen.frameworks import calls
from tests.support.environments import python_of
from tests.support.generated import REFUSED, generate, run_python, verdicts, write
from tests.support.node import check_types, node_modules, run_typescript

HERE = Path(__file__).parent
APPS = HERE.parents[1] / "frameworks"
GENERATORS = ("python-client", "pydantic", "fetch", "typescript", "zod", "tools")


def with_packages(folder, *sources):
    """Copy sources into a folder that has the frameworks' Node packages."""
    node_modules()
    wanted = json.loads((APPS / "package.json").read_text())["devDependencies"]
    if missing := [name for name in wanted if not (APPS / "node_modules" / name).exists()]:
        pytest.skip(f"{', '.join(missing)} not installed: `make programs` does that")
    (folder / "node_modules").symlink_to(APPS / "node_modules")
    for source in sources:
        shutil.copy(APPS / source, folder)


def environment(folder):
    return {"PATH": os.environ["PATH"], "HOME": str(folder)}


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, env=environment(folder), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fastapi(_):
    return [sys.executable, APPS / "fastapi_app.py"]


def django(version):
    return lambda _: [python_of("django"), APPS / "django_app.py", version]


def nest(folder):
    with_packages(folder, "nest_app.mts")
    options = ["--experimentalDecorators", "--emitDecoratorMetadata", "--strict", "--noCheck"]
    run(
        folder,
        node_modules() / ".bin/tsc",
        *options,
        "--module",
        "nodenext",
        "--target",
        "es2022",
        "nest_app.mts",
    )
    return ["node", "nest_app.mjs"]


@contextmanager
def serving(command, folder):
    """Run an app in a folder of its own, and yield its address."""
    (home := folder / f"run{len(list(folder.glob('run*')))}").mkdir()
    command = [folder / part if (folder / part).is_file() else part for part in command]
    with subprocess.Popen(command, cwd=home, env=environment(home), stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            app.kill()


def generate_without_warnings(document, folder):
    artifacts = generate(document, GENERATORS, options={"fetch": {"validate": True}})
    assert [issue for issue in artifacts.manifest.issues if issue.level != "info"] == []
    write(artifacts, folder / "gen")


@pytest.mark.parametrize(
    ("prepare", "scheme", "made"),
    [
        pytest.param(fastapi, "HTTPBearer", calls.fastapi(), id="fastapi"),
        pytest.param(django("3.0.3"), "tokenAuth", calls.django(), id="drf-3.0"),
        pytest.param(django("3.1.0"), "tokenAuth", calls.django(), id="drf-3.1"),
        pytest.param(nest, "bearer", calls.nest(), id="nestjs"),
    ],
)
def test_both_clients_call_the_real_server(tmp_path, prepare, scheme, made):
    node_modules()
    (app := tmp_path / "app").mkdir()
    (folder := tmp_path / "client").mkdir()
    command = prepare(app)
    for run_client, script in ((run_python, "client.py"), (run_typescript, "client.mjs")):
        with serving(command, app) as address:
            if not (folder / "gen").exists():
                generate_without_warnings(httpx2.get(f"{address}/openapi.json", trust_env=False).text, folder)
            job = json.dumps({"address": address, "scheme": scheme, "calls": made})
            outcomes = json.loads(run_client(folder, (HERE / script).read_text(), job))
        expected = [call["outcome"] for call in made]
        if run_client is run_python:  # a `datetime` is written without a fraction of zero
            expected = json.loads(json.dumps(expected).replace(".000Z", "Z"))
        assert outcomes == expected, script
    check_types(folder)


@pytest.fixture(scope="module")
def typespec(tmp_path_factory):
    with_packages(folder := tmp_path_factory.mktemp("typespec"), "depot.tsp")
    options = {"openapi-versions": ["3.0.0", "3.1.0"], "emitter-output-dir": "{cwd}/out"}
    config = {"emit": ["@typespec/openapi3"], "options": {"@typespec/openapi3": options}}
    (folder / "tspconfig.yaml").write_text(json.dumps(config))
    run(folder, "node_modules/.bin/tsp", "compile", "depot.tsp")
    return folder / "out"


@pytest.mark.parametrize("version", ["3.0.0", "3.1.0"])
def test_typespec_gives_validators_that_mean_what_its_source_says(typespec, version, tmp_path):
    generate_without_warnings((typespec / version / "openapi.yaml").read_text(), tmp_path)
    least = {"id": 1, "sender": None, "status": None}
    valid = [
        *({name: None} for name in ("carrier", "weight", "shelf", "due")),
        {"sender": {"name": "Depot"}, "status": "held", "carrier": "post", "weight": 2, "shelf": True},
        {"carrier": "pigeon", "weight": 2.5, "shelf": "A", "due": "2030-01-02", "scanned": 1893456000},
        {"packing": {"kind": "crate", "slats": 4}, "events": [{"kind": "scan", "value": {"name": "Depot"}}]},
        {"price": 12.5, "serial": "9007199254740993", "extra": {"a": None}, "position": [1.5, 2]},
    ]
    invalid = [
        {"status": "lost"},
        {"sender": 1},
        {"weight": "2"},
        {"events": [{"kind": "scan", "value": {}}]},
    ]
    trials = [("gen", "Parcel", least | fields) for fields in valid + invalid]
    for target in ("pydantic", "zod"):
        assert verdicts(target, tmp_path, trials) == [[least | one] for one in valid] + [REFUSED] * len(
            invalid
        )
    check_types(tmp_path)
