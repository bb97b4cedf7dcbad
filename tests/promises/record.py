"""Keeps what this Retinue stores, for all later ones to open: `pytest tests/promises/record.py`.

Run it once for each format that is released. Never record a released one again.
"""

import json
import tarfile
from pathlib import Path

import msgspec

from retinue.ledger.migrations import MIGRATIONS
from tests.support import agents
from tests.support.model_server import call, say
from tests.support.serving import PETS, Served

SCRIPTS = {
    "Edit.": [call("read", path="a.txt"), call("edit", path="a.txt", old="one", new="two"), say("Édité ✓")],
    "Ask.": [call("ask_user", question="Which?"), say("Thanks.")],
    "Run.": [call("exec", argv=["true"]), say("Not run.")],
    "Lead.": [call("delegate", agent="scout", prompt="Look."), say("Led.")],
    "Look.": [call("read", path="a.txt"), say("Seen.")],
    "Branch.": [call("write", path="b.txt", content="b"), say("Branched.")],
}
SETTINGS = '[apis.pets]\nsource = "pets.yaml"\ngenerators = ["pydantic", "zod"]\noutput = "pets"\n'


def script(request):
    steps = SCRIPTS.get(request.prompts[0], []) if request.tools else []
    return steps[request.turn] if request.turn < len(steps) else say("Noted.")


def test_record(project, team):
    project.server.script, place = script, project.root.parent
    agents_file = "---\ntools: [read, edit, write, exec, ask_user]\ndelegates: [scout]\n---\nWork."
    files = {
        "a.txt": "one",
        "pets.yaml": PETS,
        "retinue.toml": SETTINGS,
        ".retinue/agents/hand.md": agents_file,
    }
    for path, content in files.items():
        project.write(path, content)
    project.run("trust")
    project.run("generate", "--maps")
    project.commit()
    project.write("pets.yaml", PETS.replace("minimum: 0", "minimum: 1"))
    project.run("sync")
    project.run("generate", "--maps")
    for prompt in ("Edit.", "Ask.", "Run.", "Lead."):
        project.run("ask", "hand", prompt, "--allow=write", f"--key={prompt}", code=None)
    project.run("ask", "hand", "Branch.", "--allow=write", "--worktree")
    project.run("ask", "scout", "Look.", "--max-turns=1", code=1)
    agents.install(project, "codex")
    project.run("ask", "codex", "Hello.")
    team.launch("reviewer", "--save", "--role=Reviews")
    project.run("ask", "reviewer", "Is it safe?")
    team.quit("reviewer")
    with Served(project) as served:
        served.post("/schemas/pets/versions", 201, schema=PETS)
        served.post("/artifacts", schema=PETS, generators=["zod"])
        token = served.token("read")
        answers = {path: served.get(path, token=token) for path in ("/schemas", "/generations")}
    project.run("schedule", "add", "0 0 1 1 *", "scout", "Look.", "--timezone=UTC")
    project.run("ask", "scout", "Look.", "--queue", "--key=queued")
    runs = project.json("runs")
    printed = {"schedule list": project.json("schedule", "list"), "runs": runs}
    with project.reader() as ledger:
        events = {run["id"]: json.loads(msgspec.json.encode(list(ledger.events(run["id"])))) for run in runs}
    members = [{key: one[key] for key in ("id", "name", "role")} for one in project.json("team", "list")]
    expected = {
        "printed": printed | {"team list": members},
        "events": events,
        "served": answers,
        "token": token,
    }
    (place / "expected.json").write_text(json.dumps(expected))

    with tarfile.open(Path(__file__).with_name(f"format-{len(MIGRATIONS)}.tar.xz"), "w:xz") as archive:
        kept = [*project.state.glob("ledger.db*"), *(project.state / name for name in ("artifacts", "trust"))]
        for path in (
            *kept,
            *(set(project.root.iterdir()) - {project.root / ".git"}),
            place / "expected.json",
        ):
            archive.add(path, path.relative_to(place))
