import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.generated import run_python
from tests.support.model_server import say, turn
from tests.support.node import node_environment, node_modules, run_typescript
from tests.support.pets import write_schema
from tests.support.tiers import slow_step

GUIDE = (Path(__file__).parents[3] / "docs/guides/monorepos.md").read_text()
SETTINGS = re.findall(r"^```toml\n(.*?)^```", GUIDE, re.M | re.S)[0].replace("api/openapi.yaml", "pets.json")
PACKAGE, TSCONFIG = re.findall(r"^```json\n(.*?)^```", GUIDE, re.M | re.S)
TYPE = "packages/types/src/types/models/pet.ts"
WEB = """\
import type { Pet } from "@acme/types/types/index.js";
import { getPet } from "@acme/client/fetch/index.js";

export const label = (pet: Pet) => pet.name;
export const load = async () => (await getPet()).name;
"""
SERVICE = "from acme_models.models import Pet\n\n\ndef label(pet: Pet) -> str:\n    return pet.name\n"


@pytest.fixture
def repo(project):
    write_schema(project, "name")
    project.write("retinue.toml", SETTINGS)
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    return project


def configure(repo, old, new):
    assert old in repo.read("retinue.toml")
    repo.write("retinue.toml", repo.read("retinue.toml").replace(old, new))


def add_generators(repo, **folders):
    for name, table in folders.items():
        name = name.replace("_", "-")
        configure(repo, "generators = [", f'generators = ["{name}", ')
        repo.write("retinue.toml", f"{repo.read('retinue.toml')}{name} = {{ {table} }}\n")


