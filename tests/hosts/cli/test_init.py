import json
import os
import shutil
import sys
import tomllib

import pytest

from retinue.codegen.runner import limits
from retinue.config.repository import check_argv
from retinue.config.workspace import Workspace
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from tests.support.project import finish

OPENAPI = "openapi: 3.0.3\ninfo: {title: Pet Shöp API, version: '1'}\npaths: {}\ncomponents:\n  schemas:\n"
SHOP = OPENAPI + "    Pet: {type: string}\n"


@pytest.fixture(autouse=True)
def machine(project):
    """It has only the programs and models that a test gives it."""
    kept = {name: project.environ[name] for name in ("HOME", "LANG", "TERM", "RETINUE_HOME")}
    project.environ = kept | {"PATH": f"{project.home}/bin", "OLLAMA_MODELS": f"{project.home}/models"}


def trusted(project, provider=None):
    with AppContext(project.root, project.environ) as app:
        return is_trusted(app, Workspace(project.root), provider and app.providers[provider])


def install(project, *programs):
    """Make programs: on PATH, or else at a path in the repository."""
    for program in programs:
        project.write(program if "/" in program else project.home / "bin" / program, "").chmod(0o755)


def offer_models(project):
    project.write(project.home / "models/manifests/registry.ollama.ai/library/tiny/latest", "{}")
    project.environ["ANTHROPIC_API_KEY"] = "dummy"


def test_it_writes_settings_that_generate_for_each_language(project):
    project.write("api/openapi.yaml", SHOP)
    project.write("server/pyproject.toml", '[project]\ndependencies = ["fastapi"]\n[tool.ruff]\n# mypy\n')
    project.write("server/tests/test_it.py", "")
    scripts = {"test": "vitest run", "lint": "eslint --fix ."}
    project.write("my web/package.json", json.dumps({"scripts": scripts, "dependencies": {"zod": "4"}}))
    for path in ("my web/tsconfig.json", "my web/pnpm-lock.yaml", "my web/src/main.ts", "app/gradlew"):
        project.write(path, "")
    project.write("app/build.gradle.kts", 'plugins { kotlin("jvm") }')
    project.write("Makefile", "check: all\nlint:=1\n")
    install(project, "ruff", "pytest", "npx", "pnpm", "java", "make")
    install(project, "my web/node_modules/.bin/tsc", "my web/node_modules/.bin/vitest")
    (project.home / ".gradle/wrapper/dists").mkdir(parents=True)
    done = project.json("init")
    settings = tomllib.loads(project.read("retinue.toml"))
    assert {api["output"]: api["generators"] for api in settings["apis"].values()} == {
        "server/pet_shop_api": ["pydantic", "fastapi"],
        "my web/src/generated/pet_shop": ["typescript", "fetch", "zod"],
        "app/src/main/kotlin/generated/pet_shop_api": ["kotlin"],
    }
    assert {name: check_argv(command)[-1] for name, command in settings["checks"].items()} == {
        "server-ruff": "cd server && ruff check --no-fix . --extend-exclude=pet_shop_api",
        "server-pytest": "cd server && pytest",
        "my-web-tsc": "cd 'my web' && npx --no-install tsc --noEmit",
        "my-web-test": "cd 'my web' && pnpm run test",
        "app-gradle": "cd app && ./gradlew check",
        "make-check": "check",
    }
    assert (done["languages"], done["trusted"]) == (["kotlin", "python", "typescript"], True)
    assert project.json("generate")["issues"] == []


def test_a_python_check_uses_the_projects_environment_or_is_left_out(project):
    project.write("pyproject.toml", "[tool.ruff]\n[tool.mypy]\n[tool.pytest.ini_options]\n")
    project.write("uv.lock", "")
    project.write("Makefile", "test: env\n\tpytest\nenv:\n\t@uv sync\nlint:\n\truff check\n")
    install(project, "uv", "ruff", "mypy", "make", ".venv/pyvenv.cfg", ".venv/bin/python", ".venv/bin/pytest")
    done = project.json("init")
    assert done["checks"] == {
        "ruff": "ruff check --no-fix .",
        "pytest": ".venv/bin/python -m pytest",
        "make-lint": "make lint",
    }
    assert done["notes"] == [
        "`mypy .` is left out of the checks, since .venv/bin/mypy is not installed.",
        "`make test` is left out of the checks, since `uv sync` needs the network.",
    ]


