import json
import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.model_server import call, say
from tests.support.serving import PETS, Served

# Loaded by every Python that the test starts: it logs each connection's statements.
TRACING = """
import os, sqlite3
connect = sqlite3.connect
def traced(*arguments, **options):
    connection, name = connect(*arguments, **options), os.urandom(8).hex()
    def log(statement):
        with open(os.path.join(os.path.dirname(__file__), name + ".sql"), "a") as file:
            print(" ".join(statement[:80].split()), file=file)
    if "ledger.db" in str(arguments[0]):
        connection.set_trace_callback(log)
    return connection
sqlite3.connect = traced
"""


def api(project, method, **params):
    request = {"version": 1, "method": method, "params": params}
    return json.loads(project.run("api", input=json.dumps(request)).stdout)["result"]


def test_a_program_dispatches_and_follows_a_run_by_the_cursor(project):
    project.server.script = lambda _: say("Hello.")
    assert (api(project, "cursor"), api(project, "members.list")) == ({"cursor": 0}, [])
    run = api(project, "dispatch", agent="scout", prompt="Greet", key="k")["id"]
    while (page := api(project, "runs.list"))["runs"][0]["state"] != "completed":
        assert api(project, "cursor", after=page["cursor"], wait_seconds=60)["cursor"] > page["cursor"]
    assert api(project, "dispatch", agent="scout", prompt="Greet", key="k") == project.json("show", run)
    assert api(project, "runs.get", run=run[:6])["output"] == "Hello."
    assert api(project, "runs.events", run=run, after=1, limit=2) == project.events(run)[1:3]
    assert "dispatch" in api(project, "capabilities")["methods"]


@pytest.mark.parametrize(
    ("sent", "code", "words"),
    [
        ('{"version": 2, "verb": "x"}', "unknown_version", "speaks 1"),
        ('{"version": 1, "method": "runs.lst"}', "unknown_method", "runs.list"),
        ('{"version": 1, "method": "cursor", "param": {}}', "bad_request", "`param`"),
        (
            '{"version": 1, "method": "dispatch", "params": {"agent": "a", "prompt": "p", "allow": []}}',
            "bad_request",
            "`allow`",
        ),
        ("[", "bad_request", "JSON object"),
    ],
)
def test_what_it_does_not_know_is_named(project, sent, code, words):
    answer = json.loads(project.run("api", input=sent, code=2).stdout)
    assert (answer["version"], answer["error"]["code"], words in str(answer)) == (1, code, True)


def test_every_write_to_every_table_advances_the_cursor(project, team):
    logs = project.on_startup(TRACING)
    project.write("a", "old")
    steps = [call("read", path="a"), call("write", path="a", content="new"), say("Done.")]
    project.server.script = lambda request: steps[request.turn]
    with Served(project) as served:
        run = served.post("/runs", 202, agent="coder", prompt="go")["id"]
        served.post(f"/approvals/{served.settled(run, 'waiting')['approval']}/approve")
        served.settled(run, "completed")
        served.post("/schemas/pets/versions", 201, schema=PETS)
        served.post("/artifacts", schema=PETS, generators=["zod"])
    project.run("schedule", "add", "0 0 1 1 *", "scout", "look", "--name", "yearly")
    team.launch("ann")
    project.run("ask", "ann", "hello")
    for words in ("schedule remove yearly", "team remove ann", "runs prune --older-than 0"):
        project.run(*words.split())

    written = set()
    for log in logs.glob("*.sql"):
        unannounced, is_migrating = [], False
        for statement in log.read_text().splitlines():
            is_migrating |= statement.startswith("CREATE TABLE")
            if write := re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM|REPLACE INTO) (\w+)", statement):
                unannounced.append(statement)
                written.add(write[1])
            if statement.startswith(("BEGIN", "COMMIT")):
                assert is_migrating or not unannounced, unannounced
            if statement.startswith(("COMMIT", "ROLLBACK", "UPDATE changes SET position = position + 1")):
                unannounced, is_migrating = [], False
        assert not unannounced
    with closing(sqlite3.connect(project.state / "ledger.db")) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    # Only a shared ledger keeps its artifacts in a table, and triggers fill the index of `texts`.
    assert {name for name in tables - written if "trigrams" not in name} == {"artifact_bodies"}
