import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.codegen.document.issues import child
from retinue.services.codegen.schema_lines import data_extents
from tests.support import agents
from tests.support.model_server import call, say

PET = "out/models/pet.py"
AGE = "api.yaml:11 (/components/schemas/Pet/properties/age), as `Pet` by pydantic"
EDIT = ("edit", {"path": PET, "old": "name: str\n    age: Integer", "new": "name: str\n    age: str"})


@pytest.fixture
def pets(pets, project):
    project.run("generate")
    return pets


def test_a_line_and_a_model_are_traced_though_no_maps_were_made(pets):
    line, before = pets.line_of(PET, "age:"), pets.snapshot()
    calls = [
        {"path": PET, "line": line},
        {"path": PET, "line": 1},
        {"model": "Pet"},
        {"model": "Pets"},
        {"path": "api.yaml"},
        {"path": PET, "line": 99},
        {},
    ]
    results = pets.results(*(("trace", each) for each in calls), flags=())
    assert results[0].splitlines()[:2] == [f"{PET}:{line} comes from:", f"  {AGE}"]
    assert results[1].startswith("Line 1 has no one place")
    start = pets.line_of(PET, "class Pet")
    assert results[2] == f"{PET}:{start}: `Pet` by pydantic, from api.yaml:6 (/components/schemas/Pet)"
    for result, words in zip(
        results[3:], ["mean `Pet`", "not a generated", "has lines 1", "either"], strict=True
    ):
        assert words in result
    assert pets.snapshot() == before


def test_code_that_is_behind_its_schema_is_still_traced(pets, project):
    moved = pets.schema.replace("        name:", "        tag: {}\n        name:").replace("Toy", "Ball")
    project.write("api.yaml", moved)
    line = ("trace", {"path": PET, "line": pets.line_of(PET, "age:")})
    results = pets.results(line, ("trace", {"model": "Toy"}))
    assert AGE.replace(":11", ":12") in results[0]
    assert results[1].startswith("out/models/toy.py: `Toy`")


def test_graphql_is_traced_to_its_file_and_line(pets, project):
    project.write("sdl/a.graphql", "type Query { pet: Pet }")
    project.write(
        "sdl/b.graphql", "# Pets\ninput Wish {\n  name: String\n  age: Int\n}\ntype Pet { is(a: Wish): ID }"
    )
    pets.configure(source="sdl")
    project.run("generate")
    line = pets.line_of("out/models/wish.py", "age:")
    assert (
        "sdl/b.graphql:4 (/Wish/age)"
        in pets.results(("trace", {"path": "out/models/wish.py", "line": line}))[0]
    )


def test_write_and_edit_refuse_generated_files_and_say_what_to_change(pets, project):
    (project.root / "alias.py").symlink_to(PET)
    before = pets.snapshot()
    paths = ["alias.py", "out/_types.py", "out/.retinue/files.json"]
    edited, *written = pets.results(
        EDIT, *(("write", {"path": path, "content": ""}) for path in paths), flags=()
    )
    assert f"{PET} is generated" in edited
    assert AGE in edited
    assert "api.yaml:6 (/components/schemas/Pet)" in written[0]
    assert "`retinue generators clone pydantic`" in written[1]
    assert "the generator's own record" in written[2]
    assert pets.snapshot() == before


def test_files_of_ones_own_stay_writable_and_a_damaged_list_still_protects(pets, project):
    project.write("out/.retinue/files.json", "<<<<<<< ours\n" + project.read("out/.retinue/files.json"))
    names = ["out/models/mine.py", "out/pet.py", "out/files", "models/pet.py"]
    *own, refused = pets.results(*(("write", {"path": name, "content": ""}) for name in names), EDIT)
    assert own == [f"Created {name}." for name in names]
    assert "is generated" in refused


def test_a_refusal_tells_nothing_of_a_file_that_may_not_be_read(pets):
    pets.configure('[policy]\ndeny = ["read pet.py"]')
    edited, traced = pets.results(EDIT, ("trace", {"model": "Pet"}))
    assert "is generated" in edited
    assert "components" not in edited + traced


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_another_program_is_refused_too_and_told_the_place(pets, project, provider):
    agents.install(project, provider)
    path, before = str(project.root / PET), project.read(PET)
    patch = f"*** Begin Patch\n*** Update File: {PET}\n@@\n-    age: Integer\n+    age: str\n*** End Patch"
    steps = {
        "claude": [
            call("Read", file_path=path),
            call("Edit", file_path=path, old_string="age: Integer", new_string="age: str"),
        ],
        "codex": [agents.shell("codex", f"apply_patch <<'END'\n{patch}\nEND")],
    }
    project.server.script = agents.script(*steps[provider], say("Done."))
    project.run("ask", provider, "Go", "--allow", "write")
    assert AGE in agents.turns(project)[-1].results[-1]
    assert project.read(PET) == before


KEYS = st.text("ab/~ é", min_size=1, max_size=3)
TREES = st.recursive(
    st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=30)
@given(
    st.dictionaries(KEYS, TREES, max_size=3),
    st.sampled_from([yaml.safe_dump, lambda tree: json.dumps(tree, indent="\t")]),
)
def test_every_pointer_leads_to_the_line_of_its_value(tree, dump):
    marks = {}

    def marked(node, at):
        if isinstance(node, dict):
            return {key: marked(value, child(at, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [marked(value, child(at, index)) for index, value in enumerate(node)]
        return marks.setdefault(at, f"mark{len(marks)}x")

    text = dump(marked(tree, ""))
    assert {at: first for at, (first, _) in data_extents(text, marks).items()} == {
        at: text.partition(mark)[0].count("\n") + 1 for at, mark in marks.items()
    }
