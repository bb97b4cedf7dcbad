"""The Vite plugin, the pre-commit hook and the GitHub Action, each as its host runs it."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.browser import chromium
from tests.support.generated import api, record, ref
from tests.support.node import node_modules
from tests.support.waiting import wait_until

CHECKOUT = Path(__file__).parents[2]
SETTINGS = '[apis.shop]\nsource = "api.json"\ngenerators = ["fetch"]\noutput = "gen"\n'
TEXT = {"type": "string"}


def schema(operation="getPet", **properties):
    response = {"content": {"application/json": {"schema": ref("Pet")}}}
    paths = {"/pet": {"get": {"operationId": operation, "responses": {"200": response}}}}
    return json.dumps(api({"Pet": record(**properties or {"name": TEXT})}, paths))


@pytest.fixture
def shop(project):
    project.write("retinue.toml", SETTINGS)
    project.write("api.json", schema())
    return project


def run(project, *command, **variables):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 120}
    done = subprocess.run(command, cwd=project.root, env=project.environ | variables, **options)
    return done.returncode, done.stdout


def without_retinue(project, *programs):
    """A PATH that has only these programs."""
    (folder := project.home / "bin").mkdir()
    for name in programs:
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


@pytest.fixture
def vite(shop):
    """The command that runs Vite on an app with the plugin, as npm packs it."""
    (modules := shop.root / "node_modules").mkdir()
    (modules / "vite").symlink_to(node_modules() / "vite")
    for name in ("package.json", *json.loads((CHECKOUT / "package.json").read_text())["files"]):
        shop.write(f"node_modules/retinue/{name}", (CHECKOUT / name).read_bytes())
    shop.write(
        "vite.config.mjs", 'import retinue from "retinue/vite";\nexport default { plugins: [retinue()] };'
    )
    shop.write("index.html", '<body><script type="module" src="/main.ts"></script></body>')
    shop.write(
        "main.ts",
        'import * as api from "./gen/fetch/index.js";\ndocument.body.append(`${Object.keys(api)}`);',
    )
    return [shutil.which("node"), modules / "vite/bin/vite.js"]


@contextmanager
def dev_server(project, vite):
    options = {"cwd": project.root, "env": project.environ | {"NO_COLOR": "1"}, "text": True}
    with subprocess.Popen(
        [*vite, "--host", "127.0.0.1", "--port", "0"], stdout=subprocess.PIPE, **options
    ) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            children = psutil.Process(server.pid).children()
            yield address
        finally:
            server.terminate()
    assert children
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in children))


def test_vite_follows_the_schema_and_shows_its_errors(shop, vite):
    expect = pytest.importorskip("playwright.sync_api").expect
    with chromium() as browser, dev_server(shop, vite) as address:
        (page := browser.new_page()).goto(address)
        overlay = page.locator("vite-error-overlay .message-body")
        expect(page.locator("body")).to_contain_text("getPet")
        shop.write("api.json", schema("findPet"))
        expect(page.locator("body")).to_contain_text("findPet")
        shop.write("api.json", "{")
        expect(overlay).to_contain_text("api.json: ")
        page.reload()
        expect(overlay).to_contain_text("api.json: ")
        shop.write("api.json", schema("findPet"))
        expect(overlay).to_have_count(0)


def test_a_vite_build_generates_first_and_fails_with_the_cause(shop, vite):
    assert run(shop, *vite, "build")[0] == 0
    assert "getPet" in next((shop.root / "dist/assets").glob("*.js")).read_text()
    shop.write("api.json", schema(owner=ref("Lost")))
    code, said = run(shop, *vite, "build")
    assert code and "api.json#/components/schemas/Pet/properties/owner: Cannot resolve" in said
    code, said = run(shop, *vite, "build", PATH=without_retinue(shop))
    assert code and "uv tool install" in said


def test_pre_commit_refuses_stale_code(shop):
    hooks = shop.home / "hooks"
    shutil.copytree(CHECKOUT / "integrations", hooks / "integrations")
    shutil.copy(CHECKOUT / ".pre-commit-hooks.yaml", hooks)
    for words in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "Start"]):
        shop.git("-C", hooks, *words)
    revision = shop.git("-C", hooks, "rev-parse", "HEAD").strip()
    repositories = [{"repo": str(hooks), "rev": revision, "hooks": [{"id": "retinue-check"}]}]
    shop.write(".pre-commit-config.yaml", json.dumps({"repos": repositories}))
    shop.run("generate")
    shop.commit()
    hook = [sys.executable, "-m", "pre_commit", "run"]
    assert run(shop, *hook)[0] == 0
    shop.write("api.json", schema("findPet"))
    assert run(shop, *hook)[0] == 0  # It judges what is staged.
    shop.git("add", "api.json")
    code, said = run(shop, *hook)
    assert code and "differs: fetch/" in said
    code, said = run(shop, *hook, PATH=without_retinue(shop, "git"))
    assert code and "uv tool install" in said


def action(project, variables=None, **inputs):
    """Run the action's step with the variables that a runner gives it. Return its status and its output."""
    written = yaml.safe_load((CHECKOUT / "action.yml").read_text())
    (step,) = written["runs"]["steps"]
    values = {
        name: "" if name == "base" else one.get("default", "") for name, one in written["inputs"].items()
    }
    given = {name: (values | inputs)[text.split(".")[1].rstrip(" }")] for name, text in step["env"].items()}
    runner = {"GITHUB_ACTION_PATH": CHECKOUT, "GITHUB_STEP_SUMMARY": project.home / "summary"}
    return run(project, shutil.which("bash"), "-ec", step["run"], **given, **runner, **variables or {})


def test_the_action_checks_compares_and_syncs(shop):
    shop.run("generate")
    shop.commit()
    assert action(shop)[0] == 0
    # A runner's clone lacks the base.
    shop.git("clone", "--quiet", ".", shop.home / "origin")
    shop.git("remote", "add", "origin", shop.home / "origin")
    shop.git("-C", shop.home / "origin", "commit", "--quiet", "--allow-empty", "--message", "Later")
    base = shop.git("-C", shop.home / "origin", "rev-parse", "HEAD").strip()
    shop.write("api.json", schema(name={"type": "integer"}))
    assert action(shop)[0] == 1
    assert action(shop, command="diff", schema="api.json", base=base)[0] == 1
    assert "Pet.name" in shop.read(shop.home / "summary")
    assert action(shop, command="sync", arguments="--report\nreport.json")[0] == 0
    assert json.loads(shop.read("report.json"))["result"] == "green"
    assert action(shop, command="diff; touch x") == (
        2,
        "::error::The input `command` must be check, diff or sync.\n",
    )
    code, said = action(shop, {"PATH": without_retinue(shop, "bash")})
    assert code == 2 and "actions/setup-python" in said
