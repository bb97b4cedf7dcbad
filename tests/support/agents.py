"""The real agent programs from tests/agents, set up in a project's fresh HOME to use its scripted model."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil
import pytest

from tests.support.logins import sign_in, stand_in_for_vendors
from tests.support.model_server import call, say
from tests.support.project import finish
from tests.support.tiers import slow_step

PROGRAMS = Path(__file__).resolve().parent.parent / "agents" / "node_modules" / ".bin"
_OLDEST = PROGRAMS.parents[1] / "oldest" / "node_modules" / ".bin"
PROVIDERS = ("claude", "codex", "gemini", "opencode")
_CLAUDE_SWITCHES = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ENABLE_TOOL_SEARCH": "false"}
_SHELLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "opencode": ("bash", "command"),
    "other": ("shell", "command"),
}


# How each program's model names one of Retinue's tools
CALLBACK_TOOLS = {
    "claude": "mcp__retinue__{}",
    "codex": "mcp__retinue.{}",
    "gemini": "mcp_retinue_{}",
    "opencode": "retinue_{}",
}


def require(name):
    slow_step(name)
    if not (PROGRAMS / name).exists():
        pytest.skip(f"{name} is not installed in tests/agents: `make programs` does that")
    return PROGRAMS / name


def install(project, *providers):
    """Put the programs on the project's PATH, ahead of any that the machine has."""
    for provider in providers:
        if provider in PROVIDERS:
            require(provider)
        SET_UP[provider](project)
    (project.home / "tmp").mkdir(exist_ok=True)
    path = f"{PROGRAMS}{os.pathsep}{project.environ['PATH']}"
    project.environ |= {"PATH": path, "SHELL": "/bin/bash", "TMPDIR": str(project.home / "tmp")}
    project.environ["NODE_COMPILE_CACHE"] = str(PROGRAMS.parent / ".cache/node")
    # Whatever a program tries beyond the model goes to the scripted server too, which refuses it.
    project.environ |= dict.fromkeys(["HTTPS_PROXY", "https_proxy"], project.server.url)
    project.environ |= dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost")


def use_defaults(project, provider):
    """Leave an installed program to choose its model and its features, as it does for a new user."""
    match provider:
        case "claude" | "codex":
            sign_in(project, provider)
            for name in _CLAUDE_SWITCHES:
                project.environ.pop(name, None)
            # The scripted server does not read zstd.
            project.write(project.home / ".codex/config.toml", "features.enable_request_compression = false")
        case "gemini":
            project.write(project.home / ".gemini/settings.json", "{}")
        case "opencode":
            stand_in_for_vendors(project)
            project.write(project.home / ".config/opencode/opencode.json", "{}")


def use_oldest(project, provider):
    """Run the oldest version that Retinue accepts in place of an installed program."""
    if not (_OLDEST / provider).exists():
        pytest.skip(f"{provider} is not installed in tests/agents/oldest: `make programs` does that")
    project.environ["PATH"] = f"{_OLDEST}{os.pathsep}{project.environ['PATH']}"


def script(*steps):
    """Steps by the conversation's turn. A request with no tools is a program's own, as for a title."""
    return lambda request: steps[min(request.turn, len(steps) - 1)] if request.tools else _aside(request)


def _aside(request):
    if b"complexity_score" in request.raw:  # Gemini CLI asks which model suits the prompt.
        return say('{"complexity_reasoning": "It is hard.", "complexity_score": 99}')
    return say("A title")


def turns(project):
    """The requests that belong to a conversation."""
    return [request for request in project.server.requests if request.tools]


def survivors(project):
    """The processes that still carry the project's HOME."""
    found = psutil.process_iter(["environ"])
    return [each for each in found if (each.info["environ"] or {}).get("HOME") == str(project.home)]


def running(project, argument):
    """The project's processes that have this argument. Any of them may end while they are looked at."""
    found = []
    for process in survivors(project):
        with suppress(psutil.NoSuchProcess):
            found += [process] * (argument in process.cmdline())
    return found


def approve(project, run, *flags):
    """As a person does who leaves any further question for later. Returns the exit code."""
    terminal = project.terminal("approve", run["approval"], *flags)
    if terminal.expect([pexpect.EOF, r"Allow\? "]):
        terminal.sendeof()
    return finish(terminal)


def shell(provider, command):
    if provider == "coder":
        return call("exec", argv=["sh", "-c", command])
    tool, argument = _SHELLS[provider]
    return call(tool, **{argument: command}, **({"description": "Run it"} if provider == "opencode" else {}))


def _claude(project):
    project.environ |= _CLAUDE_SWITCHES


def _codex(project):
    project.write(
        project.home / ".codex/config.toml",
        f"""model = "gpt-5"
model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "scripted"
base_url = "{project.server.url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
[analytics]
enabled = false
[features]
plugins = false
""",
    )


def _gemini(project):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-flash"},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    project.write(project.home / ".gemini/settings.json", json.dumps(settings))
    project.environ |= {"GOOGLE_GEMINI_BASE_URL": project.server.url, "GEMINI_API_KEY": "dummy-gemini-key"}


def _opencode(project):
    options = {"baseURL": f"{project.server.url}/v1", "apiKey": "dummy-opencode-key"}
    settings = {
        "provider": {
            "scripted": {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}}, "options": options}
        },
        "model": "scripted/m",
        "enabled_providers": ["scripted"],
    }
    project.write(project.home / ".config/opencode/opencode.json", json.dumps(settings))
    project.environ |= dict.fromkeys(["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE"], "1")
    project.environ["npm_config_offline"] = "true"


def _other(project):
    command = json.dumps([sys.executable, str(Path(__file__).with_name("acp_agent.py"))])
    project.configure(f'[providers.other]\ncommand = {command}\nprotocol = "acp"\nasks = true\n')


SET_UP = {
    "coder": lambda _: None,
    "other": _other,
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
