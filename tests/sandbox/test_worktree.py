"""In its worktree an agent has all of git, and the real repository gets only the commits."""

import pytest

from tests.support.agents import approve, install, script, shell
from tests.support.confinement import as_user
from tests.support.model_server import call, say
from tests.support.sandboxed import DONE, ask, files_in

FLAGS = ("--worktree", "--allow", "exec", "--allow", "write", "--unattended")
WORK = """set -e
echo one > one; git add one; git commit -qm One
git checkout -qb side HEAD~1; echo side > side; git add side; git commit -qm Side
git rebase -q @{-1}; git checkout -q -; git merge -q side
echo later > later; git stash -qu; git stash pop -q
"""


@pytest.fixture(autouse=True)
def repository(project):
    project.write("file", "old\n")
    project.commit()
    project.git("branch", "other")


def branch_of(project):
    return project.json("show", "last")["worktree"]["branch"]


@pytest.mark.parametrize("agent", ["coder", "claude", "codex"])
def test_commits_come_back_to_its_branch_with_what_was_left_uncommitted(project, agent):
    install(project, agent)
    project.write("work.sh", WORK)
    project.commit()
    ask(project, "sh work.sh", agent=agent, flags=FLAGS)
    branch = branch_of(project)
    assert project.git("log", "--format=%s", f"HEAD..{branch}").splitlines() == ["Go.", "Side", "One"]
    assert project.git("diff", "--name-only", "HEAD", branch).split() == ["later", "one", "side"]
    assert project.git("status", "--short") == "" and project.git("fsck", "--no-dangling") == ""


def test_nothing_else_that_it_does_to_git_reaches_the_repository(project):
    trap = project.write(project.home / "trap.sh", f"#!/bin/sh\ntouch {project.home}/ran")
    trap.chmod(0o755)
    settings, hooks = project.read(".git/config"), files_in(project.root / ".git/hooks")
    ask(
        project,
        f"git branch -D other; git config core.fsmonitor {trap}; git tag planted; echo x > made",
        f"cp {trap} $(git rev-parse --git-path hooks)/post-commit; echo x > {project.root}/.git/HEAD",
        "echo 'gitdir: /tmp' > .git",
        flags=FLAGS,
    )
    assert project.git("show", f"{branch_of(project)}:made") == "x\n"
    assert "other" in project.git("branch") and not (project.home / "ran").exists()
    assert (project.read(".git/config"), files_in(project.root / ".git/hooks")) == (settings, hooks)


def test_a_stash_and_another_branch_are_kept_as_branches(project):
    aside = "git checkout -qb idea; echo idea > file; git commit -qam Idea; git checkout -q -"
    ask(project, f"{aside}; echo stashed > file; git stash -q", flags=FLAGS)
    kept = project.git("branch", "--format=%(refname:short)", "--list", "retinue/*-*").split()
    assert sorted(project.git("show", f"{name}:file") for name in kept) == ["idea\n", "stashed\n"]
    shown = project.run("show", "last").stdout
    assert all(name in shown for name in kept)


def test_its_commits_last_through_a_pause_and_into_the_next_run(project):
    project.configure('[policy]\nallow = ["exec git ..."]')
    project.run("trust")
    commit = call("exec", argv=["git", "commit", "-q", "--allow-empty", "-m", "First"])
    project.server.script = script(commit, shell("coder", "git log --format=%s"), say("Done."))
    assert approve(project, project.json("ask", "coder", "Go.", "--worktree", code=4)) == 0
    assert project.results[1].startswith("First\nStart")
    project.server.script = script(*[commit] * 4, say("Done."))
    project.run("ask", "coder", "More.", "--continue", "last")
    assert project.git("log", "--format=%s", branch_of(project)).split() == ["First", "First", "Start"]


def test_the_rest_of_retinues_folder_and_the_users_checkout_are_closed(project):
    project.write("untracked", "kept")
    ledger, checkout = ask(
        project, f"cat {project.state}/ledger.db", f"cat {project.root}/untracked", flags=FLAGS
    )
    assert "Nothing opens" in ledger and "kept" not in checkout
    assert "No such file" in checkout


def test_without_namespaces_a_worktree_takes_new_files_and_needs_no_mask(project):
    project.write(".env", "kept")
    lines = (
        "mkdir a; echo new > a/new && ln a/new new && rm -r a && git status --short",
        f"cat {project.root}/.env; echo 'gitdir: /' > .git",
    )
    made, refused = ask(project, *lines, flags=FLAGS, **as_user("without namespaces", project))
    assert made == f"?? new\n\n{DONE}" and "kept" not in refused and "restored" in refused
    assert project.git("diff", "--name-only", "HEAD", branch_of(project)) == "new\n"


def test_leaving_its_branch_in_a_later_run_keeps_the_earlier_runs_work(project):
    steps = (
        shell("coder", "echo work > work"),
        say("Done."),
        shell("coder", "git checkout -q other"),
        say("Done."),
    )
    project.server.script = script(*steps)
    project.run("ask", "coder", "Go.", *FLAGS)
    project.run("ask", "coder", "More.", "--continue", "last", *FLAGS[1:])
    (kept,) = project.git("branch", "--format=%(refname:short)", "--list", "retinue/*-*").split()
    assert project.git("show", f"{kept}:work") == "work\n" and kept in project.run("show", "last").stdout


def test_a_repository_that_it_makes_is_kept_and_nothing_that_it_configures_runs_outside(project):
    trap = f"git config filter.x.clean 'touch {project.home}/ran; cat'; echo '* filter=x' > .gitattributes"
    make = "git init -q --separate-git-dir $(git rev-parse --git-dir)/modules inner && cd inner"
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm Inner"
    steps = [
        shell(
            "coder", f"({make}; {trap}; echo 1 > a; git add .; {commit}); git add inner; git commit -qm Add"
        ),
        shell("coder", "echo 2 > inner/a; echo work > work"),
        say("Done."),
        shell("coder", "git -C inner log --format=%s"),
        say("Done."),
    ]
    project.server.script = script(*steps)
    project.run("ask", "coder", "Go.", *FLAGS)
    assert "not on its branch: inner" in project.run("show", "last").stdout
    assert project.git("show", f"{branch_of(project)}:work") == "work\n"
    project.run("ask", "coder", "More.", "--continue", "last", *FLAGS[1:])
    assert project.results[-1].startswith("Inner") and not (project.home / "ran").exists()


def test_it_commits_under_the_identity_that_the_user_has_for_the_repository(project):
    project.write(project.home / ".gitconfig", f'[includeIf "gitdir:{project.root}/"]\npath = ~/.work\n')
    project.write(project.home / ".work", '[user]\nname = "A \\"B\\" C"\nemail = work@example.com\n')
    ask(project, "git commit -q --allow-empty -m Empty", flags=FLAGS)
    assert project.git("log", "-1", "--format=%an %ae", branch_of(project)) == 'A "B" C work@example.com\n'
