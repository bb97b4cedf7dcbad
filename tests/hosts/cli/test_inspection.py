import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.model_server import call, say
from tests.support.project import RETINUE


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_looking_at_nothing_creates_nothing(project):
    del project.environ["RETINUE_HOME"], project.environ["OPENAI_API_KEY"]
    assert project.json("runs") == project.json("approvals") == []
    for command in ("show", "watch", "cancel", "resume", "undo", "deny"):
        project.run(command, "last", code=3)
    project.run("agents")
    project.run("agents", "preview", "coder")
    assert snapshot(project.home) == {}


def test_looking_changes_nothing_and_needs_no_key_or_valid_config(project):
    project.server.script = [say("Hello.")]
    project.run("ask", "scout", "Hi")
    project.configure("broken =")
    before = snapshot(project.home)
    del project.environ["OPENAI_API_KEY"]
    for command in (["runs"], ["show", "last"], ["watch", "last"], ["approvals"]):
        project.run(*command)
    assert snapshot(project.home) == before


def test_the_state_folder_is_private(project):
    project.prices = None  # or the folder would be made for them
    project.server.script = [say("Hello.")]
    project.run("ask", "scout", "Hi")
    assert stat.S_IMODE(project.state.stat().st_mode) == 0o700


def test_show_is_a_timeline_in_which_text_stays_text(project):
    project.write("a.txt", "alpha\x1b]0;title\x07")
    project.server.script = [call("read", path="a.txt"), call("read", path="b.txt"), say("Red\x1b[31m")]
    project.run("ask", "scout", "Read\x1b[2J")
    shown = project.run("show", "last").stdout
    labels = [line.split()[2] for line in shown.split("\n\n")[1].splitlines()]
    assert labels == ["prompt", "state", "model", "call", "result", "model", "error", "model", "state"]
    assert "3 turns, 2 tool calls, 330 tokens, $0.0008" in shown
    assert "\x1b" not in shown + project.run("runs").stdout and r"Red\x1b[31m" in shown


def test_runs_are_listed_by_workspace_newest_first(project):
    project.server.script = [say("ok")]
    project.write("nested/retinue.toml", "")
    (project.root / "plain").mkdir()
    (project.home / "link").symlink_to(project.root)
    project.run("ask", "scout", "first")
    project.run("ask", "scout", "other", cwd=project.root / "nested")
    project.run("ask", "scout", "second", cwd=project.home / "link" / "plain")

    assert [run["title"] for run in project.json("runs")] == ["second", "first"]
    assert [run["title"] for run in project.json("runs", "--all", "--limit", "2")] == ["second", "other"]
    assert project.json(
        "ask", "scout", "x", "--continue", project.json("runs")[0]["id"], cwd=project.root / "nested", code=2
    )


@pytest.mark.parametrize("command", [["runs"], ["ask", "scout", "Hi"]])
def test_a_newer_or_damaged_ledger_is_refused_and_left_alone(project, command):
    project.server.script = [say("Hello.")]
    project.run("ask", "scout", "Hi")
    path = project.state / "ledger.db"
    with closing(sqlite3.connect(path)) as ledger:
        ledger.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    assert project.json(*command, code=1)["error"]["code"] == "ledger_too_new"
    assert path.read_bytes() == before

    path.write_bytes(b"not a database" * 100)
    assert project.json(*command, code=1)["error"]["code"] == "ledger_damaged"


def test_a_state_folder_that_cannot_be_made_is_named(project):
    project.environ["RETINUE_HOME"] = str(project.write("file", "") / "state")
    error = project.json("ask", "scout", "Hi", code=1)["error"]
    assert error["code"] == "ledger_unavailable" and "file/state" in error["message"]
    assert project.server.requests == []


def test_runs_imports_nothing_that_only_executing_needs(project):
    command = [sys.executable, "-X", "importtime", RETINUE, "runs"]
    log = subprocess.run(
        command, cwd=project.root, env=project.environ, capture_output=True, text=True
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"asyncio", "httpx2", "rich", "psutil", "yaml_rs", "retinue.core.runs.events"}