def test_a_script_is_a_check_only_if_all_that_it_runs_is_installed_and_needs_no_network(project):
    scripts = {
        "lint": "CI=1 eslint . 2>&1",
        "typecheck": "npm run build && echo 'a | b'",
        "build": "npx tsc",
        "pretest": "npm run lint",
        "test": "cross-env CI=1 tape",
        "posttest": "npm audit",
    }
    project.write("package.json", json.dumps({"scripts": scripts}))
    project.write("Cargo.toml", "")
    install(project, "npm", "npx", *(f"node_modules/.bin/{name}" for name in ("eslint", "cross-env", "tape")))
    done = project.json("init")
    assert done["checks"] == {"lint": "npm run lint", "test": "npm run --ignore-scripts test"}
    assert [note.partition("since ")[2] for note in done["notes"]] == [
        "tsc is not installed.",
        "cargo is not installed.",
    ]


def test_it_takes_whole_schemas_and_nothing_that_only_looks_like_one(project):
    project.write(".gitignore", "ignored/\n")
    project.write('a "b".yaml', OPENAPI + "    Pet: {$ref: 'parts/common.yaml#/components/schemas/Pet'}\n")
    for path in ("parts/common.yaml", "ignored/a.yaml", "node_modules/x/a.yaml", "tests/a.yaml"):
        project.write(path, SHOP)
    old = {"swagger": "2.0", "info": {"title": "Old", "version": "1"}, "paths": {}}
    project.write("old/swagger.json", json.dumps(old).encode("utf-16"))
    project.write("package.json", json.dumps({"dependencies": {"swagger": "2.1"}}))
    project.write("web/package.json", '{"scripts": {},}')
    project.write("broken.yaml", "openapi: 3.0.0\npaths: [")
    project.write("graph/query.graphql", "type Query { me: User }")
    project.write("graph/types/user.graphql", "type User { name: String }")
    project.write("web/me.graphql", "query Me {\n  me {\n    type\n    name\n  }\n}")
    done = project.json("init")
    assert [schema["source"] for schema in done["schemas"]] == ['a "b".yaml', "old/swagger.json", "graph"]
    assert [note.split()[0] for note in done["notes"]] == ["broken.yaml", "web/package.json"]
    assert len(project.json("generate")["apis"]) == 3


def test_an_empty_repository_gets_valid_settings_which_are_never_overwritten(project):
    assert "No OpenAPI or GraphQL schema" in project.run("init").stdout
    project.run("agents", "validate")
    project.write("retinue.toml", "# mine")
    assert project.json("init", code=5)["error"]["code"] == "settings_exist"
    assert (project.read("retinue.toml"), trusted(project)) == ("# mine", False)


@pytest.mark.parametrize("path", [".retinue/agents/theirs.md", ".retinue/generators/zod.py"])
def test_it_does_not_trust_files_that_came_with_the_repository(project, path):
    project.write(path, "")
    assert project.json("init")["untrusted_files"] == [path]
    assert not trusted(project)


def test_a_providers_files_wait_for_trust_apart_from_the_rest(project):
    project.write(".mcp.json", "{}")
    assert ".mcp.json" in project.run("init").stdout
    assert (trusted(project), trusted(project, "claude")) == (True, False)


def test_it_does_nothing_inside_a_run(project):
    project.environ["RETINUE_RUN"] = "0123456789abcdef"
    assert project.json("init", code=2)["error"]["code"] == "inside_run"
    assert project.read("retinue.toml") is None


