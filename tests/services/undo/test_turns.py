"""Runs that change one checkout take turns."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import install, script, shell
from tests.support.model_server import call, say, turn
from tests.support.waiting import wait_until

WRITERS, EDITS = 8, 125


def test_eight_processes_make_a_thousand_edits_to_one_file_and_none_that_was_reported_is_missing(project):
    def next_call(request):
        """Add the writer's next line. After a refusal, read the file and try that line again."""
        writer = request.prompts[0]
        made[writer] = sum(result.startswith("Edited") for result in request.results)
        if made[writer] == EDITS:
            return say("Done.")
        edit = call("edit", path="file", old="END", new=f"{writer}-{made[writer]}\nEND")
        return turn(calls=(*call("read", path="file", limit=1).calls, *edit.calls))

    made, writers = {}, [f"w{number}" for number in range(WRITERS)]
    project.write("file", "END")
    project.server.script, project.server.record = next_call, False
    flags = ("--allow", "write", "--max-turns", "5000", "--max-tool-calls", "10000")
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(lambda writer: project.run("ask", "coder", writer, *flags, timeout=600), writers))
    expected = [f"{writer}-{number}" for writer in writers for number in range(EDITS)]
    assert sorted(project.read("file").split()) == sorted([*expected, "END"])


def test_a_command_waits_for_another_runs_and_each_run_is_undone_alone(project):
    slow = "touch started; until test -e go; do sleep 0.01; done; echo slow > slow"
    steps = {"Slow.": shell("coder", slow), "Quick.": shell("coder", "cat slow > quick")}
    project.server.script = lambda request: script(steps[request.prompts[0]], say("Done."))
    first = project.json("ask", "coder", "Slow.", "--allow", "exec", "--detach")["id"]
    wait_until((project.root / "started").exists)
    second = project.json("ask", "coder", "Quick.", "--allow", "exec", "--detach")["id"]
    wait_until(lambda: "waits for its turn" in project.run("show", second).stdout)
    project.write("go", "")
    project.run("watch", second)
    assert project.read("quick") == "slow\n"
    assert project.json("undo", second)["reverted"] == ["quick"]
    project.run("watch", first)


@pytest.mark.parametrize("is_inner_first", [True, False])
def test_runs_in_a_workspace_and_in_one_inside_it_take_turns(project, is_inner_first):
    inner = project.root / "inner"
    project.git("init", "--quiet", "inner")
    slow = f"cd {inner}; touch started; until test -e go; do sleep 0.01; done; echo slow > slow"
    steps = {"Slow.": shell("coder", slow), "Quick.": shell("coder", f"cd {inner}; cat slow > quick")}
    project.server.script = lambda request: script(steps[request.prompts[0]], say("Done."))
    here, there = (inner, project.root) if is_inner_first else (project.root, inner)
    first = project.json("ask", "coder", "Slow.", "--allow", "exec", "--detach", cwd=here)["id"]
    wait_until((inner / "started").exists)
    second = project.json("ask", "coder", "Quick.", "--allow", "exec", "--detach", cwd=there)["id"]
    wait_until(lambda: (inner / "quick").exists() or "its turn" in project.run("show", second).stdout)
    project.write("inner/go", "")
    for run in (first, second):
        project.run("watch", run)
    assert project.read("inner/quick") == "slow\n"


def test_a_program_must_read_a_file_again_that_changed_while_it_waited(project):
    install(project, "opencode")
    slow = shell("coder", "touch started; until test -e go; do sleep 0.01; done; echo theirs >> file")
    path = str(project.write("file", "one\n"))
    edit = script(
        call("read", filePath=path), call("edit", filePath=path, oldString="one", newString="1"), say("Done.")
    )
    project.server.script = lambda request: script(slow, say("Done.")) if "Slow." in request.prompts else edit
    project.run("ask", "coder", "Slow.", "--allow", "exec", "--detach")
    wait_until((project.root / "started").exists)
    second = project.json("ask", "opencode", "Edit.", "--allow", "write", "--detach")["id"]
    wait_until(lambda: "waits for its turn" in project.run("show", second).stdout)
    project.write("go", "")
    project.run("watch", second)
    assert project.read("file") == "one\ntheirs\n"
    assert project.events(second, "call_finished")[-1]["result"]["error"] == "changed"
