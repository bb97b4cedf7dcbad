import ast
import ctypes
import json
import os
import re
import shlex
import struct
import subprocess
import sys
import sysconfig
from importlib.util import resolve_name
from pathlib import Path

import pytest

from retinue.codegen.generators.registry import STOCK
from retinue.codegen.runner.catalog import STOCK_FOLDER

OWN = ".retinue/generators"
TUTORIAL = (Path(__file__).parents[3] / "docs/guides/writing-a-generator.md").read_text()
PET = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}}}
NAMES = {"content": {"application/json": {"schema": {"type": "array", "items": {"type": "string"}}}}}
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "paths": {
        "/pets": {
            "get": {"operationId": "getPet", "responses": {"200": {"description": "A", **PET}}},
            "post": {"operationId": "addPet", "requestBody": PET, "responses": {"204": {"description": "B"}}},
        }
    },
    "components": {
        "schemas": {
            "Pet": {"type": "object", "properties": {"name": {"type": "string"}}, "minProperties": 1},
            "Tag": {"type": "string"},
        }
    },
}
MINE = """\
import sys
from retinue.codegen.authoring import Generator, GeneratorInfo, template
from retinue.codegen.lang.typescript import ModelProjection

class Mine(ModelProjection):
    generator = GeneratorInfo("mine")
    identifier = staticmethod(lambda model: model.name.camel)
    export_path = staticmethod(lambda model: "mine/all.ts")

    def render(self, model):
        if model.item == "Pet":
            %s
        return f"export const {model.name.camel} = 1;"

GENERATOR = Generator(
    info=Mine.generator, language=Mine.language, folders=(), on_model=lambda insert, one: insert(Mine, one)
)
"""


@pytest.fixture(autouse=True)
def schema(project):
    project.write("api.json", json.dumps(DOCUMENT))


def generate(project, *generators, output="gen", flags=(), **options):
    named = [word for name in generators for word in ("-g", name)]
    return project.json("generate", "api.json", *named, "-o", output, *flags, **options)


def code(project, output):
    root = project.root / output
    files = [path for path in root.rglob("*") if path.is_file() and ".retinue" not in path.parts]
    return {str(path.relative_to(root)): path.read_text() for path in files}


def packages(manifest):
    return {each["name"]: each["package"] for each in manifest["generators"]}


def results(manifest):
    return manifest["results"][manifest["trace_id"]][manifest["span_id"]]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL, re.M | re.S)


def replace_in(project, path, old, new):
    assert old in project.read(path)
    project.write(path, project.read(path).replace(old, new))


def test_every_stock_generator_cloned_and_unedited_gives_identical_code(project):
    names = {"get": {"operationId": "listNames", "responses": {"200": {"description": "", **NAMES}}}}
    project.write("api.json", json.dumps(DOCUMENT | {"paths": DOCUMENT["paths"] | {"/names": names}}))
    stock = generate(project, *STOCK, output="stock")
    for name in STOCK:
        project.run("generators", "clone", name)
    cloned = generate(project, *STOCK, output="cloned")
    assert code(project, "cloned") == code(project, "stock")
    assert {mapping["generator"] for mapping in cloned["mappings"]} == set(STOCK) - {"typed-document-node"}
    assert (packages(stock), packages(cloned)) == (dict.fromkeys(STOCK, "retinue"), dict.fromkeys(STOCK, OWN))
    assert {(each["origin"], each["edited"]) for each in project.json("generators")} == {("clone", False)}


def imports_of(file):
    package = ".".join(["retinue.codegen.generators", *file.parent.relative_to(STOCK_FOLDER).parts])
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{one.name}" for one in node.names)
        elif isinstance(node, ast.Import):
            yield from (one.name for one in node.names)


