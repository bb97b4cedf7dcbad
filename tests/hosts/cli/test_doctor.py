import json
import sqlite3
from contextlib import closing

from tests.drivers.test_failures import impostor
from tests.support.model_server import say
from tests.support.serving import PETS


def troubles(project, code):
    """By area. What this machine lacks is not the test's business."""
    findings = [one for one in project.json("doctor", code=code) if one["level"] != "ok"]
    assert all(one["hint"] for one in findings)
    return {one["area"]: one["message"] for one in findings if one["area"] not in ("tmux", "confinement")}


def test_a_fresh_home_is_healthy_and_stays_empty(project):
    project.environ["PATH"] = project.environ["PATH"].split(":")[0]
    assert troubles(project, 0) == {}
    assert "warning  tmux" in project.run("doctor").stdout
    assert not (project.state / "ledger.db").exists()


def test_each_fault_is_found_with_its_hint_and_hides_no_other(project):
    project.server.script = lambda _: say("Done.")
    project.run("ask", "scout", "look")
    project.write("pets.yaml", PETS)
    project.run("generate", "pets.yaml", "-g", "zod", "-o", "gen", "--maps")
    project.run("generators", "clone", "zod")
    project.environ["PATH"] = project.environ["PATH"].split(":")[0]
    assert troubles(project, 0) == {}

    with closing(sqlite3.connect(project.state / "ledger.db")) as database, database:
        database.execute("DELETE FROM events WHERE seq = 2")
    project.write("gen/zod/models/pet.ts", "edited")
    project.write(".retinue/generators/.cloned.json", json.dumps({"zod": {"version": "0.0.1", "stock": "0"}}))
    project.write(".retinue/agents/broken.md", "---\ntols: []\n---")
    project.configure('[providers.mine]\ncommand = ["no-such-program"]\nprotocol = "acp"\n')
    project.environ |= {"RETINUE_MODEL": "xai:grok-4"}
    found = troubles(project, 1)
    wanted = {
        "ledger": "lacks events",
        "config": "tols",
        "models": "no key for xai",
        "providers": "no-such-program",
    }
    wanted |= {"maps": "pet.ts", "generators": "0.0.1"}
    assert {area: words for area, words in wanted.items() if words in found.get(area, "")} == wanted


def test_settings_that_cannot_be_read_are_reported_once(project):
    project.configure("default_model = ")
    findings = project.json("doctor", code=1)
    assert [one["area"] for one in findings if one["level"] == "error"] == ["config"]


def test_a_program_that_is_signed_out_gets_a_sentence_and_the_next_step(project):
    refusal = {"code": -32000, "message": "No key."}
    greeting = {"protocolVersion": 1, "agentInfo": {"name": "gemini-cli", "version": "99.0.0"}}
    code = f"""
for outcome in ({{"result": {greeting}}}, {{"error": {refusal}}}):
    send({{"jsonrpc": "2.0", "id": json.loads(input())["id"], **outcome}})
input()
"""
    impostor(project, "gemini", code)
    project.environ["PATH"] = project.environ["PATH"].split(":")[0]
    sentence = "Gemini CLI is not signed in. No key."
    assert troubles(project, 0)["providers"] == f"gemini: {sentence}"
    run = project.json("ask", "gemini", "Go.", code=1)
    assert (
        run["detail"]
        == f"{sentence} Set GEMINI_API_KEY, or with a Code Assist licence run `gemini` and sign in."
    )
