import json
import os
from contextlib import suppress

import pytest

from retinue.codegen.runner import ejection
from retinue.codegen.runner.ownership import OutputFolder
from tests.codegen.runner.test_output import write
from tests.support.model_server import say, turn
from tests.support.pets import rename_a_field, write_schema

PET = "api/models/pet.py"
COPY = "api/.retinue/ejected/models/pet.py.txt"
GREETING = "\n\ndef greet() -> str:\n    return 'hello'\n"


@pytest.fixture
def pets(project):
    rename_a_field(project)
    write_schema(project, "name")
    return project


def states(project, *flags):
    return {one["path"]: one["state"] for one in project.json("generate", *flags)["apis"]["pets"]["ejected"]}


def test_an_ejected_file_is_the_users_in_a_fresh_clone_too(pets, tmp_path):
    assert pets.json("eject", PET) == {"path": PET, "state": "ejected", "discarded": False}
    own = pets.read(PET) + GREETING
    assert "Do not edit" not in own
    pets.write(PET, own)
    pets.commit()
    pets.git("-c", "core.autocrlf=true", "clone", "--quiet", ".", str(tmp_path / "clone"))
    pets.root = tmp_path / "clone"
    assert states(pets, "--check") == states(pets, "--force") == {"models/pet.py": "current"}
    assert pets.read(PET) == own
    assert pets.git("-c", "core.autocrlf=true", "status", "--porcelain") == ""


def test_a_change_is_named_until_the_file_is_ejected_again(pets):
    pets.write(PET, pets.read(PET) + GREETING)
    assert "retinue eject" in pets.run("generate", code=5).stderr
    pets.run("eject", "pet.py", cwd=pets.root / "api/models")
    write_schema(pets, "title")
    assert f"{PET} is ejected, and what would be generated" in pets.run("generate").stderr
    assert pets.read(PET).endswith(GREETING)
    assert "title" in pets.read(COPY)
    assert states(pets, "--check") == {"models/pet.py": "changed"}
    assert pets.json("eject", PET)["state"] == "reviewed"
    assert states(pets) == {"models/pet.py": "current"}


def test_adopting_gives_up_edits_only_by_force(pets):
    pets.run("eject", PET)
    own = pets.read(PET) + GREETING
    pets.write(PET, own)
    assert COPY in pets.json("adopt", PET, code=5)["error"]["hint"]
    assert pets.read(PET) == own
    assert pets.json("adopt", PET, "--force") == {"path": PET, "state": "adopted", "discarded": True}
    assert pets.git("status", "--porcelain") == ""
    assert pets.json("adopt", PET)["state"] == "unchanged"
    for path in ("app.py", "api/models", "api/none.py", "api/.retinue/files.json", ""):
        assert pets.json("eject", path, code=3)["error"]["code"] == "file_not_found"


def test_a_file_that_is_missing_or_no_longer_generated_is_named(pets):
    pets.run("eject", PET)
    os.unlink(pets.root / PET)
    assert states(pets) == {"models/pet.py": "missing"}
    pets.run("adopt", PET)
    assert pets.git("status", "--porcelain") == ""
    pets.run("eject", PET)
    pets.write("pets.json", pets.read("pets.json").replace("Pet", "Animal"))
    assert states(pets) == {"models/pet.py": "removed"}
    assert "class Pet(" in pets.read(PET)


def test_no_damaged_record_lets_force_replace_an_ejected_file(pets):
    pets.run("eject", PET)
    pets.write(PET, GREETING)
    pets.write("api/.retinue/files.json", "<<<<<<< ours\n")
    pets.run("generate", "--force")
    pets.write("api/.retinue/ejected.json", "<<<<<<< ours\n")
    assert "ejected.json is damaged" in pets.run("generate", "--force", code=5).stderr
    pets.run("adopt", PET, "--force", code=5)
    assert pets.read(PET) == GREETING


def test_sync_searches_an_ejected_file_and_says_that_its_schema_changed(pets):
    index = "api/__init__.py"
    pets.run("eject", index)
    pets.run("eject", PET)
    pets.write(index, "from .models import Pet\n\n\ndef label(pet: Pet) -> str:\n    return pet.name\n")
    write_schema(pets, "title")
    (api,) = pets.json("sync", "--commit", code=None)["apis"]
    assert api["ejected"] == [{"path": PET, "state": "changed"}]
    assert {use["path"] for use in api["uses"]} == {"app.py", index}
    assert {index, PET}.isdisjoint(file["path"] for file in api["files"])
    assert "title" in pets.git("show", f"HEAD:{COPY}")
    assert f"{PET} is ejected" in pets.run("sync", code=None).stdout


def test_an_agent_may_edit_an_ejected_file_but_not_the_record(pets):
    pets.run("eject", PET)
    calls = [
        ("read", {"path": PET}),
        ("edit", {"path": PET, "old": "class Pet", "new": "class  Pet"}),
        ("write", {"path": "api/.retinue/ejected.json", "content": "{}"}),
    ]
    pets.server.script = lambda request: say("Done.") if request.turn else turn(calls=calls)
    pets.run("ask", "coder", "Go", "--unattended", "--allow", "write")
    assert "class  Pet" in pets.read(PET)
    assert "generator's own record" in pets.results[2]


@pytest.mark.parametrize("steps", range(4))
def test_a_handover_that_stops_at_any_step_loses_nothing_and_can_be_finished(tmp_path, monkeypatch, steps):
    files = {"a.py": f"# {ejection.BANNER}\nx = 1\n".encode()}
    file = tmp_path / "a.py"
    write(tmp_path, files)
    original = ejection.write_atomically

    def interrupted(command):
        left = iter(range(steps))

        def fail_later(*arguments, **options):
            if next(left, None) is None:
                raise OSError
            original(*arguments, **options)

        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(ejection, "write_atomically", fail_later)
            command()
        assert not OutputFolder(str(tmp_path), files).conflicts
        assert b"x = 1" in file.read_bytes()
        command()

    interrupted(lambda: ejection.eject(str(file)))
    assert b"Do not edit" not in file.read_bytes()
    assert json.loads((tmp_path / ".retinue/files.json").read_text()) == {"files": {}}
    interrupted(lambda: ejection.adopt(str(file), force=False))
    folder = OutputFolder(str(tmp_path), files)
    assert (file.read_bytes(), folder.ejected, list(folder.claims)) == (files["a.py"], {}, ["a.py"])
