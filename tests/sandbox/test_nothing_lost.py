"""Whatever an agent leaves in its worktree is on a branch, or stays there and is named."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.agents import script, shell
from tests.support.confinement import as_user
from tests.support.model_server import call, say
from tests.support.sandboxed import ask
from tests.support.waiting import wait_until

FLAGS = ("--worktree", "--allow", "exec", "--allow", "write", "--unattended")
PRUNE = ("runs", "prune", "--older-than", "0")
LOCAL = ("-c", "protocol.file.allow=always")
USERS = ["ordinary", "without namespaces"]


@pytest.fixture(autouse=True)
def repository(project):
    project.write("file", "old\n")
    project.write(".gitignore", ".venv/\nout/\n__pycache__/\n")
    project.commit()


def last(project):
    """Return the last run's branch and folder."""
    worktree = project.json("show", "last")["worktree"]
    return worktree["branch"], Path(worktree["path"])


def go_on(project, line):
    project.server.script = lambda request: (
        shell("coder", line) if len(project.server.requests) == asked + 1 else say("Done.")
    )
    asked = len(project.server.requests)
    return project.run("ask", "coder", "More.", "--continue", "last", *FLAGS[1:])


def why_kept(project, *flags):
    (reason,) = project.json(*PRUNE, *flags)["kept"].values()
    return reason


def branches(project, folder="."):
    return project.git("-C", folder, "branch", "--format=%(refname:short)", "--list", "retinue/*").split()


def started_as(who, project):
    return as_user(who, project) if who == "without namespaces" else {}


@pytest.fixture
def submodules(project):
    """`vendor/rates` holds `rates.txt` and the submodule `deep`. Their origins are gone."""
    origins = project.root.parent / "origins"
    for name in ("deep", "rates"):
        project.write(origins / name / f"{name}.txt", "standard 4.50\n")
        project.git("init", "-q", origins / name)
        if name == "rates":
            project.git("-C", origins / name, *LOCAL, "submodule", "add", "-q", origins / "deep", "deep")
        project.git("-C", origins / name, "add", ".")
        project.git("-C", origins / name, "commit", "-qm", "Start")
    project.git(*LOCAL, "submodule", "add", "-q", origins / "rates", "vendor/rates")
    project.git(*LOCAL, "submodule", "update", "-q", "--init", "--recursive")
    project.commit()
    shutil.rmtree(origins)


def test_a_file_written_in_a_submodule_is_shown_merged_and_outlasts_pruning(project, submodules):
    steps = [call("read", path="vendor/rates/rates.txt")]
    steps += [call("write", path=f"vendor/rates/{name}", content="x\n") for name in ("extra.txt", "deep/new")]
    project.server.script = [*steps, say("Done.")]
    project.run("ask", "coder", "Go.", "--worktree", "--allow", "write")
    branch, folder = last(project)
    shown = project.run("show", "last").stdout
    assert "standard 4.50" in project.results[0] and project.git("status", "--short") == ""
    assert "+++ b/vendor/rates/extra.txt" in shown and "git submodule update" in shown
    assert "is not merged" in why_kept(project)

    project.git("merge", "-q", branch)
    pruned = project.json(*PRUNE)
    for name in ("vendor/rates", "vendor/rates/deep"):
        project.git("-C", name, "gc", "-q", "--prune=now")
        assert project.git("-C", name, "worktree", "list").count("\n") == 1
    project.git("submodule", "update", "-q", "--recursive")

    assert (project.read("vendor/rates/extra.txt"), project.read("vendor/rates/deep/new")) == ("x\n", "x\n")
    assert pruned["submodule_branches"] == {branch: ["vendor/rates", "vendor/rates/deep"]}
    assert not folder.exists() and branches(project) == []


def test_an_agent_commits_in_a_submodule_and_goes_on_in_a_new_checkout(project, submodules):
    inside = "cd vendor/rates; echo 1 > one; git add one; git commit -qm One; echo 2 > two"
    (result,) = ask(project, f"git submodule update --recursive && ({inside}) && git status -s", flags=FLAGS)
    branch, folder = last(project)
    assert result.startswith(" M vendor/rates\n")
    assert project.git("-C", "vendor/rates", "log", "--format=%s", branch).split() == ["Go.", "One", "Start"]
    patch = project.run("show", "last", "--patch").stdout
    shutil.rmtree(folder)
    assert project.run("show", "last", "--patch").stdout == patch
    go_on(project, "cat vendor/rates/two vendor/rates/deep/deep.txt; git status -s")
    assert project.results[-1].startswith("2\nstandard 4.50\n\n")
    project.git("apply", project.write(project.home / "patch", patch))
    assert (project.read("vendor/rates/one"), project.read("vendor/rates/two")) == ("1\n", "2\n")


