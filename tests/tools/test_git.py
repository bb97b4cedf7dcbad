import os
import re
import shutil

import pytest


def changed(diff):
    return re.findall(r"^diff --git a/.* b/(.*)$", diff, re.MULTILINE)


@pytest.fixture
def busy(workspace):
    workspace.commit({"staged": "1\n", "unstaged": "1\n", "moved": "moved\n", ".gitignore": "*.log"})
    workspace.git("checkout", "-b", "work")
    workspace.commit({"committed": "1\n"})
    workspace.add({"staged": "2\n", "unstaged": "2\n", "sub/new é": "new\n", "a.log": ""})
    workspace.git("add", "staged")
    workspace.git("mv", "moved", "renamed")
    return workspace


def test_status_shows_the_branch_and_each_change(busy):
    assert busy.call("git_status") == "## work\nR  moved -> renamed\nM  staged\n M unstaged\n?? sub/new é"
    assert busy.call("git_status", path="committed") == "## work\nNo changes."


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ({}, ["renamed", "staged", "unstaged", "sub/new é"]),
        ({"only": "staged"}, ["renamed", "staged"]),
        ({"only": "unstaged"}, ["unstaged", "sub/new é"]),
        ({"revision": "main"}, ["committed", "renamed", "staged", "unstaged", "sub/new é"]),
        ({"revision": "main..."}, ["committed"]),
        ({"revision": "HEAD~1..HEAD"}, ["committed"]),
        ({"revision": "work...main"}, []),
        ({"path": "sub"}, ["sub/new é"]),
        ({"path": "*"}, []),
    ],
)
def test_diff_compares_what_it_is_asked_to(busy, arguments, files):
    assert changed(busy.call("git_diff", **arguments)) == files


def test_diff_shows_content_or_counts(busy):
    assert busy.call("git_diff", path="unstaged") == busy.git("diff", "unstaged")
    assert busy.call("git_diff", path="sub").endswith("+++ b/sub/new é\n@@ -0,0 +1 @@\n+new\n")
    assert busy.call("git_diff", stat=True) == (
        "moved -> renamed +0 -0\nstaged +1 -1\nunstaged +1 -1\nsub/new é new"
    )


def test_the_tools_work_before_the_first_commit_and_say_when_there_is_no_repository(workspace):
    assert workspace.failure("git_status").code == workspace.failure("git_diff").code == "not_a_repository"
    workspace.git("init", "-b", "main")
    workspace.add({"a": "1\n", "b": b"\0"})
    workspace.git("add", "a")
    assert workspace.call("git_status") == "## No commits yet on main\nA  a\n?? b"
    assert changed(workspace.call("git_diff")) == ["a", "b"]


def test_a_conflict_is_shown(workspace):
    workspace.commit({"a": "base\n"})
    workspace.git("branch", "other")
    workspace.commit({"a": "ours\n"})
    workspace.git("checkout", "other")
    workspace.commit({"a": "theirs\n"})
    workspace.git("merge", "main", check=False)
    assert workspace.call("git_status") == "## other\nUU a"
    assert "+<<<<<<<" in workspace.call("git_diff")
    assert "+<<<<<<<" in workspace.call("git_diff", only="unstaged")


def test_secrets_stay_out_of_every_diff(workspace):
    workspace.commit({".env": "SECRET1\n", "denied": "SECRET2\n", "a.key": "SECRET3\n" * 9, "was-file": "x"})
    workspace.denied.add("denied")
    workspace.git("rm", "was-file")
    workspace.git("mv", "a.key", "notes")
    workspace.add({".env": "SECRET4\n", "denied": "SECRET5\n", "was-file/.env": "SECRET6\n"})
    workspace.git("add", "--all")
    workspace.add({"id_rsa": "SECRET7", "state/ledger": "SECRET8", "../elsewhere": "SECRET9"})
    (workspace.root / "link").symlink_to("../elsewhere")
    for arguments in [{}, {"only": "staged"}, {"path": ".env"}, {"path": "was-file"}]:
        diff = workspace.call("git_diff", **arguments)
        assert "SECRET" not in diff and "Left out" in diff
    assert changed(workspace.call("git_diff")) == ["was-file", "link"]
    assert "state" not in workspace.call("git_status")


def test_a_revision_is_only_ever_a_commit(workspace):
    workspace.commit({".env": "SECRET", ".aws/config": "SECRET"})
    blob, tree = workspace.git("rev-parse", "HEAD:.env", "HEAD:.aws").split()
    workspace.git("tag", "alias", blob)
    for revision in [
        "--output=x",
        "HEAD..--output=x",
        "HEAD:.env",
        ":.env",
        blob,
        tree,
        "alias",
        "a\0",
        "nope",
    ]:
        assert workspace.failure("git_diff", revision=revision).code in ("bad_revision", "git_failed")
    assert not (workspace.root / "x").exists()


