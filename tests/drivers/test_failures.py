"""Providers that are missing or misbehave, any other ACP agent, and plain commands."""

import json
import sys

import pytest

import retinue
from retinue.drivers.external.limits import PREVIEW_CHARACTERS, TEXT_BYTES
from tests.support.agents import approve, install, script, shell, survivors
from tests.support.model_server import say
from tests.support.waiting import wait_until

GREETINGS = {
    "claude": """
request = json.loads(input())
greeting = {"claude_code_version": VERSION, "hooks_applied": True}
send({"type": "control_response", "response": {"request_id": request["request_id"], "response": greeting}})
input()
take = lambda: send({"type": "system", "subtype": "init"})
""",
    "gemini": """
answer = lambda result: send({"jsonrpc": "2.0", "id": json.loads(input())["id"], "result": result})
answer({"protocolVersion": 1, "agentInfo": {"name": "gemini-cli", "version": VERSION}})
answer({"sessionId": "a-secret-session"})
input()
chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "x"}}
params = {"sessionId": "s", "update": chunk}
take = lambda: send({"jsonrpc": "2.0", "method": "session/update", "params": params})
""",
}
PRELUDE = """
import json, os, signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
input = lambda: sys.stdin.readline() or sys.exit()
send = lambda message: print(json.dumps(message), flush=True)
print("last words", os.environ.get("ANTHROPIC_API_KEY"), file=sys.stderr, flush=True)
"""


def impostor(project, provider, code, *, greets=False, version="99.0.0", settings=""):
    greeting = GREETINGS[provider].replace("VERSION", repr(version)) if greets else ""
    file = project.write(project.home / "impostor.py", PRELUDE + greeting + code)
    project.configure(
        f"[providers.{provider}]\ncommand = {json.dumps([sys.executable, str(file)])}\n{settings}"
    )


def failure(project, provider, code):
    run = project.json("ask", provider, "Go.", code=code)
    (failed,) = project.events(type="provider_failed")
    assert failed["hint"] in run["detail"]
    assert "dummy-anthropic-key" not in run["detail"]
    wait_until(lambda: not survivors(project))
    return run, (run["reason"], failed["kind"], failed["code"])


@pytest.mark.parametrize("provider", ["claude", "codex", "gemini", "opencode"])
def test_a_missing_program_is_refused_with_how_to_install_it(project, provider):
    project.environ["PATH"] = "."
    project.write(provider, "#!/bin/sh\n").chmod(0o755)
    error = project.json("ask", provider, "Go.", code=2)["error"]
    assert (error["code"], "npm install" in error["hint"], project.json("runs")) == (
        "provider_missing",
        True,
        [],
    )
    assert error["hint"] in project.run("providers", provider).stdout


@pytest.mark.parametrize("provider", ["claude", "codex", "gemini"])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("sys.exit(3)", ("provider_error", "permanent", "died")),
        (
            "print('0.1.0') if '--version' in sys.argv else sys.exit(2)",
            ("provider_outdated", "permanent", "outdated"),
        ),
        ("while True: print('noise')", ("provider_error", "permanent", "garbage")),
        ("while True: sys.stdout.write('x' * 65536)", ("provider_error", "permanent", "flood")),
    ],
    ids=["exits", "old", "garbage", "flood"],
)
def test_a_program_that_cannot_start_properly_fails_the_run(project, provider, code, expected):
    impostor(project, provider, code)
    run, found = failure(project, provider, 1)
    assert found == expected
    assert ("noise" if "noise" in code else "last words") in run["detail"]


@pytest.mark.parametrize("provider", GREETINGS)
class TestLaterFailures:
    def test_one_that_says_it_is_old_is_not_given_the_prompt(self, project, provider):
        impostor(project, provider, "open('prompted', 'w')", greets=True, version="0.0.9")
        assert failure(project, provider, 1)[1] == ("provider_outdated", "permanent", "outdated")
        assert project.read("prompted") is None

    def test_one_that_never_gets_ready_interrupts_the_run(self, project, provider):
        impostor(project, provider, "time.sleep(600)", settings="start_seconds = 1")
        assert failure(project, provider, 4)[1] == ("interrupted", "retryable", "hung")

    @pytest.mark.parametrize(("ending", "code"), [("os._exit(9)", "died"), ("time.sleep(600)", "hung")])
    def test_one_that_dies_or_hangs_in_its_turn_interrupts_the_run(self, project, provider, ending, code):
        settings = "silence_seconds = 1" if code == "hung" else ""
        impostor(project, provider, f"take(); {ending}", greets=True, settings=settings)
        run, found = failure(project, provider, 4)
        assert (found, "last words" in run["detail"]) == (("interrupted", "retryable", code), True)

    def test_a_prompt_that_may_have_arrived_is_sent_again_only_on_a_persons_word(self, project, provider):
        impostor(project, provider, "open('log', 'a').write('sent\\n')", greets=True)
        assert failure(project, provider, 4)[1] == ("reconciliation", "uncertain", "died")
        project.run("resume", "last", code=4)
        assert project.read("log") == "sent\n"
        project.run("reconcile", "last", "--did-not-happen", code=4)
        assert project.read("log") == "sent\nsent\n"

    def test_one_that_ignores_every_signal_is_still_cancelled(self, project, provider):
        impostor(project, provider, "take(); open('ready', 'w'); time.sleep(600)", greets=True)
        project.run("ask", provider, "Go.", "--detach")
        wait_until((project.root / "ready").exists)
        assert project.json("cancel", "last")["state"] == "cancelled"
        wait_until(lambda: not survivors(project))