def test_untouched_submodules_leave_nothing_behind_even_in_an_ignored_folder(project, submodules):
    project.write(".gitignore", "vendor/\n")
    project.commit()
    ask(project, "echo new > file", flags=FLAGS)
    branch, _ = last(project)
    assert project.git("diff", "--name-only", "HEAD", branch) == "file\n"
    assert "+new" in project.run("show", "last", "--patch").stdout
    project.git("merge", "-q", branch)
    assert project.json(*PRUNE)["worktrees"] == [branch]
    assert branches(project, "vendor/rates") == [] and not list(project.root.glob(".git/**/worktrees/*"))


def test_a_submodule_that_a_merge_has_moved_is_not_moved_back(project, submodules):
    project.git("checkout", "-qb", "newer")
    project.git("-C", "vendor/rates", "commit", "-q", "--allow-empty", "-m", "Newer")
    project.commit()
    project.git("checkout", "-q", "-")
    project.git("submodule", "update", "-q")
    ask(project, "git merge -q newer", flags=FLAGS)
    assert project.git("rev-parse", last(project)[0]) == project.git("rev-parse", "newer")
    assert "+Subproject commit" in project.run("show", "last").stdout


@pytest.mark.parametrize("who", USERS)
def test_nothing_that_it_configures_in_a_submodule_runs_outside(project, submodules, who):
    trap = f"git config filter.x.clean 'touch {project.home}/ran; cat'; echo '* filter=x' > .gitattributes"
    line = f"cd vendor/rates; rm .git; git init -q; {trap}; echo new > rates.txt"
    ask(project, line, flags=FLAGS, **started_as(who, project))
    assert "+new" in project.run("show", "last").stdout and why_kept(project)
    assert project.git("-C", "vendor/rates", "show", f"{last(project)[0]}:rates.txt") == "new\n"
    assert not (project.home / "ran").exists()


def test_a_link_in_place_of_a_submodule_is_not_followed(project, submodules):
    project.write(project.home / "private/key", "hidden")
    line = f"rm -rf vendor/rates; ln -s {project.home}/private vendor/rates"
    ask(project, line, flags=FLAGS, **as_user("without namespaces", project))
    branch, _ = last(project)
    assert "hidden" not in project.run("show", "last").stdout and project.git("diff", "HEAD", branch) == ""
    assert os.listdir(project.home / "private") == ["key"]


@pytest.mark.parametrize("has_own_git_folder", [False, True])
def test_what_it_writes_in_a_submodule_that_is_not_checked_out_is_kept(
    project, submodules, has_own_git_folder
):
    project.git("submodule", "deinit", "-q", "--force", "vendor/rates")
    if has_own_git_folder:  # An agent in the user's checkout can make one.
        shutil.move(project.root / ".git/modules/vendor/rates", project.root / "vendor/rates/.git")
    (listed,) = ask(project, "ls vendor/rates; echo x > vendor/rates/extra.txt", flags=FLAGS)
    shown = project.run("show", "last").stdout
    assert "rates.txt" not in listed and "not on its branch: vendor/rates" in shown
    assert ("absorbgitdirs" in shown) == has_own_git_folder
    assert "vendor/rates" in why_kept(project, "--delete-ignored")


LINKS = """
ln -s {root}/.tox .tox; ln -s ../elsewhere up; ln -s . here; ln -s here/.. chained; ln -s .git/config git
ln -s file inside; ln -s inside out; rm -r data; ln -s /etc data; echo new > file
"""