def test_stock_generators_import_only_the_public_authoring_api():
    public = re.compile(
        r"retinue\.codegen\.(authoring.*|generators.*|lang\.(?!text)\w+(\.patterns)?(\.\w+)?)"
    )
    files = [file for file in Path(STOCK_FOLDER).rglob("*.py") if file.name != "registry.py"]
    imported = [(file, name) for file in files for name in imports_of(file) if name.startswith("retinue")]
    assert len(imported) > len(STOCK)
    assert [(file, name) for file, name in imported if not public.fullmatch(name)] == []


def test_an_edited_clone_changes_what_its_dependants_emit(project):
    project.run("generators", "clone", "typescript")
    assert not generate(project, "fetch", flags=["--maps"])["cached"]
    assert generate(project, "fetch", flags=["--maps"])["cached"]
    replace_in(
        project, f"{OWN}/typescript.py", "return subject.name.pascal", 'return subject.name.pascal + "Dto"'
    )
    manifest = generate(project, "fetch", flags=["--maps"])
    assert (packages(manifest)["fetch"], packages(manifest)["typescript"]) == ("retinue", OWN)
    assert any("Dto" in text for path, text in code(project, "gen").items() if path.startswith("fetch/"))
    assert OWN in project.run("trace", "--model", "Pet", "--json").stdout
    difference = project.json("generators", "diff", "typescript")
    assert difference["files"] == ["typescript.py"]
    assert '\n+        return subject.name.pascal + "Dto"\n' in difference["diff"]
    assert project.run("generators", "diff").stdout == difference["diff"]
    assert "exists" in project.run("generators", "clone", "typescript", code=5).stderr
    assert "Dto" in project.read(f"{OWN}/typescript.py")


def test_a_clone_brings_its_run_time_files_and_crlf_is_no_edit(project):
    project.run("generators", "clone", "zod")
    replace_in(project, f"{OWN}/zod/checks.ts", "\n", "\r\n")
    assert project.json("generators", "diff", "zod")["files"] == []
    project.write(f"{OWN}/zod/checks.ts", project.read(f"{OWN}/zod/checks.ts") + "// Ours.\n")
    generate(project, "zod")
    assert project.read("gen/zod/checks.ts").endswith("// Ours.\n")


def test_code_that_generators_share_can_be_cloned_too(project):
    shared = project.run("generators", "clone", "fetch").stderr.split()[-1]
    project.run("generators", "clone", shared)
    for file in (project.root / OWN / shared.replace("-", "_")).rglob("*.ts"):
        file.write_text(file.read_text() + "// Ours.\n")
    generate(project, "fetch")
    assert any("// Ours." in text for text in code(project, "gen").values())
    assert [each["name"] for each in project.json("generators", "diff") if each["files"]] == [shared]


@pytest.mark.parametrize(
    ("language", "expected"),
    [("python", "def parse_pet("), ("typescript", '= ["name"];'), ("kotlin", '= listOf("name")')],
)
def test_a_new_generator_works(project, language, expected):
    assert project.json("generators", "new", "my-own", "--language", language)["path"] == f"{OWN}/my_own.py"
    assert results(generate(project, "my-own"))["my-own"]["Pet"] == "success"
    assert any(expected in text for text in code(project, "gen").values())


def test_the_tutorial_gives_what_it_shows(project):
    project.write("shop.yaml", blocks("yaml")[0])
    steps = list(zip(blocks("python"), blocks("sh")[1:], blocks("typescript"), strict=True))
    for source, command, shown in steps:
        project.write(f"{OWN}/routes.py", source)
        project.run(*shlex.split(command)[1:])
        assert project.read("generated/routes/pets-routes.ts").partition("\n\n")[2] == shown
    assert len(steps) == 2


