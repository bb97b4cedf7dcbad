import asyncio
import json
import os
import signal
import stat
import subprocess
import sys
import tomllib
from itertools import count
from pathlib import Path

import pytest

from retinue.core.digests import digest
from retinue.core.errors import ConflictError, UsageError
from retinue.core.permissions.effects import Capability, FileChange
from retinue.core.ports.tools import ToolError
from retinue.services.setup.apply import BACKUPS
from retinue.services.setup.planning.edits import TOML_BYTES
from retinue.services.setup.tool import DELETED
from tests.support.agents import PROVIDERS
from tests.support.project import RETINUE

SAVED = [
    *((provider, None) for provider in PROVIDERS),
    ("claude", "{}"),
    ("claude", '\ufeff{\r\n\t"userID": "PRIVATE"\r\n}\r\n'),
    ("claude", '{"a":"PRIVATE","a":2,"mcpServers":{"x":{"env":{"T":"PRIVATE"}}},"z":1e999}'),
    ("claude", '{\n  "mcpServers": {},\n  "projects": {"/p": {"mcpServers": {"retinue": "PRIVATE"}}}\n}'),
    ("gemini", '// PRIVATE\n{\n    "mcpServers": {\n        // none yet\n    } /* end */\n}\n'),
    ("opencode", ""),
    ("opencode", '{\n  "mcp": {\n    "x": {"key": "PRIVATE",}, // mine\n  },\n}'),
    ("codex", ""),
    ("codex", '\ufeffmodel = "PRIVATE"\r\n\r\n# the end'),
    ("codex", 'mcp_servers = { x = { command = "PRIVATE" } }\n'),
    ("codex", 'mcp_servers = {\n  x = { command = "PRIVATE" }, # TOML 1.1\n}\n'),
    ("codex", 'mcp_servers.x.command = "PRIVATE"\n[other]\n'),
    ("codex", '[mcp_servers.x]\ncommand = "PRIVATE"\n\n# About this\n[other]\n'),
]


@pytest.mark.parametrize(("provider", "content"), SAVED)
def test_adding_is_idempotent_shows_no_other_value_and_is_undone_exactly(setup, provider, content):
    if content is not None:
        setup.write(provider, content)
    home = setup.home()
    assert not setup.tool.file_plan(provider, True).needed
    shown = setup.plan(provider).preview()
    assert setup.home() == home
    setup.add(provider)
    added = setup.home()
    assert RETINUE in setup.path(provider).read_text()
    assert "dummy" not in setup.path(provider).read_text()
    assert setup.add(provider).startswith("Nothing to do") and setup.home() == added
    for diff in (shown, setup.plan(provider, remove=True).preview()):
        assert RETINUE in diff and "PRIVATE" not in diff
    setup.remove(provider)
    assert setup.home() == home


@pytest.mark.parametrize("indent", [2, 4, "\t"])
@pytest.mark.parametrize("data", [{"a": 1}, {"mcpServers": {}}, {"mcpServers": {"x": {"a": 1}}, "z": 1}])
def test_the_entry_follows_the_files_layout(setup, data, indent):
    file = setup.write("claude", json.dumps(data, indent=indent).replace("\n", "\r\n"))
    setup.add("claude")
    assert file.read_bytes().decode() == json.dumps(json.loads(file.read_text()), indent=indent).replace(
        "\n", "\r\n"
    )