@pytest.mark.parametrize(
    "commits", ["", "git add -A; git commit -qm One; git commit -q --allow-empty -m Two"]
)
@pytest.mark.parametrize("settings", ["", "confine = false"])
def test_a_link_out_of_the_tree_is_in_no_commit(project, commits, settings):
    project.configure(settings)
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.write("data/rows", "1\n")
    (project.root / "theirs").symlink_to("/usr/share")
    project.commit()
    project.write(".tox/python", "real")
    project.write("out/result", "real")
    ask(project, LINKS.format(root=project.root) + commits, flags=FLAGS)
    branch, _ = last(project)
    changed = project.git("log", "--format=", "--name-only", f"HEAD..{branch}").split()
    assert changed == ["file", "here", "inside"]
    subjects = project.git("log", "--format=%s", f"HEAD..{branch}").split()
    assert subjects == (["Two", "One"] if commits else ["Go."])
    assert ".tox, chained, data, git, out, up" in project.run("show", "last").stdout
    patch = project.run("show", "last", "--patch").stdout
    assert [line.split("/")[-1] for line in patch.splitlines() if line.startswith("diff")] == changed
    project.git("merge", "-q", branch)
    assert (project.read(".tox/python"), project.read("out/result")) == ("real", "real")
    assert project.json(*PRUNE)["worktrees"] == [branch] and project.read(".tox/python") == "real"


def test_a_link_is_kept_from_its_other_branches_and_from_submodules(project, submodules):
    aside = (
        "git checkout -qb idea; ln -s /etc etc; touch idea; git add .; git commit -qm Idea; git checkout -q -"
    )
    ask(project, f"{aside}; cd vendor/rates; ln -s ../../file near; ln -s ../../.. far", flags=FLAGS)
    branch, other = branches(project)
    assert project.git("diff", "--name-only", "HEAD", other) == "idea\n"
    assert project.git("-C", "vendor/rates", "diff", "--name-only", "HEAD", branch) == "near\n"


@pytest.fixture
def diverged(project):
    project.git("checkout", "-qb", "other")
    project.write("file", "theirs\n")
    project.commit()
    project.git("checkout", "-q", "-")


OURS = "echo ours > file; git commit -qam Ours"
CONFLICTS = {
    "git merge other": "merge",
    "git rebase other": "rebase",
    "git rebase --apply other": "rebase",
    "git cherry-pick other": "cherry-pick",
    "git merge --squash other": "conflicts",
    "git merge --squash other; git add -A": "conflict markers in file",
    "git merge other; git commit -qam Merged": "conflict markers in file",
    "git rebase other; git add -A; GIT_EDITOR=true git rebase --continue": "conflict markers in file",
}


@pytest.mark.parametrize("line", CONFLICTS)
def test_an_unfinished_merge_is_kept_off_the_branch_and_named(project, diverged, line):
    project.server.script = script(shell("coder", f"{OURS}; {line}"), say("Done."))
    told = project.run("ask", "coder", "Go.", *FLAGS).stderr
    branch, folder = last(project)
    assert project.git("rev-parse", branch) == project.git("rev-parse", "HEAD")
    assert CONFLICTS[line] in told and "not committed" in why_kept(project)
    assert "Ours" in project.git("log", "--format=%s", "--branches=retinue/*")
    assert "<<<<<<<" in (folder / "file").read_text()


def test_the_next_run_finishes_the_merge(project, diverged):
    ask(project, f"{OURS}; git merge other", flags=FLAGS)
    go_on(project, "echo both > file; git commit -qam Merged")
    (branch,) = branches(project)
    assert project.git("show", f"{branch}:file") == "both\n"
    assert project.git("rev-parse", f"{branch}^2") == project.git("rev-parse", "other")


def test_the_user_finishes_the_merge_by_hand(project, diverged):
    ask(project, f"{OURS}; git merge other", flags=FLAGS)
    branch, folder = last(project)
    project.write(folder / "file", "both\n")
    project.git("-C", folder, "commit", "-qam", "Both")
    go_on(project, "echo more >> file")
    project.git("merge", "-q", branch)
    assert project.read("file") == "both\nmore\n" and project.json(*PRUNE)["worktrees"] == [branch]


def test_a_merge_that_the_user_began_in_the_worktree_is_left_to_them(project, diverged):
    ask(project, OURS, flags=FLAGS)
    branch, folder = last(project)
    project.git("-C", folder, "merge", "-q", "--no-commit", "-Xours", "other")
    assert "unfinished merge" in go_on(project, "touch new").stderr
    assert project.git("log", "-1", "--format=%s", branch) == "Ours\n"
    assert project.git("-C", folder, "rev-parse", "MERGE_HEAD") == project.git("rev-parse", "other")


