"""`retinue setup` with no argument, `--refresh` and `retinue uninstall`."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from retinue.services.context.app import AppContext
from retinue.services.setup.health import findings
from retinue.services.setup.plan import SetupPlan
from tests.support.model_server import call, say
from tests.support.project import RETINUE, finish

THEIRS = {"matcher": "", "hooks": [{"type": "command", "command": "notify-send 'done ✓'"}]}
HOME = {
    ".claude.json": '{\n  "starts": 41,\n  "mcpServers": {\n    "db": {"env": {"KEY": "hunter2"}}\n  }\n}',
    ".claude/settings.json": "\ufeff"
    + json.dumps({"hooks": {"Stop": [THEIRS], "SessionEnd": []}, "model": "opus"}, indent="\t").replace(
        "\n", "\r\n"
    ),
    ".claude/skills/pdf/SKILL.md": "---\nname: pdf\ndescription: Mine\n---\n",
    ".codex/config.toml": 'model = "gpt-5" # mine\n\n[mcp_servers.docs]\ncommand = "docs"\n\n# Mine\n[tui]',
    "dotfiles/gemini.json": '// mine\n{\n  "hooks": {\n    "AfterTool": [ // none\n    ]\n  } /* end */\n}\n',
    ".config/opencode/opencode.jsonc": '{\n  "theme": "system", // mine\n}\n',
}


@pytest.fixture
def home(project, setup):
    for name, content in HOME.items():
        project.write(project.home / name, content)
    (project.home / ".claude.json").chmod(0o600)
    (project.home / ".gemini").mkdir()
    (project.home / ".gemini/settings.json").symlink_to("../dotfiles/gemini.json")
    return setup.home()


def troubles(project):
    with AppContext(project.root, project.environ) as app:
        return [(each.area, each.level) for each in findings(app) if each.level != "ok"]


def hooks(project):
    return json.loads((project.home / ".claude/settings.json").read_bytes())["hooks"]


def test_one_confirmation_sets_everything_up_and_uninstall_restores_every_byte(project, setup, home):
    started = project.write(project.home / "bin/codex", f"#!/bin/sh\ntouch {project.root}/started\n")
    started.chmod(0o755)
    project.environ["PATH"] = str(started.parent)
    home = setup.home()
    shown = project.run("setup", code=4).stderr
    assert "--yes" in shown and "hunter2" not in shown
    assert setup.home() == home and not project.state.exists()

    terminal = project.terminal("setup")
    terminal.expect(r"Go ahead\?")
    terminal.sendline("y")
    assert finish(terminal) == 0 and project.read("started") is None
    assert hooks(project)["Stop"][0] == THEIRS and f"{RETINUE} hook claude" in str(hooks(project)["Stop"][1])
    assert len(list(project.home.rglob("skills/retinue-*/SKILL.md"))) == 16
    assert (setup.order("setup").edits, troubles(project)) == ([], [])

    assert "To remove the program itself" in project.run("uninstall", "--yes").stdout
    assert setup.home() == home
    assert [run["state"] for run in project.json("runs")] == ["completed", "completed"]
    assert list(project.state.glob("setup/*.json")) == []


# One interpreter forks for each kill, since starting takes far longer than setting up.
KILLED = """
import os, signal, sys
from pathlib import Path
from retinue.services.setup.apply import apply
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.context.app import AppContext

os.fsync = lambda _: None  # Only a power cut could tell.
app = AppContext(Path.cwd())
app.make_state_folder()
plan = plan_for(app, SetupRequest("setup")).edits
for line in sys.stdin:
    if not os.fork():
        steps = iter(range(int(line), -1, -1))
        def kill(event, _):
            if event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir") and not next(steps):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        apply(plan, app.folders.state, "first")
        apply(plan_for(app, SetupRequest("uninstall")).edits, app.folders.state, "second")
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.wait()[1])
    apply(plan_for(app, SetupRequest("uninstall")).edits, app.folders.state, "third")
    print(code, flush=True)