@pytest.mark.parametrize(
    ("provider", "content", "complaint"),
    [
        ("claude", "{\n// note\n}", ":2: the program does not accept comments"),
        ("claude", "", ":1: the program does not accept an empty file"),
        ("claude", '{\n"a": NaN}', ":2: the program does not accept `NaN`"),
        ("claude", '{\n"a": "PRIVATE"\n"b": 1}', ":3: this is not valid JSON"),
        ("claude", "[]", ":1: the settings must be one JSON object"),
        ("claude", '{\n"mcpServers": null}', ":2: `mcpServers` must hold keys and values"),
        ("claude", '{"mcpServers": {},\n"mcpServers": {}}', ":2: `mcpServers` is given twice"),
        ("claude", "{}".encode("utf-16"), ":1: this is not UTF-8 text"),
        pytest.param("claude", '{"a":' + "[" * 200_000, "nested too deeply", id="deep"),
        ("gemini", '{"a": 1,\n}', ":1: the program does not accept a trailing comma"),
        ("gemini", "\ufeff{}", ":1: the program does not accept a byte order mark"),
        ("opencode", "{,}", ":1: this is not valid JSON"),
        ("opencode", "{}\n/* open", ":2: this is not valid JSON"),
        ("codex", "a = 1\na = 'PRIVATE'\n", ":2: this is not valid TOML"),
        ("codex", "\n[[mcp_servers]]\n", ":2: `mcp_servers` must hold keys and values"),
        pytest.param("codex", "#" * (TOML_BYTES + 1), "is too large", id="large"),
    ],
)
def test_invalid_settings_are_reported_and_left_alone(setup, provider, content, complaint):
    file = setup.write(provider, content)
    home = setup.home()
    with pytest.raises(UsageError) as caught:
        setup.tool.file_plan(provider, False)
    assert caught.value.message.startswith(str(file)) and complaint in caught.value.message
    assert "PRIVATE" not in str(caught.value)
    with pytest.raises(ToolError):
        setup.add(provider)
    assert setup.home() == home


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.chmod(0o444), "read-only"),
        (lambda file: file.parent.chmod(0o555), "read-only"),
        (lambda file: os.link(file, file.with_name("twin")), "hard links"),
        (lambda file: (file.unlink(), file.symlink_to("gone")), "leads nowhere"),
        (lambda file: (file.unlink(), os.mkfifo(file)), "not a regular file"),
    ],
)
def test_a_file_that_cannot_be_replaced_is_reported(setup, spoil, complaint):
    spoil(setup.write("gemini", "{}"))
    with pytest.raises(UsageError, match=complaint):
        setup.tool.file_plan("gemini", False)


@pytest.mark.parametrize("remove", [False, True])
@pytest.mark.parametrize(
    ("provider", "content"),
    [
        ("claude", '{"mcpServers": {\n"retinue": {"command": "retinue", "args": ["serve"]}}}'),
        ("opencode", '{"mcp": {\n"retinue": null}}'),
        ("codex", "\n[mcp_servers.retinue]\ncommand = 'other'\nargs = ['mcp']\n"),
    ],
)
def test_somebody_elses_entry_of_our_name_is_a_conflict(setup, provider, content, remove):
    setup.write(provider, content)
    with pytest.raises(ConflictError, match=r":2: .* does not run `retinue mcp`"):
        setup.tool.file_plan(provider, remove)


def test_a_symlink_and_the_mode_are_kept_and_the_backup_is_private(project, setup):
    real = project.write(project.home / "dotfiles/claude.json", "{}\n")
    real.chmod(0o640)
    setup.path("claude").symlink_to(real)
    home, action = setup.home(), setup.plan("claude")
    backup = Path(asyncio.run(action.perform()).text.split()[-1])
    assert action.effect.change == FileChange(str(real), digest(b"{}\n"), digest(real.read_bytes()))
    assert (action.effect.capabilities, action.backup) == ((Capability.EXTERNAL,), None)
    assert (backup.read_text(), stat.S_IMODE(backup.stat().st_mode)) == ("{}\n", 0o600)
    for _ in range(BACKUPS):
        setup.add("claude")
        setup.remove("claude")
    assert setup.home() == home
    assert len(list(backup.parent.iterdir())) == BACKUPS and not backup.exists()


def test_a_changed_file_makes_the_plan_stale(setup):
    setup.write("claude", "{}")
    action, plan = setup.plan("claude"), setup.tool.file_plan("claude", False)
    assert setup.plan("claude").effect == action.effect
    file = setup.write("claude", "{ }")
    assert setup.plan("claude").effect != action.effect
    assert setup.tool.file_plan("claude", False).digest != plan.digest
    with pytest.raises(ToolError, match="changed after the plan"):
        asyncio.run(action.perform())
    assert file.read_text() == "{ }"


def test_removal_keeps_what_was_added_since(setup):
    setup.add("gemini")
    assert setup.plan("gemini", remove=True).effect.change.after == DELETED
    file = setup.path("gemini")
    file.write_text(file.read_text().replace("\n    }\n", '\n    },\n    // mine\n    "x": {}\n'))
    setup.remove("gemini")
    assert file.read_text() == '{\n  "mcpServers": {\n    // mine\n    "x": {}\n  }\n}\n'

    file = setup.write("codex", "a = 1\n")
    setup.add("codex")
    file.write_text(
        file.read_text() + "\n[mcp_servers.retinue.env]\nT = 'PRIVATE'\n\n# About this\n[other]\n"
    )
    assert "PRIVATE" not in setup.plan("codex", remove=True).preview()
    setup.remove("codex")
    assert file.read_text() == "a = 1\n\n# About this\n[other]\n"


