"""What a release has stored opens whole. `record.py` made the archives."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from retinue.ledger.migrations import MIGRATIONS
from tests.promises.record import script
from tests.support.serving import Served


def holds(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], then[key]) for key in then)
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    return now == then


RELEASED = range(1, len(list(Path(__file__).parent.glob("format-*.tar.xz"))) + 1)


def test_only_the_newest_format_may_be_unreleased():
    assert len(MIGRATIONS) - len(RELEASED) in (0, 1)


@pytest.fixture(params=RELEASED, ids="format-{}".format)
def stored(request, project):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(project.root.parent, filter="data")
    project.server.script = script
    return json.loads((project.root.parent / "expected.json").read_text())


def test_every_run_event_and_record_reads_as_it_did(project, stored):
    for command, printed in stored["printed"].items():
        assert holds(project.json(*command.split()), printed), command
    with project.reader() as ledger:
        assert ledger.problems() == []
        for run, events in stored["events"].items():
            assert ledger.spec(run) and holds(
                json.loads(msgspec.json.encode(list(ledger.events(run)))), events
            )
    with Served(project) as served:
        for path, answer in stored["served"].items():
            assert holds(served.get(path, token=stored["token"]), answer), path


def test_its_runs_are_found_by_their_text_and_say_what_was_denied(project, stored):
    with closing(sqlite3.connect(project.state / "ledger.db")) as database, database:
        query = "SELECT run, seq, fact FROM events JOIN runs ON run = id WHERE fact LIKE '%call_finished%'"
        run, seq, fact = database.execute(f"{query} ORDER BY parent IS NULL").fetchone()
        denied = json.loads(fact) | {"result": {"call": "1", "text": "No.", "error": "denied"}}
        edit = "UPDATE events SET fact = ? WHERE run = ? AND seq = ?"
        database.execute(edit, (msgspec.json.encode(denied).decode(), run, seq))
    runs = {each["id"]: each for each in project.json("runs")}
    assert {each for each in runs if runs[each]["denied_calls"]} == {run, runs[run]["root"]}
    for each in runs.values():
        for text in filter(None, [each["title"], each["state"] == "completed" and each["output"]]):
            assert each in project.json("runs", "--grep", text.upper()[:50])


def test_its_runs_go_on(project, stored):
    runs = {run["key"]: run for run in stored["printed"]["runs"]}
    assert project.json("answer", runs["Ask."]["id"], "That.")["output"] == "Thanks."
    assert project.json("deny", runs["Run."]["approval"])["output"] == "Not run."
    assert (
        json.loads(project.run("worker", "--until-empty", "--json").stdout.splitlines()[0])["output"]
        == "Seen."
    )
    assert (project.json("undo", runs["Edit."]["id"])["reverted"], project.read("a.txt")) == (
        ["a.txt"],
        "one",
    )
    project.run("ask", "hand", "More.", "--continue", runs["Edit."]["id"])
    first, second = project.server.requests[-1].prompts
    assert first == "Edit." and second.endswith("changed: a.txt.]\n\nMore.") and len(project.results) == 2


def test_its_generated_output_is_traced_guarded_and_replaced(project, stored):
    assert "/components/schemas/Pet" in project.run("trace", "--model", "Pet").stdout
    model = project.read("pets/models/pet.py")
    project.write("pets/models/pet.py", f"{model}# By hand\n")
    assert project.json("generate", code=5)["error"]["code"] == "output_conflict"
    project.write("pets/models/pet.py", model)
    project.write("pets/mine.txt", "Mine.")
    project.write("pets.yaml", project.read("pets.yaml").replace("Pet", "Animal"))
    project.run("generate")
    assert project.read("pets/models/animal.py") and project.read("pets/mine.txt")
    assert project.read("pets/models/pet.py") is None
