"""What a sandbox guards in the workspace: settings, secret files and denied paths."""

import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from retinue.core.permissions import secret_files
from retinue.core.permissions.policy import Decision, PolicySettings, SandboxSettings
from retinue.sandbox import limits
from tests.support.agents import PROVIDERS, install, script, shell
from tests.support.confinement import as_user
from tests.support.model_server import say
from tests.support.sandboxed import DONE, ask, files_in, suggested
from tests.support.waiting import wait_until

TOKEN = "tok-4f9a1c77e2b0"


def deny(workspace, *rules):
    workspace.policy = workspace.policy.narrowed(PolicySettings(deny=rules))


def test_settings_are_guarded_at_any_depth_behind_links_and_against_renaming(workspace):
    workspace.add(dict.fromkeys(["retinue.toml", "a/b/.Retinue/x", "real/agents/x.md", "a/free"], "kept"))
    (workspace.root / ".retinue").symlink_to("real")
    before = files_in(workspace.root)
    for attempt in (
        "echo x > retinue.toml",
        "rm retinue.toml",
        "touch a/b/.Retinue/y",
        "mv a c",
        "rm .retinue",
        "echo x > real/agents/x.md",
    ):
        assert "Ask the user to do it." in workspace.shell(attempt), attempt
    assert files_in(workspace.root) == before
    assert workspace.shell("ln a/free linked") == DONE


def test_closing_a_folder_does_not_shed_the_guards_in_it(project):
    settings = project.write("inner/retinue.toml", "# kept")
    project.write(".gitignore", "inner/")  # Or the second run would stop at its snapshot.
    options = as_user("ordinary", project)
    ask(project, "chmod 300 inner", **options)
    ask(project, "chmod 700 inner; echo x > inner/retinue.toml", **options)
    assert settings.read_text() == "# kept"


def test_settings_that_a_command_creates_are_set_aside(workspace):
    assert workspace.shell("ls -A") == DONE
    assert "No command may create retinue.toml" in workspace.shell("echo x > retinue.toml")
    assert [path.name[:-6] for path in workspace.root.iterdir()] == ["retinue.toml.refused-"]


def test_deny_rules_bind_commands(workspace):
    names = ["migrations/1.sql", "a/uv.lock", "a/data.sqlite", "private/x", "node_modules/x/y", "free"]
    workspace.add(dict.fromkeys(names, "kept"))
    deny(workspace, "write migrations/", "write *.lock", "write node_modules/x/y")
    deny(workspace, "read *.sqlite", "read private/")
    assert "kept" not in workspace.shell("cat a/data.sqlite private/x")
    workspace.shell(f"for name in {' '.join(names)} migrations/2.sql; do echo x > $name; done")
    changed = [path.name for path, content in files_in(workspace.root).items() if content == b"x\n"]
    assert changed == ["free"]


def test_a_file_that_appears_in_a_remembered_folder_is_guarded(workspace, monkeypatch):
    monkeypatch.setattr(limits, "SETTLED_SECONDS", 0.05)
    deny(workspace, "read *.dat")
    wait_until(lambda: time.time() - workspace.root.stat().st_ctime > limits.SETTLED_SECONDS)
    assert workspace.shell("true") == DONE
    workspace.add({"a.dat": "kept", ".env": "kept"})
    assert "kept" not in workspace.shell("cat a.dat .env")


def test_a_secret_file_that_an_editor_saves_again_stays_masked(workspace):
    workspace.add({".env": "old", "draft": "kept"})
    assert workspace.shell("true") == DONE
    os.rename(workspace.root / "draft", workspace.root / ".env")
    assert "kept" not in workspace.shell("cat .env")


def test_denying_write_makes_the_whole_workspace_read_only(workspace):
    workspace.policy = workspace.policy.narrowed(PolicySettings(write=Decision.DENY))
    workspace.confinement = SandboxSettings(writable=("~/out",))
    assert "Ask the user to do it." in workspace.shell("touch $TMPDIR/file ~/out/granted && touch file")
    assert (workspace.outside / "out/granted").exists() and not (workspace.root / "file").exists()


def test_only_the_secret_files_that_git_does_not_track_are_masked(workspace):
    workspace.commit({"tests/server.key": "tracked", ".env.example": "example"})
    workspace.git("remote", "add", "origin", "https://me:kept@example.com/repo")
    workspace.add({".env": "kept", "deep/prod.env": "kept", "ca.pem": "certificate"})
    text = workspace.shell("grep -rh '' . --exclude-dir=objects --exclude-dir=hooks -I; git remote -v")
    assert "kept" not in text
    assert all(word in text for word in ("tracked", "example", "certificate", "https://example.com/repo"))


def test_a_secret_file_that_a_command_makes_is_its_own(workspace):
    assert workspace.shell("echo mine > .env") == DONE
    assert workspace.shell("echo too >> .env; cat .env") == f"mine\ntoo\n\n{DONE}"


