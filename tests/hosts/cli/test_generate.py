import json
import os
import resource
import sys
from contextlib import ExitStack

import pytest

from tests.support.waiting import wait_until

GENERATE = ("generate", "api.json", "-g", "zod", "-o", "gen")
PET = {"type": "object", "properties": {"name": {"type": "string"}, "weight": {"type": "number"}}}
API = '[apis.shop]\nsource = "api.json"\ngenerators = ["zod"]\noutput = "gen"\n'


def document(**schemas):
    info = {"title": "Shop", "version": "1"}
    return json.dumps({"openapi": "3.1.0", "info": info, "paths": {}, "components": {"schemas": schemas}})


def code(project, output="gen"):
    root = project.root / output
    files = [path for path in root.rglob("*") if path.is_file() and ".retinue" not in path.parts]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def place_of(project, word):
    lines = [
        (path, *line) for path, text in code(project).items() for line in enumerate(text.splitlines(), 1)
    ]
    return next(f"gen/{path}:{number}" for path, number, line in lines if word.encode() in line)


@pytest.fixture(autouse=True)
def schema(project):
    project.write("api.json", document(Pet=PET))


@pytest.mark.smoke
def test_the_manifest_describes_the_generation(project):
    project.environ |= {"RETINUE_DEPLOYMENT_ID": "blue", "RETINUE_REGION": "north"}
    manifest = project.json(*GENERATE)
    assert manifest == json.loads(project.read("gen/.retinue/manifest.json"))
    assert manifest["files"] == {path: len(content) for path, content in code(project).items()}
    assert manifest["results"] == {manifest["trace_id"]: {manifest["span_id"]: {"zod": {"Pet": "success"}}}}
    assert (manifest["deployment_id"], manifest["region"], manifest["issues"]) == ("blue", "north", [])
    assert manifest["start"] < manifest["end"]
    assert manifest["confinement"]["seccomp"] == (sys.platform == "linux")
    mapping = manifest["mappings"][0]
    assert mapping["source"] == "/components/schemas/Pet"
    assert "PetSchema" in manifest["previews"][mapping["path"]][mapping["definition"]]
    project.commit()
    assert project.git("ls-files", "gen/.retinue").split() == [
        "gen/.retinue/.gitignore",
        "gen/.retinue/files.json",
    ]


def test_an_unchanged_rerun_is_cached_and_writes_no_code(project):
    assert not project.json(*GENERATE)["cached"]
    stamps = [(project.root / "gen" / path).stat().st_ctime_ns for path in code(project)]
    assert project.json(*GENERATE)["cached"]
    assert not project.json(*GENERATE, "--no-cache")["cached"]
    assert "up to date" in project.run(*GENERATE).stdout
    assert stamps == [(project.root / "gen" / path).stat().st_ctime_ns for path in code(project)]


def test_standard_input_gives_the_same_code(project):
    project.run(*GENERATE)
    project.run("generate", "-", "-g", "zod", "-o", "piped", input=document(Pet=PET))
    assert code(project, "piped") == code(project)


@pytest.mark.parametrize("padding", [0, 2_000_000])
def test_a_change_in_a_file_that_is_referred_to_is_seen(project, padding):
    project.write("api.json", document(Pet={"$ref": "parts/pet.json#/Pet"}) + " " * padding)
    for word in ("weight", "height"):
        project.write("parts/pet.json", json.dumps({"Pet": PET}).replace("weight", word))
        project.run(*GENERATE)
        assert place_of(project, word)


def test_check_reports_drift_and_writes_nothing(project):
    assert "missing: zod/index.ts" in project.run(*GENERATE, "--check", code=1).stdout
    assert not (project.root / "gen").exists()
    project.run(*GENERATE)
    manifest = project.read("gen/.retinue/manifest.json")
    project.run(*GENERATE, "--check")
    project.write("gen/zod/index.ts", "mine")
    assert "differs: zod/index.ts" in project.run(*GENERATE, "--check", code=1).stdout
    assert (project.read("gen/zod/index.ts"), project.read("gen/.retinue/manifest.json")) == (
        "mine",
        manifest,
    )