"""


def test_uninstall_restores_every_byte_after_a_kill_anywhere_in_setup_or_in_itself(project, setup, home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-Bc", KILLED], cwd=project.root, env=project.environ, **pipes
    ) as each:
        for steps in range(0, 1000, 23):
            print(steps, file=each.stdin, flush=True)
            code = int(each.stdout.readline())
            assert setup.home() == home, steps
            if code != -signal.SIGKILL:
                break
    assert code == 0 and steps > 150


def test_the_commands_recover_from_a_setup_that_was_killed_midway(project, setup, home):
    dying = (
        "import os, sys; from retinue.__main__ import main\n"
        "sys.addaudithook(lambda event, at: event == 'os.rename' and '.gemini/skills' in str(at[1])"
        " and os.kill(os.getpid(), 9)); main()"
    )
    for acts in ([], ["setup"]):
        program = [sys.executable, "-c", dying, "setup", "--yes"]
        assert subprocess.run(program, cwd=project.root, env=project.environ).returncode == -signal.SIGKILL
        assert setup.home() != home
        for act in acts:
            assert setup.perform(act).findings == [] and troubles(project) == []
        assert project.json("uninstall", "--yes")["findings"] == []
        assert setup.home() == home


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    table=st.none()
    | st.dictionaries(
        st.sampled_from(["AfterAgent", "SessionStart", "Other"]),
        st.lists(st.sampled_from([THEIRS, {}, 1]), max_size=2),
    ),
    indent=st.sampled_from([None, 1, "\t"]),
    padding=st.sampled_from(["", " ", "\n"]),
)
def test_hooks_follow_the_users_and_leave_no_trace_in_any_layout(project, setup, table, indent, padding):
    text = json.dumps({} if table is None else {"hooks": table}, indent=indent)
    file = setup.write("gemini", text := text.replace("[]", f"[{padding}]").replace("{}", f"{{{padding}}}"))
    survey = SetupPlan(AppContext(project.root, project.environ))
    survey.hooks("gemini")
    setup.apply(survey)
    assert json.loads(file.read_text())["hooks"]["AfterAgent"][:-1] == (table or {}).get("AfterAgent", [])
    setup.perform("uninstall")
    assert file.read_text() == text


def test_a_file_and_folder_that_setup_made_go_with_whichever_entry_leaves_last(project, setup):
    project.write(project.home / "bin/gemini", "").chmod(0o755)
    project.environ["PATH"] = str(project.home / "bin")
    home = setup.home()
    setup.perform("setup")
    setup.remove("gemini")
    setup.perform("uninstall")
    assert setup.home() == home


def test_settings_that_were_moved_behind_a_link_since_are_still_restored(project, setup, home):
    setup.perform("setup")
    names = (".claude.json", ".claude/settings.json")
    for name in names:
        file = project.home / name
        file.symlink_to(file.rename(project.home / "dotfiles" / file.name))
    assert setup.perform("uninstall").findings == []
    assert [(project.home / name).read_bytes() for name in names] == [HOME[name].encode() for name in names]
    assert list(project.state.glob("setup/*.json")) == []


def test_what_the_user_had_before_or_changed_since_outlives_uninstall(project, setup):
    own = '[mcp_servers.retinue]\ncommand = "retinue"\nargs = ["mcp"]\n'
    codex = setup.write("codex", own)
    by_hand = json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "retinue hook codex"}]}]}})
    codex_hooks = project.write(codex.with_name("hooks.json"), by_hand)
    setup.write("claude", "{}")
    assert [each.level for each in setup.perform("setup").findings] == ["warning", "warning"]
    table = hooks(project)
    table["Stop"].append(THEIRS)
    table["SessionEnd"][0]["hooks"] += THEIRS["hooks"]
    project.write(project.home / ".claude/settings.json", json.dumps({"hooks": table}))
    setup.perform("uninstall")
    assert hooks(project) == {"Stop": [THEIRS], "SessionEnd": [{"hooks": THEIRS["hooks"]}]}
    assert (codex.read_text(), codex_hooks.read_text()) == (own, by_hand)

    setup.add("codex")
    assert "was there before setup" in setup.perform("uninstall").findings[0].message
    assert RETINUE in codex.read_text()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.write_text('{"hooks": '), "settings.json:1: this is not valid JSON"),
        (
            lambda file: file.write_text("{\n// mine\n}"),
            "settings.json:2: the program does not accept comments",
        ),
        (lambda file: file.write_text('{"hooks": {\n"Stop": {}}}'), ":2: `hooks.Stop` must be a list"),
        (lambda file: file.write_text('{"hooks": []}'), "`hooks` must hold keys and values"),
        (lambda file: file.chmod(0o444), "is read-only"),
        (lambda file: (file.unlink(), file.symlink_to("gone")), "leads nowhere"),
        (lambda file: file.with_name("skills").chmod(0o555), "skills is read-only"),
        (
            lambda file: (shutil.rmtree(folder := file.with_name("skills")), folder.touch()),
            "skills is not a folder",
        ),
    ],
)
def test_a_bad_file_is_reported_and_left_alone_and_the_rest_goes_ahead(project, setup, spoil, complaint):
    for name in (name for name in HOME if name.startswith(".claude")):
        project.write(project.home / name, HOME[name])
    spoil(project.home / ".claude/settings.json")
    home = setup.home()
    (finding,) = setup.perform("setup").findings
    assert finding.level == "error" and complaint in finding.message
    assert RETINUE in setup.path("claude").read_text()
    assert setup.perform("uninstall").findings == [] and setup.home() == home


def test_refresh_renews_a_launcher_that_has_gone_and_adds_nothing(project, setup, home):
    assert project.json("setup", "--refresh")["steps"] == [] and not project.state.exists()
    link = project.home / "bin/retinue"
    link.parent.mkdir()
    link.symlink_to(RETINUE)
    path, project.environ["PATH"] = project.environ["PATH"], str(link.parent)
    setup.perform("setup")
    shutil.rmtree(link.parent)
    project.environ["PATH"] = path
    assert set(troubles(project)) == {("registrations", "error"), ("hooks", "error"), ("hooks", "warning")}
    shutil.rmtree(skill := project.home / ".codex/skills/retinue-team")
    (project.home / ".codex/hooks.json").unlink()

    project.run("setup", "--refresh")

    assert not any(content and bytes(link) in content for _, content in setup.home().values())
    assert not skill.exists() and troubles(project) == [("hooks", "warning"), ("skills", "warning")]
    setup.perform("setup")
    assert troubles(project) == []
    setup.perform("uninstall")
    assert setup.home() == home


def test_the_installed_hook_stands_aside_for_a_launched_members_own(project, setup):
    setup.write("claude", "{}")
    setup.perform("setup")
    echo = project.write(project.home / "retinue-stand-in", '#!/bin/sh\necho "$@"; cat\n')
    echo.chmod(0o755)
    command = hooks(project)["Stop"][0]["hooks"][0]["command"].replace(RETINUE, str(echo))
    heard = [
        subprocess.check_output(["sh", "-c", command], input="{}", text=True, env=project.environ | member)
        for member in ({}, {"RETINUE_MEMBER": "1"})
    ]
    assert heard == ["hook claude\n{}", ""]


@pytest.mark.parametrize(
    "command", ["setup --yes", "setup --refresh", "uninstall --yes --purge", "skills install"]
)
def test_none_of_it_works_inside_a_run(project, setup, home, command):
    project.environ["RETINUE_RUN"] = "0123456789abcdef"
    assert project.json(*command.split(), code=2)["error"]["code"] == "inside_run"
    assert setup.home() == home


def test_purge_leaves_nothing_in_the_usual_folders(project, setup, home):
    del project.environ["RETINUE_HOME"]
    project.server.script = [say("Hello")]
    for command in (["setup", "--yes"], ["ask", "coder", "Hi"]):
        project.run(*command)
    assert project.json("uninstall", "--purge", "--yes")["kept"] == {}
    added = setup.home().keys() - home.keys()
    assert [path for path in added if path.is_file() or "retinue" in path.name] == []


def test_purge_keeps_foreign_files_and_unmerged_work_and_says_so(project, setup):
    project.write("README", "")
    project.commit()
    runs = []
    for script in ([say("Nothing")], [call("write", path="new.txt", content="work"), say("Done")]):
        project.server.script = script
        runs.append(project.json("ask", "coder", "Go", "--worktree", "--allow", "write")["id"])
    foreign = [
        project.write(project.state / name, "") for name in ("tax.txt", "backups/2024.tar", "cache/pip")
    ]
    kept = [*foreign, project.configure(""), project.state / "worktrees" / runs[1]]
    file = setup.write("claude", "{}")
    setup.perform("setup")
    intact = file.read_text()
    file.write_text("{")
    assert "No data was deleted" in project.run("uninstall", "--purge", "--yes", code=2).stderr
    file.write_text(intact)
    assert "is not merged" in project.run("uninstall", "--purge", code=4).stderr

    assert set(project.json("uninstall", "--purge", "--yes")["kept"]) == set(map(str, kept))

    assert all(map(os.path.exists, kept)) and (kept[-1] / "new.txt").read_text() == "work"
    left = ["backups", "cache", "config.toml", "conversations", "tax.txt", "worktrees"]
    assert (sorted(os.listdir(project.state)), os.listdir(project.state / "conversations")) == (
        left,
        runs[1:],
    )
    assert project.git("branch", "--list", "retinue/*").count("retinue/") == 1


def test_purge_refuses_while_a_member_lives_and_then_takes_the_teams_files(project, team):
    team.launch("ada")
    assert "`ada`" in project.run("uninstall", "--purge", "--yes", code=5).stderr
    team.quit("ada")
    assert list(project.json("uninstall", "--purge", "--yes")["kept"]) == [str(project.state / "config.toml")]
