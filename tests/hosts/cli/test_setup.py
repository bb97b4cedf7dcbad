import json

from tests.support.agents import approve
from tests.support.project import finish

SETTINGS = '{\n  // mine\n  "token": "hunter2"\n}\n'


def settings(project):
    return project.read(project.home / ".gemini/settings.json")


def test_a_plan_is_shown_and_applied_once_approved_and_removing_restores_the_file(project):
    project.write(project.home / ".gemini/settings.json", SETTINGS)
    asked = project.run("setup", "gemini", "--json", code=4)
    assert '+"mcpServers.retinue"' in asked.stderr
    assert settings(project) == SETTINGS

    assert approve(project, run := json.loads(asked.stdout)) == 0

    assert '"retinue"' in settings(project)
    assert approve(project, run) == 5
    assert project.json("setup", "gemini")["needed"] is False
    assert project.json("undo", run["id"])["reverted"] == []
    terminal = project.terminal("setup", "gemini", "--remove")
    terminal.expect(r"Allow\? \[y/n\]")
    terminal.sendline("y")
    assert (finish(terminal), settings(project)) == (0, SETTINGS)
    assert b"hunter2" not in b"".join(file.read_bytes() for file in project.state.glob("ledger.db*"))


def test_a_file_that_changed_since_the_plan_is_left_alone(project):
    run = project.json("setup", "gemini", code=4)
    project.write(project.home / ".gemini/settings.json", SETTINGS)
    assert approve(project, run) == 1
    assert settings(project) == SETTINGS
    assert "changed after it was approved" in project.json("show", "last")["detail"]


def test_invalid_settings_and_unknown_providers_are_reported(project):
    project.write(project.home / ".gemini/settings.json", '{"a": }')
    assert "settings.json:1" in project.run("setup", "gemini", code=2).stderr
    assert "`codex`" in project.run("setup", "codx", code=3).stderr
    assert project.json("runs") == []
