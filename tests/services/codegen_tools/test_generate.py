import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil

from tests.support.agents import approve
from tests.support.waiting import wait_until

GENERATE, CHECK = ("generate", {}), ("generate", {"check": True})
RENAME = ("edit", {"path": "api.yaml", "old": "Toy:", "new": "Ball:"})
RETYPE = ("edit", {"path": "api.yaml", "old": "integer", "new": "boolean"})
PET = "out/models/pet.py"


@contextmanager
def serving(text):
    """Yields the URL, and the paths that were asked for. With no text, it never answers."""
    asked, ended = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if text is None:
                ended.wait()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/api.yaml", asked
        finally:
            ended.set()
            server.shutdown()


def has_worker(process):
    with suppress(psutil.Error):
        return any("runner.worker" in str(each.cmdline()) for each in psutil.Process(process.pid).children())


def test_it_writes_what_the_command_would_and_says_what_changed(pets, project):
    results = pets.results(CHECK, GENERATE, GENERATE, RENAME, RETYPE, GENERATE, ("generate", {"api": "pet"}))
    assert results[0].startswith("out: out of date.\nMissing: ")
    assert results[1].startswith("out: generated.\nAdded: ")
    assert results[2] == "out: up to date."
    assert results[5].splitlines()[1::2] == ["Added: models/ball.py.", "Removed: models/toy.py."]
    assert "Did you mean `pets`?" in results[6]
    assert json.loads(project.read("out/.retinue/manifest.json"))["source"] == "api.yaml"
    project.run("generate", "--check")


def test_issues_have_their_lines_and_a_schema_that_does_not_parse_leaves_the_output(pets, project):
    dangling = ("edit", {"path": "api.yaml", "old": "Toy: {type: string}", "new": "Toy: {$ref: '#/No'}"})
    results = pets.results(dangling, GENERATE, ("write", {"path": "api.yaml", "content": "a: ["}), GENERATE)
    assert "error: api.yaml:12 (/components/schemas/Toy" in results[1]
    assert "out: nothing was generated, and the output is as it was.\nerror: " in results[3]
    assert "age" in project.read(PET)


def test_it_asks_to_write_the_output_and_a_check_does_not(pets, project):
    pets.script(CHECK, GENERATE)
    run = project.json("ask", "coder", "Go", code=4)
    assert run["detail"] == "generate out from api.yaml"
    assert not (project.root / "out").exists()
    assert approve(project, run) == 0
    assert "age" in project.read(PET)


def test_a_deny_rule_on_any_file_that_it_would_touch_stops_all_of_it(pets, project):
    project.write("api.yaml", pets.schema.replace("Toy: {type: string}", "Toy: {$ref: toy.yaml}"))
    project.write("toy.yaml", "type: string")
    for rule in ("write pet.py", "write files.json", "read toy.yaml"):
        pets.configure(f'[policy]\ndeny = ["{rule}"]')
        assert "Do not try it another way" in pets.results(GENERATE)[0]
        assert not (project.root / "out").exists()


def test_what_a_schema_too_large_to_plan_refers_to_is_judged_when_it_is_found(pets, project):
    schema = pets.schema.replace("Toy: {type: string}", "Toy: {$ref: .env}")
    project.write("api.yaml", f"{schema}# {'x' * 2**20}\n")
    project.write(".env", "const: hunter2")
    assert "which is not allowed: read .env" in pets.results(GENERATE)[0]
    assert not (project.root / "out").exists()


def test_a_url_needs_trust_and_the_network_and_can_be_traced_without_it(pets, project):
    with serving(pets.schema) as (url, asked):
        pets.configure(source=url)
        online = ("--allow", "write", "--allow", "network")
        assert "retinue trust" in pets.results(GENERATE, flags=online)[0]
        project.run("trust")
        assert "needs approval" in pets.results(GENERATE)[0]
        assert asked == []
        traced = pets.results(GENERATE, ("trace", {"model": "Toy"}), flags=online)[1]
        assert f"{url} (/components/schemas/Toy)" in traced
        assert asked == ["/api.yaml"]


def test_a_url_that_the_schema_refers_to_is_put_to_the_policy_too(pets, project):
    project.environ["RETINUE_TRUST"] = "1"
    with serving("type: string") as (url, asked):
        project.write("api.yaml", pets.schema.replace("Toy: {type: string}", f"Toy: {{$ref: '{url}'}}"))
        assert "needs approval" in pets.results(GENERATE)[0]
        pets.configure(f'[policy]\ndeny = ["http GET {url}"]')
        assert "denies" in pets.results(GENERATE, flags=("--allow", "write", "--allow", "network"))[0]
        assert asked == []


def test_it_neither_forces_nor_runs_a_formatter(pets, project):
    project.configure('[formatters]\n".py" = ["sh", "-c", "touch formatted"]')
    assert "formatters were not run" in pets.results(GENERATE)[0]
    assert project.read("formatted") is None
    project.write(PET, "mine")
    assert "in out:\n  models/pet.py was edited by hand\nOnly the user" in pets.results(GENERATE)[0]
    assert project.read(PET) == "mine"


def test_in_a_worktree_it_generates_there_with_the_trust_of_the_workspace(pets, project):
    with serving(pets.schema) as (url, _):
        pets.configure(source=url)
        project.commit()
        project.run("trust")
        pets.results(GENERATE, flags=("--worktree", "--allow", "write", "--allow", "network"))
    assert not (project.root / "out").exists()
    branch = project.git("branch", "--list", "--format=%(refname)", "retinue/*").strip()
    assert "age" in project.git("show", f"{branch}:{PET}")


def test_after_a_kill_the_run_goes_on_with_nobody_asked(pets, project):
    project.environ["RETINUE_TRUST"] = "1"
    with serving(None) as (url, asked):
        pets.configure(source=url)
        pets.script(GENERATE)
        with project.start("ask", "coder", "Go", "--allow", "write", "--allow", "network"):
            wait_until(lambda: asked)
        assert project.json("resume", "last")["state"] == "completed"
    assert "Call it again" in project.results[0]


def test_a_cancel_does_not_wait_for_a_generator_and_nothing_is_written(pets, project):
    project.write(".retinue/generators/endless.py", "import time\ntime.sleep(1000)\n")
    pets.configure(generator="endless")
    pets.script(GENERATE)
    with project.start("ask", "coder", "Go", "--allow", "write") as asking:
        wait_until(lambda: has_worker(asking))
        project.run("cancel", "last")
        assert asking.wait(60) == 1
    assert not (project.root / "out").exists()


def test_undo_takes_back_the_code_with_the_schema(pets, project):
    bare = pets.snapshot()
    pets.results(GENERATE)
    first, generated = project.json("show", "last")["id"], pets.snapshot()
    pets.results(RENAME, GENERATE, RETYPE, GENERATE)
    project.run("undo", "last")
    assert pets.snapshot() == generated
    project.run("undo", first)
    assert pets.snapshot() == bare


def test_undo_keeps_an_output_whole_once_somebody_has_generated_again(pets, project):
    pets.results(GENERATE, ("write", {"path": "out/mine.py", "content": ""}))
    project.write("api.yaml", pets.schema.replace("integer", "boolean"))
    project.run("generate")
    assert project.json("undo", "last", "--keep-changed")["reverted"] == ["out/mine.py"]
    project.run("generate", "--check")