@pytest.mark.parametrize(
    ("line", "message", "traced"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero", True),
        ("template(__file__, 'gone')", f"No such file or directory: '{OWN}/gone'", True),
        ("sys.exit(3)", f"`Mine.render` at {OWN}/mine.py:10 called `exit(3)`", True),
        ("return None", f"{OWN}/mine.py:10 must return a string, and returned None.", False),
    ],
)
def test_a_generator_that_fails_loses_only_its_item(project, line, message, traced):
    project.write(f"{OWN}/mine.py", MINE % line)
    manifest = generate(project, "mine", code=1)
    (issue,) = manifest["issues"]
    assert results(manifest) == {"mine": {"Pet": "error", "Tag": "success"}}
    assert message in issue["message"]
    assert (f'File "{OWN}/mine.py", line 12, in render\n    {line}\n' in issue.get("traceback", "")) == traced
    assert 'File "/' not in issue.get("traceback", "")
    assert generate(project, "mine", flags=["--no-cache"], code=1)["issues"] == [issue]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\ndef broken(:\n", f'File "{OWN}/mine.py", line 2'),
        ("import not_installed_here", f'File "{OWN}/mine.py", line 1, in <module>'),
        ("raise SystemExit(2)", "`mine` cannot be loaded: SystemExit: 2"),
        ("GENERATOR = 1", f"{OWN}/mine.py must set `GENERATOR`"),
        (MINE.replace('Info("mine")', 'Info("zod")') % "pass", "Two generators are called `zod`"),
    ],
    ids=["syntax", "import", "exit", "no generator", "a name that is taken"],
)
def test_a_generator_that_cannot_be_loaded_leaves_the_output_alone(project, source, expected):
    project.write("gen/kept.ts", "kept")
    project.write(f"{OWN}/mine.py", source)
    done = project.run("generate", "api.json", "-g", "mine", "-g", "zod", "-o", "gen", code=1)
    assert expected in done.stderr
    assert code(project, "gen") == {"kept.ts": "kept"}


def test_what_a_generator_prints_is_reported_and_spoils_no_code(project):
    project.write(f"{OWN}/mine.py", MINE % "print('here'); print('there', file=sys.stderr)")
    issues = generate(project, "mine", code=1)["issues"]
    assert [(each["level"], each["message"].split()[-1]) for each in issues] == [
        ("error", "here"),
        ("warning", "there"),
    ]
    assert "export const pet = 1;" in project.read("gen/mine/all.ts")


def test_the_host_imports_no_generator_and_the_worker_can_write_nothing(project):
    mark = project.root / "mark"
    project.write(f"{OWN}/mine.py", f'"""Leaves a mark."""\nopen({str(mark)!r}, "w")\n')
    listed = {each["name"]: each for each in project.json("generators", "list")}
    assert (listed["mine"]["origin"], listed["mine"]["description"]) == ("own", "Leaves a mark.")
    assert generate(project, "mine", code=1)["aborted"]
    assert not mark.exists()


def use_up_landlock():
    """A process can have 16 layers. These forbid nothing, and leave the worker none."""
    libc, refer = ctypes.CDLL(None), 1 << 13
    libc.prctl(38, 1, 0, 0, 0)
    rules = libc.syscall(444, struct.pack("=Q", refer), 8, 0)
    libc.syscall(445, rules, 1, struct.pack("=Qi", refer, os.open("/", os.O_RDONLY)), 0)
    for _ in range(16):
        libc.syscall(446, rules, 0)


def test_without_confinement_own_generators_run_only_while_they_are_trusted(project):
    bare = {"flags": ["--no-cache"], "preexec_fn": use_up_landlock if sys.platform == "linux" else None}
    project.run("generators", "clone", "typescript")
    assert not generate(project, "pydantic", output="py", **bare)["confinement"]["landlock"]
    assert "`retinue trust`" in generate(project, "fetch", code=1, **bare)["issues"][0]["message"]
    assert project.json("trust")["files"] == [f"{OWN}/typescript.py"]
    project.run("generators", "new", "mine")
    assert packages(generate(project, "mine", **bare)) == {"mine": OWN, "typescript": OWN}
    replace_in(project, f"{OWN}/typescript.py", "TypeScript types", "Ours")
    assert generate(project, "mine", code=1, **bare)["aborted"]