def test_git_takes_no_hidden_file_for_a_change(workspace):
    workspace.commit({"private/notes": "kept", "data.sqlite": "kept"})
    deny(workspace, "read private/", "read *.sqlite")
    assert workspace.shell("git status --short && git diff") == DONE


@pytest.mark.parametrize("agent", ["coder", *PROVIDERS])
def test_a_search_of_everything_neither_waits_nor_leaks_nor_changes_anything(project, agent):
    install(project, agent)
    project.write(".env", f"TOKEN={TOKEN}\n")
    project.write("code.py", "TOKEN = read()\n")
    flags = ("--allow", "exec") if agent == "coder" else ()
    (result,) = ask(project, "grep -r TOKEN .", agent=agent, flags=flags)
    assert "TOKEN = read()" in result and TOKEN not in result
    assert project.read(".env") == f"TOKEN={TOKEN}\n" and project.events(type="file_changed") == []


@pytest.mark.parametrize("agent", ["coder", *PROVIDERS])
def test_a_secret_file_that_a_rule_allows_works_and_its_values_stay_hidden(project, agent):
    install(project, agent)
    project.write(".env", f"MODE=development\nTOKEN={TOKEN}\n")
    line = f'. ./.env; echo "$MODE $TOKEN"; test ${{#TOKEN}} = {len(TOKEN)} && touch loaded'
    ask(project, line, agent=agent)
    assert project.read("loaded") is None
    project.configure(suggested(project.events(type="noted")[-1]["message"]))
    project.run("trust")
    (result,) = ask(project, line, agent=agent)
    assert project.read("loaded") == "" and "development" in result
    assert not any(TOKEN.encode() in request.raw for request in project.server.requests)
    assert not any(TOKEN.encode() in file.read_bytes() for file in project.state.glob("ledger.db*"))


@given(st.from_regex(secret_files._NAME, fullmatch=True) | st.from_regex(secret_files._PLACE))
def test_the_quick_test_of_a_folder_misses_no_secret_file(path):
    folder, _, name = path.rpartition("/")
    assert secret_files.may_hold_secret_name(folder, [name]) or not secret_files.is_secret(path)


def test_what_the_user_creates_between_calls_is_left_alone(workspace):
    deny(workspace, "write *.sql")
    assert workspace.shell("true") == DONE
    workspace.add({".retinue/agents/mine.md": "Mine.", "2.sql": ""})
    workspace.close()
    assert sorted(os.listdir(workspace.root)) == [".retinue", "2.sql"]


def test_deny_rules_bind_the_rest_of_the_repository_around_the_workspace(workspace):
    workspace.commit({"app/a": "", "private/x": "kept", "db/dump.sql": "kept", "open": "plain"})
    workspace.root /= "app"
    deny(workspace, "read *.sql")
    workspace.policy = replace(workspace.policy, deny_above=(("app", "read private/"),))
    text = workspace.shell("cat ../private/x ../db/dump.sql ../open")
    assert "kept" not in text and "plain" in text


def test_hooks_that_git_is_told_to_look_for_elsewhere_cannot_be_written(workspace):
    workspace.commit({".husky/_/pre-commit": "kept"})
    workspace.git("config", "core.hooksPath", ".husky/_")
    workspace.git("config", "include.path", "../shared.config")
    assert "Read-only" in workspace.shell("echo x >> .husky/_/pre-commit")
    assert "No command may create shared.config" in workspace.shell("echo x > shared.config")
    assert workspace.failure("write", path=".husky/_/pre-push", content="x").code == "protected_path"


def test_a_secret_file_beside_an_environment_or_in_a_pipe_is_masked(workspace):
    workspace.add({"service/pyvenv.cfg": "", "service/.env": "kept"})
    os.mkfifo(workspace.root / ".env")
    assert workspace.shell("cat service/.env .env", timeout=20).count("Retinue masks") == 2


def test_the_values_of_a_secret_file_that_is_saved_during_a_call_are_hidden(project):
    line = "touch started; until test -e .env.local; do sleep 0.2; done; cat .env.local"
    project.server.script = script(shell("coder", line), say("Done."))
    with project.start("ask", "coder", "Go.", "--allow", "exec") as asking:
        wait_until((project.root / "started").exists)
        project.write("draft", f"TOKEN={TOKEN}").rename(project.root / ".env.local")
        assert asking.wait() == 0
    assert "[hidden: " in project.results[0] and TOKEN not in project.results[0]


def test_what_a_command_made_stays_its_own_in_the_conversation_until_the_user_changes_it(project):
    make = shell("coder", "echo mine > .env; echo mine > b.env; git init -q build/dep")
    use = shell("coder", "cat .env b.env; rm -r build")
    project.server.script = script(make, say("Done."), use, say("Done."))
    project.run("ask", "coder", "Go.", "--allow", "exec")
    project.write("b.env", "kept")
    project.run("ask", "coder", "More.", "--continue", "last", "--allow", "exec")
    assert project.results[-1].startswith("mine\n# Retinue masks") and project.results[-1].endswith(DONE)