def test_typescript_compiles_and_runs_through_workspaces_and_aliases(repo):
    modules = node_modules()
    add_generators(
        repo,
        zod='folder = "packages/schemas", import = "~/schemas"',
        msw='folder = "packages/mocks"',
        hono='folder = "apps/server"',
        express='folder = "apps/legacy"',
    )
    own = '[apis.shop.types.formats.money]\ntypescript = "../../money.js#Money"\n'
    own += 'zod = "../../money.js#schema"\n'
    repo.write("retinue.toml", repo.read("retinue.toml") + own)
    repo.write(
        "money.ts", 'import { z } from "zod";\nexport type Money = string;\nexport const schema = z.string();'
    )
    repo.write("pets.json", repo.read("pets.json").replace('"string"', '"string", "format": "money"'))
    repo.run("generate")
    assert 'from "@acme/types/types/' in repo.read("packages/client/src/fetch/operations/pet.ts")
    (repo.root.parent / "node_modules").symlink_to(modules)
    (repo.root / "node_modules/@acme").mkdir(parents=True)
    for name in ("types", "client"):  # as `npm install` links workspaces
        repo.write(f"packages/{name}/package.json", PACKAGE.replace("types", name))
        (repo.root / "node_modules/@acme" / name).symlink_to(f"../../packages/{name}")
    config = json.loads(TSCONFIG.replace("@acme/types", "~/schemas").replace("types/src", "schemas"))
    config["compilerOptions"] |= {"strict": True, "noEmit": True, "module": "nodenext", "types": []}
    repo.write("tsconfig.json", json.dumps(config))
    repo.write("package.json", '{"type": "module"}')
    repo.write("apps/web/src/main.ts", WEB)
    done = subprocess.run([modules / ".bin/tsc"], cwd=repo.root, env=node_environment(), capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
    script = (
        'import * as hooks from "./apps/web/src/api/hooks/index.js"; console.log(typeof hooks.useGetPet);'
    )
    assert run_typescript(repo.root, script) == "function\n"


def test_python_packages_type_check_and_a_client_calls_a_server(repo):
    slow_step("mypy")
    add_generators(repo, python_client='folder = "libs/models/acme_client"')
    configure(repo, "services/shop/shop/api", "libs/models/shop")
    repo.run("generate")
    folder = repo.root / "libs/models"
    mypy = [sys.executable, "-m", "mypy", "--strict", "--config-file", "", "."]
    done = subprocess.run(mypy, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    script = """
from fastapi.testclient import TestClient
from acme_client.client import Client
from acme_models.models import Pet
from shop.server import PetService, create_app

class Service(PetService):
    async def get_pet(self):
        return Pet(name="Rex")

client = Client(base_url="http://testserver", http=TestClient(create_app(pet=Service())))
print(client.pet.get_pet() == Pet(name="Rex"))
"""
    assert run_python(folder, script) == "True\n"


def test_each_folder_is_checked_traced_and_cleaned(repo):
    repo.write("packages/types/src/own.ts", "export {};\n")
    assert TYPE in repo.json("generate", "--maps")["files"]
    repo.commit()
    hook = repo.root / "packages/client/src/fetch/operations/pet.ts"
    line = hook.read_text().partition("function getPet")[0].count("\n") + 1
    assert repo.json("trace", f"{hook}:{line}")["item"] == "getPet"
    assert TYPE in [one["path"] for one in repo.json("trace", "--model", "Pet", "-o", "api/generated")]
    repo.write(TYPE, "edited")
    assert f"differs: {TYPE}" in repo.run("generate", "--check", code=1).stdout
    write_schema(repo, "title")
    repo.run("generate", code=5)
    assert repo.git("status", "--porcelain") == f" M {TYPE}\n M pets.json\n"
    repo.run("eject", TYPE)
    assert TYPE not in [one["path"] for one in repo.json("trace", "--model", "Pet")]
    configure(repo, "packages/types/src", "packages/model/src")
    assert "is ejected" in repo.run("generate", code=5).stderr
    repo.run("adopt", TYPE, "--force")
    repo.run("generate")
    assert os.listdir(repo.root / "packages/types/src") == ["own.ts"]
    assert "title" in repo.read(TYPE.replace("types/src", "model/src"))
    repo.run("generate", "--check")


def test_a_failure_in_one_folder_leaves_them_all(repo):
    repo.run("generate")
    repo.commit()
    shutil.rmtree(repo.root / "services")
    repo.write("services", "a file, where a folder is needed")
    before = repo.git("status", "--porcelain")
    write_schema(repo, "title")
    repo.run("generate", code=1)
    assert repo.git("status", "--porcelain").replace(" M pets.json\n", "") == before


def test_a_record_cannot_have_another_outputs_files_removed(repo):
    repo.run("generate", "pets.json", "-g", "zod", "-o", "other")
    repo.write("api/generated/.retinue/files.json", '{"files": {}, "folders": ["../../other/", "./", "/"]}')
    repo.run("generate")
    assert repo.read("other/zod/models/pet.ts")


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("apps/web/src/api", "packages/types/src", 1, "makes a cycle: packages/"),
        (', import = "@acme/client"', "", 1, "Give `outputs.fetch` a `folder` and an `import`"),
        ("@acme/client", "@acme/types", 1, "is the name of packages/client/src already"),
        ('"acme_models" }', '"acme-models" }', 1, "which Python cannot import by"),
        ("@acme/client", '\\";', 1, "which TypeScript cannot import by"),
        ("fastapi = ", "hono = ", 1, "`outputs.hono` is not among the generators in use"),
        ("apps/web/src/api", "../web", 2, "retinue.toml:9: `apis.shop.outputs.tanstack-query.folder`"),
        ("apps/web/src/api", "packages", 2, "one inside the other"),
        (
            'output = "api',
            'package = { name = "a", version = "1.0.0" }\noutput = "api',
            2,
            "`package` makes one",
        ),
    ],
)
def test_a_layout_that_cannot_work_is_refused(repo, old, new, code, message):
    configure(repo, old, new)
    assert message in repo.run("generate", code=code).stderr
    assert not (repo.root / "packages").exists()


def test_sync_finds_uses_by_import_name_and_commits_every_folder(repo):
    repo.write("apps/web/src/main.ts", WEB)
    repo.write("services/shop/label.py", SERVICE)
    repo.run("generate")
    repo.commit()
    write_schema(repo, "title")
    configure(repo, "services/shop/shop/api", "services/shop/api")
    repo.run("generate")
    (api,) = repo.json("sync", "--commit", code=None)["apis"]
    assert {(use["path"], use["line"]) for use in api["uses"]} == {
        ("apps/web/src/main.ts", 4),
        ("apps/web/src/main.ts", 5),
        ("services/shop/label.py", 5),
    }
    assert {"path": TYPE, "kind": "changed"} in api["files"]
    assert repo.git("status", "--porcelain") == " M retinue.toml\n"


def test_an_agent_generates_every_folder_and_edits_none_and_undo_restores_them(repo):
    repo.run("generate")
    write_schema(repo, "title")
    repo.commit()
    calls = [("generate", {}), ("edit", {"path": TYPE, "old": "title", "new": "x"})]
    repo.server.script = lambda request: say("Done.") if request.turn else turn(calls=calls)
    repo.run("ask", "coder", "Go", "--unattended", "--allow", "write")
    assert "title" in repo.read(TYPE)
    assert "pets.json:" in repo.results[1]
    repo.run("undo", "last")
    assert repo.git("status", "--porcelain") == ""