@pytest.mark.parametrize(
    "content",
    [
        "[mcp_servers.retinue]\ncommand = '/a/retinue' # own\nargs = ['mcp','PRIVATE']\ntool_timeout_sec = 7",
        "[mcp_servers]\nretinue = {command = '/a/retinue', args = ['mcp','PRIVATE'], tool_timeout_sec = 7}",
        "[mcp_servers]\nretinue.command='retinue'\nretinue.args=['mcp','PRIVATE']\nretinue.tool_timeout_sec=7",
    ],
)
def test_an_old_entry_gets_this_launcher_and_keeps_the_users_values(setup, content):
    file = setup.write("codex", content + "\n[other]\n")
    plan = setup.tool.file_plan("codex", False)
    assert plan.step == "update" and "PRIVATE" not in plan.diff
    setup.add("codex")
    entry = setup.registration("codex", [RETINUE, "mcp", "PRIVATE"]).entry | {"tool_timeout_sec": 7}
    assert tomllib.loads(file.read_text()) == {"mcp_servers": {"retinue": entry}, "other": {}}
    assert ("# own" in file.read_text()) == ("# own" in content)
    setup.remove("codex")
    assert "retinue" not in file.read_text()


def test_removal_lets_nothing_slip_into_a_comment(setup):
    ours = '"retinue": {"command": "retinue", "args": ["mcp"]}'
    file = setup.write("gemini", f'{{"mcpServers": {{ // mine\n  {ours}, "x": {{}}}}}}')
    setup.remove("gemini")
    assert file.read_text() == '{"mcpServers": { // mine\n   "x": {}}}'


def test_the_launchers_link_is_registered_unresolved(project, setup):
    link = project.home / "bin/retinue"
    link.parent.mkdir()
    link.symlink_to(RETINUE)
    project.environ["PATH"] = str(link.parent)
    setup.add("claude")
    assert json.loads(setup.path("claude").read_text())["mcpServers"]["retinue"]["command"] == str(link)
    project.environ["PATH"] = ""
    assert not setup.tool.file_plan("claude", False).needed


@pytest.mark.parametrize(
    ("provider", "variable", "file"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
    ],
)
def test_a_programs_own_variable_moves_its_file(project, setup, provider, variable, file):
    project.environ[variable] = str(project.home / "moved")
    assert setup.tool.file_plan(provider, False).path == str(project.home / "moved" / file)


def test_the_entry_is_found_after_a_preferred_file_appears(project, setup):
    commented = project.write(project.home / ".config/opencode/opencode.jsonc", "{}")
    setup.add("opencode")
    assert RETINUE in commented.read_text()
    commented.with_suffix(".json").write_text("{}")
    setup.remove("opencode")
    assert commented.read_text() == "{}"


KILLED = """
import asyncio, os, signal, sys
from pathlib import Path
from types import SimpleNamespace
from retinue.services.setup.tool import SetupTool
from retinue.services.context.app import AppContext

steps = iter(range(int(sys.argv[1]), -1, -1))
def kill(event, _):
    if event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir") and not next(steps):
        os.kill(os.getpid(), signal.SIGKILL)

tool = SetupTool(AppContext(Path.cwd()))
sys.addaudithook(kill)
for remove in (False, True):
    action = tool.plan({"provider": "gemini", "remove": remove}, SimpleNamespace(run=str(remove)))
    asyncio.run(action.perform())
"""


@pytest.mark.parametrize("content", [None, '{"a": 1} // mine'])
def test_removal_restores_the_home_after_a_kill_at_any_step(project, setup, content):
    if content:
        setup.write("gemini", content)
    home = setup.home()
    for steps in count():
        program = [sys.executable, "-B", "-c", KILLED, str(steps)]
        code = subprocess.run(program, cwd=project.root, env=project.environ, timeout=60).returncode
        setup.remove("gemini")
        assert setup.home() == home
        if code != -signal.SIGKILL:
            break
    assert code == 0 and steps > 10