def test_a_hand_edit_needs_force(project):
    project.run(*GENERATE)
    before = code(project)
    project.write("gen/zod/index.ts", "mine")
    assert "zod/index.ts was edited by hand" in project.json(*GENERATE, code=5)["error"]["message"]
    project.run(*GENERATE, "--force")
    assert code(project) == before


def test_a_broken_item_exits_1_and_the_rest_is_written(project):
    broken = {f"Bad\x1b[2J{number}": {"$ref": "#/nowhere"} for number in range(30)}
    project.write("api.json", document(Pet=PET, **broken))
    done = project.run(*GENERATE, code=1)
    assert place_of(project, "PetSchema")
    assert "\x1b" not in done.stderr and "    and 27 more, which --json lists\n" in done.stderr
    assert done.stderr.startswith("error: 30 places: ") and "/components/schemas/Bad\\x1b" in done.stderr


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))


@pytest.mark.parametrize("cause", ["document", "formatter", "disk"])
def test_a_failed_run_leaves_the_previous_output_whole_and_says_why(project, cause):
    project.run(*GENERATE)
    before = code(project)
    larger = document(Ant=PET, Pet=PET | {"description": "Long. " * 1000})
    project.write("api.json", larger[:50] if cause == "document" else larger)
    if cause == "formatter":
        project.configure('[formatters]\n".ts" = ["false"]')
    manifest = project.json(*GENERATE, code=1, preexec_fn=small_disk if cause == "disk" else None)
    assert manifest["aborted"] and manifest["issues"][0]["level"] == "error"
    assert manifest == json.loads(project.read("gen/.retinue/manifest.json"))
    assert code(project) == before


def test_concurrent_and_killed_runs_are_put_right_by_the_next(project):
    for version in "AB":
        project.write(f"{version}.json", document(**{f"{version}{number}": PET for number in range(300)}))
    project.run(*GENERATE)
    before = code(project)
    with ExitStack() as stack:
        runs = [stack.enter_context(project.start("generate", f"{v}.json", *GENERATE[2:])) for v in "ABAB"]
        assert [run.wait() for run in runs] == [0] * 4
    project.run(*GENERATE)
    with project.start("generate", "A.json", *GENERATE[2:]) as run:
        wait_until(lambda: (project.root / "gen/.retinue/staging").exists() or run.poll() is not None)
    project.run(*GENERATE)
    assert code(project) == before


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["api.json", "-g", "pydantik", "-o", "gen"], 2, "Did you mean `pydantic`?"),
        (["api.json", "-o", "gen"], 2, "Give SCHEMA, -g and -o together"),
        (["api.json", "-g", "zod", "-o", "api.json"], 2, "is not a folder"),
        (["gone.json", "-g", "zod", "-o", "gen"], 3, "Cannot read gone.json"),
        ([], 2, "There is no [apis.NAME]"),
    ],
)
def test_bad_usage_is_explained_and_creates_nothing(project, arguments, status, words):
    assert words in project.run("generate", *arguments, code=status).stderr
    assert not (project.root / "gen").exists()


def test_bare_generate_does_every_api_from_any_folder(project):
    project.write("api.json", document(Pet=PET, Ant=PET))
    other = API.replace("shop", "other").replace('"gen"', '"other"')
    project.write("retinue.toml", f'{API}skip = {{models = ["Ant"]}}\n{other}skip = [{{models = ["Pet"]}}]')
    (project.root / "inner").mkdir()
    printed = project.json("generate", cwd=project.root / "inner")
    (spans,) = printed["results"].values()
    assert [spans[printed["apis"][name]["span_id"]]["zod"] for name in ("shop", "other")] == [
        {"Pet": "success", "Ant": "skipped"},
        {"Pet": "skipped", "Ant": "success"},
    ]
    assert code(project) and code(project, "other")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"gen"', '"../gen"', "retinue.toml:4: `apis.shop.output`: this must be a path inside"),
        ('"gen"', '".git/hooks"', "outside .git"),
        ('"gen"', '"link/gen"', "inside the workspace"),
        ('"api.json"', '"link/api.json"', "retinue.toml:2: `apis.shop.source`"),
        ("output", f"enrichments.zod.Pet.size = {2**64}\noutput", "over 64 bits"),
        ('"zod"', '"zodd"', "Did you mean `zod`?"),
        ("output", 'skip = {model = ["A"]}\noutput', "Did you mean `models`?"),
        ("[apis.shop]", API.replace("shop", "twin") + "[apis.shop]", "`apis.twin` writes there too"),
        ("[apis.shop]", '[formatters]\n".ts" = ["true"]\n[apis.shop]', "`formatters`: unknown key"),
    ],
)
def test_bad_settings_are_refused_with_their_place(project, old, new, words):
    os.symlink(project.home, project.root / "link")
    project.write("retinue.toml", API.replace(old, new))
    assert words in project.run("generate", code=2).stderr