def test_it_starts_no_provider_and_chooses_no_model_unasked(project):
    offer_models(project)
    project.write(project.home / "bin/codex", f"#!/bin/sh\n: > {project.home}/started\n").chmod(0o755)
    done = project.json("init", input="1\n")
    assert (done["providers"], done["default_model"]) == (["codex"], None)
    assert (done["models"][0]["model"], done["models"][-1]["paid"]) == ("ollama:tiny:latest", True)
    assert not (project.home / "started").exists()
    assert not (project.state / "config.toml").exists()


@pytest.mark.parametrize("before", ["", 'default_model = "ollama:old"  # why\n'])
def test_the_flag_sets_the_default_model_and_keeps_comments(project, before):
    config = project.configure(f"{before}# Careful.\n[budget]\nturns = 3\n")
    assert "not a model" in project.run("init", "--model", "gpt", code=2).stderr
    project.run("init", "--model", "openai:gpt-5")
    assert tomllib.loads(config.read_text()) == {"default_model": "openai:gpt-5", "budget": {"turns": 3}}
    assert "# Careful.\n[budget]" in config.read_text()
    assert ("# why" in config.read_text()) == bool(before)


@pytest.mark.parametrize(("answer", "saved"), [("1", 'default_model = "ollama:tiny:latest"\n'), ("", None)])
def test_a_person_chooses_a_model_by_its_number(project, answer, saved):
    offer_models(project)
    terminal = project.terminal("init")
    terminal.expect("Enter for none: ")
    terminal.sendline(answer)
    assert (finish(terminal), project.read(project.state / "config.toml")) == (0, saved)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('test = ""', "this is not a command"),
        ('test = ["pytest"]', "Expected `str`"),
        ('test = "pytest \'a"', "a quotation is not closed"),
        ('test = "cd web && npm test"', "'&&' would not work"),
        ('"a b" = "pytest"', "a check's name"),
    ],
)
def test_a_bad_check_is_named_with_its_line(project, line, problem):
    project.write("retinue.toml", f"[checks]\nfine = \"sh -c 'a && b'\"\n{line}\n")
    message = project.json("agents", "validate", code=2)["error"]["message"]
    assert "retinue.toml:3: `checks." in message
    assert problem in message


def test_it_says_what_its_limits_left_out(project):
    project.write("openapi.yaml", SHOP)
    for number in range(limits.SURVEY_APIS + 1):
        project.write(f"p{number:02}/schema.graphql", "type Query { a: Int }")
        project.write(f"p{number:02}/package.json", "{}" + " " * limits.SURVEY_FILE_BYTES * (not number))
    notes = "\n".join(project.json("init")["notes"])
    for said in (
        "first 50 GraphQL schemas",
        "first 50 typescript projects",
        "p00/package.json cannot be read",
    ):
        assert notes.count(said) == 1, notes


def test_the_registries_that_the_users_tools_report_are_offered_and_none_that_the_repository_names(project):
    if not (npm := shutil.which("npm")):
        pytest.skip("npm is not installed")
    project.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.path.dirname(npm)}"
    project.configure('default_model = "openai:gpt-5"\n')
    for name, text in {
        ".config/pip/pip.conf": "[global]\nindex-url = https://a:b@wheels.example/\nextra-index-url =",
        ".npmrc": "registry=http://packs.example:8080/",
        ".cargo/registry/index/index.example-1f/config.json": '{"dl": "https://crates.example/all"}',
    }.items():
        project.write(project.home / name, text)
    for name in ("pyproject.toml", "web/package.json", "Cargo.toml"):
        project.write(name, "")
    project.write(".npmrc", "registry=https://chosen-by-the-repository.example/")
    hosts = ["wheels.example", "packs.example:8080", "index.example", "crates.example"]
    assert project.json("init")["registries"] == hosts

    (project.root / "retinue.toml").unlink()
    terminal = project.terminal("init")
    terminal.expect_exact("[y/N] ")
    terminal.sendline("y")
    assert finish(terminal) == 0
    saved = tomllib.loads(project.read(project.state / "config.toml"))
    assert saved["workspaces"] == {str(project.root): {"hosts": hosts}}