def test_a_workspace_inside_a_repository_sees_only_itself(workspace):
    workspace.commit({"app/a": "1\n", "app/.env": "1\n", "other": "1\n", "moved": "moved\n"})
    workspace.add({"app/a": "2\n", "app/.env": "2\n", "app/new": "2\n", "other": "2\n", "stray": "2\n"})
    workspace.git("mv", "moved", "app/arrived")
    workspace.root /= "app"
    assert workspace.call("git_status") == "## main\n M .env\n M a\nA  arrived\n?? new"
    assert changed(workspace.call("git_diff")) == ["a", "arrived", "new"]


@pytest.fixture
def trap(workspace):
    """Makes programs that each leave their name in `trap.markers`."""

    def make(name, path=None):
        path = path or workspace.outside / f"{name}.sh"
        path.write_text(f"#!/bin/sh\n: > '{make.markers}/{name}'\nexit 1\n")
        path.chmod(0o755)
        return str(path)

    make.markers = workspace.outside / "markers"
    make.markers.mkdir()
    return make


def test_nothing_that_the_repository_configures_runs_unconfined_and_nothing_is_written(workspace, trap):
    attributes = "a filter=one\nb filter=Odd=name.x\nc diff=converted\nd diff=external\n"
    workspace.commit({".gitattributes": attributes} | dict.fromkeys([*"abcde", "touched"], "1\n"))
    top, workspace.root = workspace.root, workspace.root / "module"
    workspace.commit({"a": "1\n", ".gitattributes": "a filter=inner"})
    workspace.root = top
    workspace.commit({".gitmodules": '[submodule "module"]\npath = module\nurl = ./module\nignore = none'})
    workspace.git("-C", "module", "config", "filter.inner.clean", trap("submodule"))
    workspace.git("config", "include.path", "included")
    workspace.git("config", "--file", ".git/included", "filter.Odd=name.x.process", trap("process"))
    trap("hook", top / ".git/hooks/post-index-change")
    for key, value in {
        "core.fsmonitor": trap("fsmonitor"),
        "core.pager": trap("pager"),
        "filter.one.clean": trap("clean"),
        "filter.one.smudge": trap("smudge"),
        "diff.converted.textconv": trap("textconv"),
        "diff.external.command": trap("driver"),
        "diff.external": trap("external"),
        "diff.submodule": "diff",
        "status.submoduleSummary": "true",
    }.items():
        workspace.git("config", key, value)
    workspace.add(dict.fromkeys([*"abcde", "module/a"], "2\n"))
    os.utime(top / "touched", (1, 1))

    def files():
        return {path: path.stat().st_mtime_ns for path in top.rglob("*")}

    before = files()
    assert workspace.call("git_status") == "## main\n M a\n M b\n M c\n M d\n M e\n M module"
    assert changed(workspace.call("git_diff")) == [*"abcde", "module"]
    assert changed(workspace.call("git_diff", only="unstaged")) == [*"abcde", "module"]
    assert changed(workspace.call("git_diff", revision="HEAD~1..HEAD")) == [".gitmodules", "module"]
    assert (os.listdir(trap.markers), files()) == ([], before)

    for arguments in (
        "status",
        "diff a",
        "diff b",
        "diff --no-ext-diff c",
        "diff d",
        "diff e",
        "read-tree --empty",
    ):
        workspace.git(*arguments.split(), check=False)
    workspace.git("-C", "module", "diff")
    armed = {"hook", "fsmonitor", "clean", "process", "textconv", "driver", "external", "submodule"}
    assert set(os.listdir(trap.markers)) >= armed


def test_a_missing_object_is_not_fetched(workspace, trap):
    workspace.commit({"a": "1\n"})
    blob = workspace.git("rev-parse", "HEAD:a").strip()
    (workspace.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    workspace.add({"a": "2\n"})
    workspace.git("config", "remote.origin.url", str(workspace.outside))
    workspace.git("config", "remote.origin.promisor", "true")
    workspace.git("config", "remote.origin.uploadpack", trap("fetch"))
    assert workspace.failure("git_diff").code == "git_failed"
    assert os.listdir(trap.markers) == []
    workspace.git("diff", check=False)
    assert os.listdir(trap.markers) == ["fetch"]


def test_neither_a_git_in_the_workspace_nor_a_work_tree_outside_it_is_used(workspace, trap):
    workspace.commit({"a": "1\n"})
    workspace.add({"../elsewhere/a": "outside\n"})
    workspace.git("config", "core.worktree", str(workspace.outside / "elsewhere"))
    trap("git", workspace.root / "git")
    workspace.environment["PATH"] = f".:{workspace.root}:{os.path.dirname(shutil.which('git'))}"
    assert changed(workspace.call("git_diff")) == ["git"]
    assert os.listdir(trap.markers) == []