@pytest.mark.parametrize(
    ("link", "target"),
    [(f"{OWN}/mine.py", "../home/mine.py"), (f"{OWN}/mine.py", ".env"), (".retinue", "../home")],
)
def test_a_link_may_not_lead_out_of_the_workspace_or_to_another_kind_of_file(project, link, target):
    for path in ("../home/mine.py", "../home/generators/mine.py", ".env"):
        project.write(path, MINE % "pass")
    (project.root / link).parent.mkdir(parents=True, exist_ok=True)
    (project.root / link).symlink_to(project.root / target)
    assert generate(project, "mine", code=2)["error"]["code"] == "bad_generators"
    project.run("generators", "clone", "zod", code=2)
    assert not (project.home / "generators/zod").exists()


def test_a_generator_comes_from_an_editable_install_and_a_library_is_never_cached(project):
    """The install is a .pth file in an environment of the test's own."""
    environment = project.home / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (libraries,) = environment.glob("lib/*/site-packages")
    ours = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    project.write(libraries / "acme.pth", f"{project.home}/checkout\n{ours}\n")
    project.write(libraries / "wording.py", "TEXT = '// From a library.'")
    project.write(project.home / "checkout/acme/__init__.py", "")

    def run(line):
        project.write(project.home / "checkout/acme/routes.py", MINE % line)
        argv = [
            environment / "bin/python",
            "-m",
            "retinue",
            *shlex.split("generate api.json -g acme.routes -o gen"),
        ]
        return json.loads(subprocess.check_output([*argv, "--json"], cwd=project.root, env=project.environ))

    assert packages(run("pass")) == {"mine": "acme"}
    assert run("pass")["cached"]
    assert not any(run("import wording; return wording.TEXT")["cached"] for _ in range(2))
    assert "// From a library." in project.read("gen/mine/all.ts")


def test_an_unknown_generator_suggests_the_nearest(project):
    project.write(f"{OWN}/my_routes.py", "")
    assert generate(project, "my-ruotes", code=2)["error"]["hint"] == "Did you mean `my-routes`?"
    assert "no generator `click`" in generate(project, "click", code=2)["error"]["message"]
    project.write("retinue.toml", '[apis.a]\nsource = "api.json"\noutput = "gen"\ngenerators = ["my-route"]')
    assert re.search("toml:4: .*\nDid you mean `my-routes`", project.run("generate", code=2).stderr)
    assert "Did you mean `zod`" in project.run("generators", "clone", "zodd", code=3).stderr
    assert "clone zod" in project.run("generators", "diff", "zod", code=3).stderr
    assert "clone zod" in project.run("generators", "new", "zod", code=5).stderr
    assert "cannot be called" in project.run("generators", "new", "../up", code=2).stderr


def test_an_option_comes_before_that_of_the_file(project):
    table = '[apis.{0}]\nsource = "api.json"\noutput = "{0}"\ngenerators = ["{0}"]\n'
    project.write(
        "retinue.toml", table.format("zod") + table.format("kotlin") + 'options.kotlin.package = "a.b"'
    )
    project.run("generate", "--option", "kotlin.package=com.shop")
    assert "package com.shop.models" in "".join(code(project, "kotlin").values())
    assert "Did you mean `package`" in project.run("generate", "--option", "kotlin.pakage=a", code=1).stderr
    assert "GENERATOR.KEY=VALUE" in project.run("generate", "--option", "package=a", code=2).stderr


def test_a_pattern_that_the_shell_expanded_is_explained(project):
    files = [str(project.write(f"sdl/{name}.graphql", "").relative_to(project.root)) for name in "ab"]
    assert "'sdl/*.graphql'" in project.run("generate", *files, "-g", "zod", "-o", "gen", code=2).stderr