def test_a_message_of_the_wrong_shape_is_garbage(project):
    impostor(project, "claude", "take(); send({'type': 'assistant', 'message': 7}); input()", greets=True)
    assert failure(project, "claude", 1)[1] == ("provider_error", "permanent", "garbage")


def test_a_whole_message_past_the_limit_is_a_flood(project):
    reply = f"{{'content': [{{'type': 'text', 'text': 'x' * {TEXT_BYTES + 1}}}]}}"
    impostor(project, "claude", f"take(); send({{'type': 'assistant', 'message': {reply}}})", greets=True)
    run = retinue.Retinue(project.root, environ=project.environ).ask("claude", "Go.")
    assert "more than 4,194,304 bytes in one reply" in run.detail


def test_an_approval_says_how_much_of_a_long_call_it_leaves_out(project):
    call = {"tool_use_id": "a", "tool_name": "Odd", "tool_input": {"a": "x" * PREVIEW_CHARACTERS}}
    request = {"subtype": "hook_callback", "input": call}
    message = {"type": "control_request", "request_id": "r", "request": request}
    impostor(project, "claude", f"take(); send({message}); input()", greets=True)
    retinue.Retinue(project.root, environ=project.environ).ask("claude", "Go.")
    (asked,) = project.events(type="approval_requested")
    assert asked["approval"]["preview"].endswith("x\n[Characters that are not shown: 13]")


def test_a_request_that_claude_code_withdraws_no_longer_waits_for_a_person(project):
    call = {"tool_use_id": "a", "tool_name": "Bash", "tool_input": {"command": "touch made"}}
    asking = {
        "type": "control_request",
        "request_id": "r",
        "request": {"subtype": "hook_callback", "input": call},
    }
    steps = f"""
def await_file(name):
    while not os.path.exists(name): time.sleep(0.01)
take(); send({asking}); await_file("withdraw")
send({{"type": "control_cancel_request", "request_id": "r"}}); await_file("end")
send({{"type": "result", "result": "Without it."}}); input()
"""
    impostor(project, "claude", steps, greets=True)
    client = retinue.Retinue(project.root, environ=project.environ)
    assert project.json("ask", "claude", "Go.", code=4)["reason"] == "approval"
    project.write("withdraw", "")
    wait_until(lambda: client.run("last").state == "running")
    assert client.approvals() == []
    project.write("end", "")
    assert wait_until(lambda: client.run("last").output) == "Without it."
    assert [each["result"].get("error") for each in project.events(type="call_finished")] == [None, "not_run"]


def test_an_acp_agent_that_is_not_known_to_ask_runs_only_where_nothing_is_denied(project):
    install(project, "other")
    settings = (
        project.read(project.state / "config.toml")
        .replace("asks = true", "")
        .replace('.py"', '.py", "--bold"')
    )
    project.configure(settings)
    project.server.script = script(shell("other", "touch made"), say("Made."))

    assert project.json("ask", "other", "Go.", code=1)["reason"] == "policy_breach"
    assert project.json("ask", "other", "Go.", "--allow", "exec")["usage"]["tool_calls"] == 1
    project.write("retinue.toml", '[policy]\nwrite = "deny"')
    assert project.json("ask", "other", "Go.", code=2)["error"]["code"] == "policy_unenforceable"


def command(project, line, more=""):
    project.configure(f'[providers.plain]\nprotocol = "command"\ncommand = ["sh", "-c", "{line}"]\n{more}')


def test_a_command_takes_the_prompt_after_the_instructions_and_its_output_is_the_answer(project):
    command(project, "tr a-z A-Z", 'capabilities = ["read"]')
    project.write(project.state / "agents/loud.md", "---\nprovider: plain\n---\nbe loud")
    run = project.json("ask", "loud", "héllo")
    assert run["output"] == "<INSTRUCTIONS>\nBE LOUD\n</INSTRUCTIONS>\n\nHéLLO"
    assert (run["usage"]["input_tokens"], run["usage"]["cost"]) == (None, None)
    assert (
        project.json("ask", "loud", "More.", "--continue", "last", code=2)["error"]["code"] == "unsupported"
    )


def test_a_command_that_may_do_anything_is_approved_first_and_refused_under_any_denial(project):
    command(project, "echo once >> log; echo done")
    run = project.json("ask", "plain", "Go.", code=4)
    assert project.read("log") is None
    assert approve(project, run) == 0
    for policy in ('network = "deny"', 'deny = ["exec rm"]'):
        project.write("retinue.toml", f"[policy]\n{policy}")
        assert project.json("ask", "plain", "Go.", code=2)["error"]["code"] == "policy_unenforceable"
    assert project.read("log") == "once\n"


def test_a_command_that_fails_or_is_killed_is_not_run_again(project):
    command(project, "echo broken >&2; exit 3", "capabilities = []")
    assert "broken" in failure(project, "plain", 1)[0]["detail"]
    command(project, "echo once >> log; kill -9 $$", "capabilities = []")
    assert failure(project, "plain", 4)[1] == ("reconciliation", "uncertain", "died")
    project.run("reconcile", "last", "--happened", code=1)
    assert project.read("log") == "once\n"


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('[providers.My_Agent]\nprotocol = "acp"', "1 to 64"),
        ('[providers.mine]\nprotocol = "acp"', "needs `command`"),
        ('[providers.mine]\ncommand = ["x"]\nprotocol = "ACP"', "Did you mean `acp`?"),
        ('[providers.claude]\nprotocol = "acp"', "is built in"),
        ('[providers.native]\ncommand = ["x"]', "is built in"),
    ],
)
def test_a_bad_provider_table_is_named(project, table, said):
    project.configure(table)
    assert said in project.run("providers", code=2).stderr
