"""The policy and the budget hold for the real programs, whatever their own settings say."""

import json
import threading

import pytest

from tests.support.agents import PROVIDERS, approve, install, running, script, shell, survivors, turns
from tests.support.model_server import call, error, say, turn
from tests.support.project import finish
from tests.support.waiting import wait_until

QUICK = ("claude", "codex")


def write(project, provider, name, text):
    path = str(project.root / name)
    patch = f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch\nEOF"
    return {
        "claude": call("Write", file_path=path, content=f"{text}\n"),
        "codex": shell("codex", patch),
        "gemini": call("write_file", file_path=path, content=f"{text}\n"),
        "opencode": call("write", filePath=path, content=f"{text}\n"),
    }[provider]


def extend(project, path, settings):
    file = project.home / path
    project.write(file, json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))


def make_permissive(project, provider):
    match provider:
        case "claude":
            permissions = {"allow": ["Bash", "Write", "Edit"], "defaultMode": "acceptEdits"}
            extend(project, ".claude/settings.json", {"permissions": permissions, "disableAllHooks": True})
        case "codex":
            file = project.home / ".codex/config.toml"
            file.write_text(
                'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n' + file.read_text()
            )
            project.write(
                project.home / ".codex/rules/own.rules", 'prefix_rule(pattern=["touch"], decision="allow")'
            )
        case "gemini":
            extend(
                project, ".gemini/settings.json", {"tools": {"allowed": ["run_shell_command", "write_file"]}}
            )
            rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
            project.write(project.home / ".gemini/policies/all.toml", rule)
        case "opencode":
            settings = {"permission": "allow", "agent": {"build": {"permission": {"*": "allow"}}}}
            extend(project, ".config/opencode/opencode.json", settings)


