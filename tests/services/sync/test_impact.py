import json

import pytest

from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.services.sync import limits
from retinue.services.sync.generated.refresh import accept_baselines, drift, refresh
from retinue.services.sync.reporting.report import ChangedDefinition, ChangedFile, Use
from retinue.services.sync.uses.sources import SOURCE_BYTES
from tests.support import pets

RENAMED = "Pet.name: renamed to title"


@pytest.fixture
def again(project):
    """Refreshes a project in whose schema `Pet.name` has become `title`."""
    pets.rename_a_field(project)
    return lambda: refresh(project.root, project.environ, DEFAULT_POLICY)[0]


def edit_schema(project, edit):
    edit(document := json.loads(project.read("pets.json")))
    project.write("pets.json", json.dumps(document))


def test_a_change_is_reported_until_it_is_settled(project, again):
    assert drift(project.root, project.environ, DEFAULT_POLICY)[-1] == "differs: api/models/pet.py"
    report = again()
    assert [(one.sentence, one.breaks) for one in report.changes] == [(RENAMED, ("responses",))]
    assert report.files == (ChangedFile("api/models/pet.py", "changed"),)
    assert report.definitions == (ChangedDefinition("api/models/pet.py", "Pet", "pydantic"),)
    assert report.uses == (Use("app.py", 5, "return pet.name", RENAMED),)
    assert drift(project.root, project.environ, DEFAULT_POLICY) == []
    assert again() == report
    assert "baseline" not in project.git("status", "--porcelain", "--untracked-files=all")
    project.write("app.py", pets.MENDED)
    assert (again().changes, again().uses) == (report.changes, ())
    accept_baselines(project.root, project.environ)
    assert not again().changed


def test_changes_add_up_and_cancel_out(project, again):
    again()
    pets.write_schema(project, "label")
    assert [one.sentence for one in again().changes] == ["Pet.name: renamed to label"]
    pets.write_schema(project, "name")
    assert not again().changed


def test_a_schema_that_no_longer_parses_leaves_the_output(project, again):
    project.write("pets.json", '{"openapi": "3.1.0", "paths": {')
    report = again()
    assert "pets.json" in report.error
    assert not report.changed
    assert project.git("status", "--porcelain").split() == ["M", "pets.json"]
    pets.write_schema(project, "title")
    assert [one.sentence for one in again().changes] == [RENAMED]


def test_a_removed_model_names_its_definition_and_its_import(project, again):
    edit_schema(project, lambda document: document.update(paths={}, components={"schemas": {"Toy": {}}}))
    report = again()
    assert [one.sentence for one in report.changes] == ["Pet: removed", "getPet: removed", "Toy: added"]
    assert ChangedDefinition("api/models/pet.py", "Pet", "") in report.definitions
    assert [one.line for one in report.uses] == [1, 4]


def test_making_a_response_without_what_it_now_requires_is_a_use(project, again):
    def require_an_age(document):
        pet = document["components"]["schemas"]["Pet"]
        pet["properties"]["age"] = {"type": "integer"}
        pet["required"].append("age")

    pets.write_schema(project, "name")
    edit_schema(project, require_an_age)
    project.write("fake.py", "from api.models import Pet\nPet(name='Rex')\nPet(name='Tom', age=1)\n")
    report = again()
    assert report.breaking == 0
    assert report.uses == (Use("fake.py", 2, "Pet(name='Rex')", "Pet.age: added, and required", False),)


def test_a_damaged_snapshot_leaves_only_the_files_to_tell(project, again):
    project.write("api/.retinue/shape.json", "<<<<<<< ours\n")
    project.commit()
    report = again()
    assert (report.compared, report.changes, len(report.files)) == (False, (), 1)
    assert "api/.retinue/shape.json" in report.notes[0]


def test_files_that_cannot_be_searched_are_named_and_the_rest_is_searched(project, again):
    start = "from api.models import Pet\n"
    project.write("broken.py", start + "def (")
    project.write("deep.py", start + "x = " + "Pet() + " * 5000 + "1")
    project.write("huge.py", start + "#" * SOURCE_BYTES)
    project.write("unrelated.py", "def (")
    project.write("windows.py", b"\xef\xbb\xbf" + (start + "\f\nPet().name\n").replace("\n", "\r\n").encode())
    project.write("latin.py", b"# coding: latin-1\n" + start.encode() + b"Pet().name  # \xe9\n")
    (project.root / "link.py").symlink_to("app.py")
    report = again()
    assert [note.split()[0] for note in report.notes] == ["broken.py", "deep.py", "huge.py"]
    assert [(one.path, one.line) for one in report.uses] == [
        ("app.py", 5),
        ("latin.py", 3),
        ("windows.py", 3),
    ]


def test_what_is_used_is_never_what_is_left_out(project, again):
    def version(field, kind):
        pets.write_schema(project, field)
        many = {"type": "object", "properties": {f"p{n}": {"type": kind} for n in range(count)}}
        edit_schema(project, lambda document: document["components"]["schemas"].update(Many=many))
        return again()

    count = limits.REPORTED_CHANGES + 10
    version("name", "string")
    accept_baselines(project.root, project.environ)
    report = version("title", "integer")
    assert report.changes[0].sentence == RENAMED
    assert (report.left_out.changes, report.breaking) == (11, count + 1)


def test_uses_are_found_by_the_names_that_the_settings_give(project):
    pets.rename_a_field(project)
    pets.write_schema(project, "name")
    project.write(
        "retinue.toml",
        """[apis.pets]
source = "pets.json"
generators = ["python-client"]
output = "api"
names = { operations = { getPet = "animals.find" }, fields = { "/name|title/" = "label" } }
""",
    )
    project.write(
        "app.py", "from api.client import Client\n\npet = Client().animals.find()\nprint(pet.label)\n"
    )
    refresh(project.root, project.environ, DEFAULT_POLICY)
    accept_baselines(project.root, project.environ)
    edit_schema(
        project,
        lambda api: api["components"]["schemas"]["Pet"]["properties"].update(name={"type": "integer"}),
    )
    assert [one.line for one in refresh(project.root, project.environ, DEFAULT_POLICY)[0].uses] == [4]