def test_markers_that_no_conflict_made_are_committed(project):
    markers = "<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n"
    project.git("checkout", "-qb", "other")
    project.write("sample", markers)
    project.commit()
    project.git("checkout", "-q", "-")
    ask(project, "git merge -q --no-ff -m Merged other", flags=FLAGS)
    branch, _ = last(project)
    assert project.git("show", f"{branch}:sample") == markers
    assert "conflict markers: copy" in go_on(project, "cat sample sample > copy").stderr
    assert project.git("show", f"{branch}:copy") == markers * 2


def test_pruning_keeps_ignored_results_until_told_otherwise(project):
    tag = "Signature: 8a477f597d28d172789f06886806bc55"
    caches = f"mkdir -p a/__pycache__ .c/v; touch a/__pycache__/a.pyc .c/v/x; echo '{tag}' > .c/CACHEDIR.TAG"
    ask(project, f"{caches}; echo '*' > .c/.gitignore; mkdir -p out/empty", flags=FLAGS)
    assert len(project.json(*PRUNE, "--dry-run")["runs"]) == 1
    go_on(project, "echo 42 > out/result")
    branch, folder = last(project)
    assert "(out/)" in why_kept(project) and (folder / "out/result").exists()
    assert project.json(*PRUNE, "--delete-ignored")["worktrees"] == [branch] and not folder.exists()


def test_pruning_keeps_a_branch_that_is_the_only_name_of_head(project):
    ask(project, "echo new > file", flags=FLAGS)
    branch, _ = last(project)
    project.git("checkout", "-q", "--detach", branch)
    assert "only name" in why_kept(project)
    project.git("branch", "mine")
    project.git("checkout", "-q", "--ignore-other-worktrees", branch)
    assert "checked out" in why_kept(project)
    project.git("checkout", "-q", "mine")
    assert project.json(*PRUNE)["worktrees"] == [branch]


@pytest.fixture
def temporary(project):
    (folder := project.root.parent / "tmp").mkdir()
    project.environ["TMPDIR"] = str(folder)
    return folder


def assert_nothing_is_left(project, temporary):
    wait_until(lambda: not os.listdir(temporary), timeout=20)
    assert len(project.json(*PRUNE)["runs"]) == 1
    left = [*project.state.glob("worktrees/*"), *project.state.glob("conversations/*")]
    assert left == [project.state / "worktrees/lock"] and not list(project.root.glob(".git/**/worktrees/*"))


@pytest.mark.parametrize("who", USERS)
def test_a_run_killed_in_a_command_leaves_no_folder(project, submodules, temporary, who):
    line = "mkdir -p $TMPDIR/a/b; chmod 500 $TMPDIR/a; touch began; while :; do mkdir -p $TMPDIR/c; done"
    project.server.script = script(shell("coder", line), say("Done."))
    options = {"preexec_fn": as_user(who, project)["preexec_fn"]} if who == "without namespaces" else {}
    with project.start("ask", "coder", "Go.", *FLAGS, **options):
        wait_until(lambda: list(project.state.glob("worktrees/*/began")))
    project.run("cancel", "last")
    project.git("merge", "-q", last(project)[0])
    assert_nothing_is_left(project, temporary)


@pytest.mark.parametrize("name", ["file", "rates.txt", "deep.txt"])
@pytest.mark.parametrize("then", ["cancel", "resume"])
def test_a_run_killed_while_git_makes_its_worktree_leaves_no_folder(
    project, submodules, temporary, name, then
):
    began = project.home / "began"
    project.write(project.home / ".config/git/attributes", f"{name} filter=slow\n")
    project.git("config", "--global", "filter.slow.smudge", f"touch {began}; sleep 600")
    project.server.script = script(say("Done."))
    with project.start("ask", "coder", "Go.", *FLAGS, start_new_session=True) as process:
        wait_until(began.exists)
        os.killpg(process.pid, signal.SIGKILL)
    project.git("config", "--global", "--unset", "filter.slow.smudge")
    project.run(then, "last")
    _, folder = last(project)
    assert (folder / "vendor/rates/deep/deep.txt").exists() if then == "resume" else not folder.exists()
    assert_nothing_is_left(project, temporary)
