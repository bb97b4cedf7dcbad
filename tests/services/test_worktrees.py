"""Worktrees, and pruning."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.agents import install, script, shell
from tests.support.model_server import call, say


@pytest.fixture
def repository(project):
    project.write("app/retinue.toml", "")
    project.write("app/a.txt", "old\n")
    project.commit()
    return project


def edit(request):
    return call("edit", path="a.txt", old="old", new=request.prompts[0])


def ask(project, *arguments, **options):
    return project.json("ask", "coder", *arguments, "--allow", "write", cwd=project.root / "app", **options)


def test_parallel_runs_each_change_their_own_branch_and_leave_the_checkout_alone(repository):
    project = repository
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.server.script = [
        call("read", path="a.txt"),
        edit,
        call("write", path="new.txt", content="x"),
        say("Done."),
    ]
    runs = [ask(project, name, "--worktree", "--queue") for name in ("one", "two", "three")]

    project.run("worker", "--until-empty")

    assert project.git("status", "--porcelain") == ""
    for run in runs:
        assert project.git("show", f"{run['worktree']['branch']}:app/a.txt") == f"{run['title']}\n"
        assert f"-old\n+{run['title']}\n" in project.run("show", run["id"]).stdout
        assert "app/new.txt" in project.json("show", run["id"])["diff"]


def test_a_conversation_and_its_children_stay_in_the_worktree_which_is_no_way_into_the_state(repository):
    project = repository
    project.write(project.state / "agents/lead.md", "---\ndelegates: [coder]\n---\nLead.")
    leading = [call("delegate", agent="coder", prompt="Write."), say("Done."), call("read", path="new.txt")]
    leading += [call("read", path="../../../ledger.db"), call("ask_user", question="More?")]
    writing = [call("write", path="new.txt", content="kept"), say("Written.")]
    project.server.script = lambda request: (leading if request.system.startswith("Lead.") else writing)[
        request.turn
    ]
    here = {"cwd": project.root / "app"}
    first = project.json("ask", "lead", "Go.", "--worktree", "--allow", "write", **here)
    shutil.rmtree(first["worktree"]["path"])

    again = project.json("ask", "lead", "Look.", "--continue", first["id"], code=4, **here)

    assert (again["worktree"], project.read("app/new.txt")) == (first["worktree"], None)
    assert "kept" in project.results[-2]
    assert "outside the workspace" in project.results[-1]


def test_commands_and_search_work_in_the_worktree_and_commands_see_no_more_of_the_state(repository):
    project = repository
    line = f"git status --short && git log --oneline && echo needle > made && cat {project.state}/ledger.db"
    project.server.script = [shell("coder", line), call("search", query="needle"), say("Done.")]
    run = ask(project, "Go.", "--worktree", "--allow", "exec")
    command, found = project.results
    assert ("Start" in command, "SQLite" in command, "made" in found) == (True, False, True), command
    assert project.git("show", f"{run['worktree']['branch']}:app/made") == "needle\n"


def test_a_provider_works_in_the_worktree_too(repository):
    install(repository, "claude")
    repository.server.script = script(shell("claude", "cat app/a.txt && touch made"), say("Done."))
    run = repository.json("ask", "claude", "Go.", "--worktree", "--allow", "exec")
    assert (repository.read("made"), repository.git("show", f"{run['worktree']['branch']}:made")) == (
        None,
        "",
    )


def test_a_worktree_needs_a_commit(project):
    assert project.json("ask", "coder", "Go.", "--worktree", code=2)["error"]["code"] == "no_repository"


def test_pruning_removes_a_worktree_only_once_it_is_merged(repository):
    project = repository
    project.server.script = [call("write", path="new.txt", content="x"), say("Done.")]
    run = ask(project, "Go.", "--worktree")
    prune, worktree = ("runs", "prune", "--all", "--older-than", "0"), run["worktree"]
    assert "is not merged" in project.json(*prune)["kept"][run["id"]]
    project.git("merge", worktree["branch"])
    stray = project.write(Path(worktree["path"], "stray"), "mine")
    assert "not committed" in project.json(*prune)["kept"][run["id"]]
    stray.unlink()

    assert project.json(*prune)["worktrees"] == [worktree["branch"]]

    assert not os.path.exists(worktree["path"])
    assert (project.git("branch", "--list", "retinue/*"), project.git("worktree", "list").count("\n")) == (
        "",
        1,
    )


def test_pruning_removes_only_old_finished_conversations_and_what_only_they_use(project):
    project.prices = None

    def rewrite(name, content, *flags, code=0):
        project.write(name, content)
        steps = [call("read", path=name), call("write", path=name, content="new")]
        project.server.script = [*steps, call("ask_user", question="More?") if code else say("Done.")]
        return project.json("ask", "coder", "Go.", "--allow", "write", *flags, code=code)["id"]

    gone = [rewrite("a", "shared"), rewrite("b", "its own")]
    waiting = rewrite("c", "shared", code=4)
    continued = rewrite("d", "earlier")
    project.run("ask", "coder", "More.", "--continue", continued, "--queue")
    assert project.json("runs", "prune")["runs"] == []
    assert sorted(project.json("runs", "prune", "--older-than", "0", "--dry-run")["runs"]) == sorted(gone)

    pruned = project.json("runs", "prune", "--older-than", "0")

    # Their two lists of changes go, and the one content that no other run has.
    assert (sorted(pruned["runs"]), pruned["artifacts"], len(project.json("runs"))) == (sorted(gone), 3, 3)
    assert (pruned["cache_files"], list(project.state.glob("cache/*/*"))) == (1, [])
    assert len(list(project.state.glob("locks/*"))) == 3
    project.run("cancel", waiting)
    project.run("undo", waiting)
    assert project.read("c") == "shared"


PRUNE = ("runs", "prune", "--all", "--older-than", "0")


def test_new_files_are_committed_even_if_the_user_has_git_hide_them(repository):
    project = repository
    project.git("config", "status.showUntrackedFiles", "no")
    project.server.script = [call("write", path="new.txt", content="x"), say("Done.")]
    run = ask(project, "Go.", "--worktree")
    assert project.json(*PRUNE)["runs"] == []
    assert project.git("show", f"{run['worktree']['branch']}:app/new.txt") == "x"


@pytest.mark.parametrize("nested", [False, True])
def test_pruning_keeps_commits_that_only_the_worktree_has(repository, nested):
    project = repository
    project.server.script = lambda _: say("Done.")
    run = ask(project, "Go.", "--worktree")
    folder = f"{run['worktree']['path']}/{'inner' * nested}"
    project.git(*(["init", folder] if nested else ["-C", folder, "checkout", "--detach"]))
    project.git(
        "-C", folder, "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty", "-mMine"
    )
    ask(project, "More.", "--continue", run["id"])
    project.git("merge", run["worktree"]["branch"])
    assert list(project.json(*PRUNE)["kept"]) == [run["id"]]


def test_a_child_that_a_person_has_continued_is_pruned_with_its_parent_and_not_before(repository):
    project = repository
    project.write(project.state / "agents/lead.md", "---\ndelegates: [coder]\n---\nLead.")
    leading = [call("delegate", agent="coder", prompt="Look."), say("Done.")]
    project.server.script = lambda request: (
        leading[request.turn] if request.system.startswith("Lead.") else say("Seen.")
    )
    lead = project.json("ask", "lead", "Go.", "--worktree", cwd=project.root / "app")
    (child,) = project.json("show", lead["id"])["children"]
    ask(project, "More.", "--continue", child["id"], "--queue")
    assert project.json(*PRUNE)["runs"] == []
    project.run("worker", "--until-empty")
    assert len(project.json(*PRUNE)["runs"]) == 3


def test_a_worktree_needs_the_workspace_to_be_in_the_commit(repository):
    folder = repository.write("new/retinue.toml", "").parent
    assert (
        "not in the commit" in repository.run("ask", "coder", "Go.", "--worktree", code=2, cwd=folder).stderr
    )


def test_the_patch_has_every_kind_of_new_file_that_is_not_committed_yet(repository):
    project = repository
    project.server.script = [say("Done.")]
    run = ask(project, "Go.", "--worktree")
    folder = Path(run["worktree"]["path"])
    (folder / "app/a.txt").unlink()
    for name, content in {
        "app/a.txt/inside": b"x",
        "empty": b"",
        "binary": b"\0\xff",
        "a *b": b"\xe9\n",
    }.items():
        project.write(folder / name, content)
    (folder / "binary").chmod(0o755)
    (folder / "link").symlink_to("empty")
    with open(project.home / "patch", "wb") as patch:
        project.run("show", run["id"], "--patch", stdout=patch, fresh=True)

    project.git("apply", "--index", patch.name)

    project.git("-C", folder, "add", "--all")
    assert project.git("write-tree") == project.git("-C", folder, "write-tree")