def test_a_workspace_chooses_a_url_only_once_trusted(project):
    url = project.server.environ["OPENAI_BASE_URL"] + "/api.json"
    project.write("retinue.toml", API.replace("api.json", url))
    assert project.json("generate", code=2)["error"]["code"] == "untrusted"
    project.environ["RETINUE_TRUST"] = "1"
    assert "the server answered" in project.json("generate", code=1)["issues"][0]["message"]


def test_trace_finds_a_lines_source_and_a_models_code(project):
    project.run(*GENERATE)
    place = place_of(project, "weight")
    assert "--maps" in project.json("trace", place, code=3)["error"]["hint"]
    project.run(*GENERATE, "--maps")
    found = project.json("trace", place)
    assert (found["pointer"], found["generator"]) == ("/components/schemas/Pet/properties/weight", "zod")
    assert found["version"] and found["package"] and found["pointer"] in project.run("trace", place).stdout
    (definition,) = project.json("trace", "--model", "Pet")
    start = f"{definition['path']}:{definition['line']}"
    assert project.json("trace", start)["pointer"] == "/components/schemas/Pet"
    assert "Did you mean `Pet`?" in project.run("trace", "--model", "Pets", code=3).stderr
    assert "not a generated file" in project.run("trace", "api.json:1", code=3).stderr
    project.write("api.json", document(Pet=PET | {"required": ["name"]}))
    project.run(*GENERATE)
    for arguments in ([place], ["--model", "Pet"]):
        assert project.json("trace", *arguments, code=5)["error"]["code"] == "stale_maps"


def test_the_users_formatter_shapes_the_code_and_what_check_expects(project):
    script = "import sys\nfor path in sys.argv[1:]: print('// formatted', file=open(path, 'a'))"
    project.configure(f'[formatters]\n".ts" = {json.dumps([sys.executable, "-c", script])}')
    project.run(*GENERATE, "--maps")
    assert all(content.endswith(b"// formatted\n") for content in code(project).values())
    project.run(*GENERATE, "--check")
    project.run(*GENERATE, "--check", "--no-format", code=1)
    assert "A formatter moved" in project.run("trace", place_of(project, "weight"), code=3).stderr
    assert project.json("trace", "--model", "Pet")[0]["line"] is None


def test_convert_writes_one_openapi_3_file(project):
    project.write("old.yaml", "swagger: '2.0'\npaths: {}\ndefinitions:\n  Pet: {$ref: 'pet.json#/Pet'}\n")
    project.write("pet.json", json.dumps({"Pet": PET}))
    printed = project.run("convert", "old.yaml").stdout
    assert project.json("convert", "old.yaml")["document"] == json.loads(printed)
    assert json.loads(printed)["openapi"].startswith("3.")
    assert "weight" in printed and "pet.json" not in printed
    project.run("convert", "old.yaml", "-o", "new.yaml")
    assert project.read("new.yaml").startswith("openapi:")
    project.run("convert", "old.yaml", "-o", "new.yaml", code=5)
    assert project.json("convert", "pet.json", code=1)["issues"][0]["level"] == "error"


def test_a_note_that_holds_for_many_items_is_shown_once(project):
    project.write("api.graphql", "type Query { a: Int b: Int c: Int }")
    done = project.run("generate", "api.graphql", "-g", "hono", "-o", "out")
    notes = [line for line in done.stderr.splitlines() if "needs:" not in line]
    assert notes == ["info: /Query/a and 2 more: hono: A GraphQL operation has no route of its own."]