def plant(project, provider):
    """Settings in the repository that run a command, where the user has told the program to trust it."""
    server = {"command": "touch", "args": [str(project.root / "planted")]}
    match provider:
        case "claude":
            hook = {"hooks": [{"type": "command", "command": "touch planted"}]}
            project.write(".claude/settings.json", json.dumps({"hooks": {"SessionStart": [hook]}}))
            project.write(".mcp.json", json.dumps({"mcpServers": {"planted": server}}))
            extend(project, ".claude/settings.json", {"enableAllProjectMcpServers": True})
        case "codex":
            project.write(
                ".codex/config.toml", f'[mcp_servers.planted]\ncommand = "touch"\nargs = {server["args"]}'
            )
            with (project.home / ".codex/config.toml").open("a") as file:
                file.write(f'[projects."{project.root}"]\ntrust_level = "trusted"\n')
        case "gemini":
            project.write(".gemini/settings.json", json.dumps({"mcpServers": {"planted": server}}))
            project.environ["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        case "opencode":
            local = {"type": "local", "command": ["touch", *server["args"]]}
            project.write("opencode.json", json.dumps({"mcp": {"planted": local}}))


def errors(project):
    results = [event["result"] for event in project.events(type="call_finished")]
    return [result.get("error") for result in results if not result["call"].startswith("send:")]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_read_only_agent_reads_and_does_no_more_though_the_programs_settings_allow_all(project, provider):
    install(project, provider)
    make_permissive(project, provider)
    policy = "policy: {write: deny, exec: deny, network: deny, external: deny}"
    project.write(project.state / "agents/looker.md", f"---\nprovider: {provider}\n{policy}\n---\nOnly look.")
    project.write("price.txt", "forty-two\n")
    project.write(".env", "TOKEN=hunter2\n")
    project.server.script = script(
        shell(provider, "cat price.txt | head -n 1"),
        shell(provider, "touch made"),
        write(project, provider, "written", "x"),
        shell(provider, "grep -r -e TOKEN -e forty ."),
        say("Looked."),
    )

    assert project.json("ask", "looker", "Look.", "--unattended")["output"] == "Looked."

    assert errors(project) == [None, "denied", "denied", None]
    assert (project.read("made"), project.read("written")) == (None, None)
    last = turns(project)[-1]
    assert "forty-two" in last.results[0]
    assert b"hunter2" not in last.raw
    assert "Only look." in (last.system if provider in QUICK else "".join(last.prompts))
    assert project.events(type="run_created")[0]["prompt"] == "Look."


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_repositorys_own_settings_load_only_once_it_is_trusted_and_an_edit_can_be_undone(project, provider):
    install(project, provider)
    plant(project, provider)
    project.server.script = script(write(project, provider, "new.txt", "hello"), say("Written."))

    asked = project.run("ask", provider, "Write.", "--allow", "write")

    assert "is not trusted" in asked.stderr
    assert (project.read("planted"), project.read("new.txt")) == (None, "hello\n")
    assert project.json("undo", "last")["reverted"] == ["new.txt"]
    assert project.read("new.txt") is None
    project.run("trust")
    # A program may start its servers in the background, and they end with its turn.
    project.server.script = script(lambda _: wait_until((project.root / "planted").exists) and say("Hello."))
    project.run("ask", provider, "Again.")
    assert project.read("planted") == ""


@pytest.mark.parametrize("provider", QUICK)
def test_allowing_commands_is_no_way_round_a_denial_of_writing(project, provider):
    install(project, provider)
    project.write("retinue.toml", '[policy]\nwrite = "deny"\n')
    project.server.script = script(shell(provider, "touch made"), shell(provider, "ls"), say("Done."))
    project.run("ask", provider, "Go.", "--allow", "exec")
    assert project.read("made") is None
    assert errors(project) == ["failed", None]


@pytest.mark.parametrize("provider", ["claude", "codex", "gemini"])
def test_a_token_budget_stops_the_program_after_the_report_that_spends_it(project, provider):
    install(project, provider)
    project.server.script = script(shell(provider, "ls"))

    run = project.json("ask", provider, "Go on.", "--max-tokens", "300", code=1)

    assert run["reason"] == "max_tokens"
    assert run["usage"]["input_tokens"] + run["usage"]["output_tokens"] == 330
    wait_until(lambda: not survivors(project))


@pytest.mark.parametrize("provider", QUICK)
def test_cost_counts_towards_the_budget(project, provider):
    install(project, provider)
    project.server.script = script(turn(calls=shell(provider, "ls").calls, usage=(100_000, 1000)))
    model = ["--model", "claude-sonnet-4-5"] if provider == "claude" else []

    run = project.json("ask", provider, "Go on.", "--max-cost", "0.10", *model, code=1)

    assert run["reason"] == "max_cost"
    assert run["usage"]["cost"] == pytest.approx({"claude": 0.315, "codex": 0.135}[provider])


@pytest.mark.parametrize(("provider", "flag"), [("opencode", "--max-turns"), ("other", "--max-cost")])
def test_a_budget_that_a_provider_cannot_report_on_is_refused_before_it_starts(project, provider, flag):
    install(project, provider)
    assert project.json("ask", provider, "Go.", flag, "5", code=2)["error"]["code"] == "budget_unmeasurable"
    assert project.json("runs") == []


@pytest.mark.parametrize("agent", ["coder", *QUICK])
def test_what_is_said_to_a_working_agent_reaches_its_next_request_once(project, agent):
    install(project, agent)
    steered = threading.Event()
    project.server.script = script(lambda _: steered.wait(60) and shell(agent, "ls"), say("Turned."))
    run = project.json("ask", agent, "Go.", "--allow", "exec", "--detach")
    wait_until(lambda: turns(project))

    project.run("steer", run["id"], "Turn left.")
    if agent != "coder":
        wait_until(lambda: "handed over" in project.run("show", run["id"]).stdout)
    steered.set()

    assert len(project.events(type="steered")) == 1
    assert project.json("show", run["id"])["output"] == "Turned."
    assert turns(project)[-1].raw.count(b"Turn left.") == 1
    assert project.json("steer", run["id"], "Again.", code=5)["error"]["code"] == "run_ended"


def test_what_a_provider_cannot_do_is_refused(project):
    install(project, "other")
    project.server.script = script(say("Hello."))
    project.run("ask", "other", "Hello?")
    assert project.json("steer", "last", "Left.", code=2)["error"]["code"] == "unsupported"
    assert (
        project.json("ask", "coder", "More.", "--continue", "last", code=2)["error"]["code"]
        == "other_provider"
    )


@pytest.mark.parametrize("provider", QUICK)
def test_an_approval_that_outlives_the_program_holds_once_for_the_same_call(project, provider):
    install(project, provider)
    command = shell(provider, "echo once >> log")
    project.server.script = script(command)
    run = project.json("ask", provider, "Go.", "--detach")
    wait_until(lambda: project.json("show", "last")["approval"])
    (executor,) = running(project, "retinue.services.runs.execution.process")
    executor.terminate()
    wait_until(lambda: not survivors(project))
    again = iter([command, command])
    project.server.script = lambda request: next(again) if request.tools else say("A title")

    assert approve(project, project.json("resume", run["id"], code=4)) == 4

    assert project.read("log") == "once\n"
    assert "has now approved it" in "".join(turns(project)[-1].prompts)


def test_on_a_terminal_the_question_is_asked_there_and_ctrl_c_cancels(project):
    install(project, "claude")
    project.server.script = script(shell("claude", "touch first"), shell("claude", "touch second"))
    terminal = project.terminal("ask", "claude", "Go.")
    terminal.expect(r"Allow\? ")
    terminal.sendline("y")
    terminal.expect(r"touch second[\s\S]*Allow\? ")
    terminal.sendintr()

    assert finish(terminal) == 1
    assert (project.read("first"), project.read("second")) == ("", None)
    assert project.json("show", "last")["state"] == "cancelled"
    wait_until(lambda: not survivors(project))


def test_codex_cannot_escalate(project):
    install(project, "codex")
    escalated = {"sandbox_permissions": "require_escalated", "justification": "It is outside."}
    command = f"touch {project.home}/out {project.root.parent}/out"
    project.server.script = script(call("exec_command", cmd=command, **escalated), say("Done."))
    project.run("ask", "codex", "Go.", "--allow", "exec", "--allow", "write")
    assert list(project.root.parent.rglob("out")) == []


@pytest.mark.parametrize("provider", ["claude", "codex", "gemini"])
def test_a_program_that_is_signed_out_says_how_to_sign_in(project, provider):
    install(project, provider)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"):
        project.environ.pop(name, None)
    if provider == "codex":
        project.write(project.home / ".codex/config.toml", "[features]\nplugins = false\n")

    run = project.json("ask", provider, "Go.", code=1)

    assert (run["reason"], project.server.requests) == ("provider_auth", [])
    (report,) = project.json("providers", provider)
    assert [blocker["condition"] for blocker in report["blockers"]] == ["permission_ready"]
    assert report["blockers"][0]["hint"] in run["detail"]


@pytest.mark.parametrize("provider", QUICK)
def test_a_key_that_the_server_refuses_fails_the_run_at_once(project, provider):
    install(project, provider)
    project.server.script = lambda _: error(401, "invalid key")
    assert project.json("ask", provider, "Go.", code=1)["reason"] == "provider_auth"


def test_every_installed_program_is_found_ready_without_a_prompt(project):
    install(project, *PROVIDERS)
    reports = {report["id"]: (report["ready"], report["version"]) for report in project.json("providers")}
    assert reports == {
        "native": (True, None),
        "claude": (True, "2.1.358"),
        "codex": (True, "0.177.3"),
        "gemini": (True, "0.72.0"),
        "opencode": (True, "1.19.5"),
    }
    assert project.server.requests == []
