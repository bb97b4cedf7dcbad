import json
from pathlib import Path

import pytest

from retinue.core.errors import UsageError
from retinue.core.settings.providers import PaneSettings
from retinue.core.team.adapter import InputBox, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.pane.declared import DeclaredPaneAdapter
from tests.support.model_server import call, say
from tests.support.waiting import wait_until

SEATED = """
[providers.parrot]
command = ["./parrot"]
protocol = "command"

[providers.parrot.pane]
command = ["./parrot", "{hook}"]
resume = ["--again={session}"]
input = "say> "
hooks = { start = ["ready"], prompt = ["began"], answer = ["ended"], exit = ["bye"] }
fields = { event = "kind", reply = "turn.text" }
"""
PARROT = r"""#!python -IS
import json, os, subprocess, sys, termios, tty

if len(sys.argv) == 1:
    print("headless:", sys.stdin.read().split()[-1])
    sys.exit()
session = sys.argv[2].removeprefix("--again=") if sys.argv[2:] else os.urandom(8).hex()

def hook(kind, **fields):
    payload = json.dumps({"kind": kind, "session": session, **fields})
    subprocess.run(sys.argv[1], shell=True, input=payload.encode())

before, typed = termios.tcgetattr(0), b""
tty.setraw(0)
os.write(1, b"\x1b[?2004h\r\nsay> ")
hook("ready")
while (chunk := os.read(0, 65536)) != b"\x04":
    typed += chunk
    prompt = typed.replace(b"\x1b[200~", b"").replace(b"\x1b[201~", b"").replace(b"\r", b"\n").strip()
    os.write(1, b"\x1b[H\x1b[Jsay> " + prompt.replace(b"\n", b"\r\n"))
    if typed.endswith(b"\x1b[201~\r"):
        typed = b""
        os.write(1, b"\r\nsay> ")
        hook("began", prompt=prompt.decode())
        hook("ended", turn={"text": f"in {session}"})
hook("bye")
termios.tcsetattr(0, termios.TCSANOW, before)
print("\x1b[?2004l\r\nclosed")
"""
SERVER = """#!python -IS
import json, sys

about = {"name": "shop", "version": "1"}
for request in filter(lambda each: "id" in each, map(json.loads, sys.stdin)):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "stock", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "12 left"}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
SETTINGS = PaneSettings(("agent",), "> ", resume=("--resume", "{session}"), folded=r"\[pasted\]")


def test_an_extensions_tool_is_called_through_the_gate(project, install):
    install('[mcp.shop]\ncommand = ["./server"]', {"server": SERVER})
    project.write(project.state / "agents/clerk.md", "---\ntools: []\nmcp: [shop]\n---\nServe.")
    project.server.script = lambda request: say(request.results[-1]) if request.turn else call("shop__stock")
    assert project.json("ask", "clerk", "Go", code=4)["reason"] == "approval"
    assert "12 left" in project.json("ask", "clerk", "Go", "--allow", "exec", "--allow", "external")["output"]


def test_an_extensions_provider_is_asked_unless_the_users_own_table_replaces_it(project, app, install):
    install(SEATED, {"parrot": PARROT})
    allowed = [word for each in ("write", "exec", "network", "external") for word in ("--allow", each)]
    assert project.json("ask", "parrot", "hello", *allowed)["output"].strip() == "headless: hello"
    project.configure('[providers.parrot]\ncommand = ["cat"]\nprotocol = "command"')
    assert app.providers["parrot"].command == ("cat",)


def test_an_extensions_provider_is_launched_answers_and_resumes_its_session(project, team, tmux, install):
    def answer_after(command):
        tmux.type(pane, command)
        wait_until(lambda: (member := team.stored("polly")) and member.activity == "idle")
        return json.loads(project.run("ask", "polly", "Where?", "--wait", "30", "--json").stdout)["output"]

    project.configure("")
    install(SEATED, {"parrot": PARROT})
    pane = tmux.open()
    first = answer_after("retinue team launch polly parrot")
    tmux("send-keys", "-t", pane, "C-d")
    wait_until(lambda: "closed" in tmux.screen(pane))
    assert first.startswith("in ")
    assert answer_after("retinue team resume polly") == first


@pytest.mark.parametrize(
    ("lines", "box"),
    [
        (["> earlier", "answer", ">"], InputBox("")),
        (["> \x1b[2mAsk anything"], InputBox("")),
        (["> one", "two"], InputBox("one\ntwo")),
        (["> [pasted]"], InputBox("[pasted]", is_folded=True)),
        ([">", "Proceed? [y/n]"], InputBox("Proceed? [y/n]")),
        ([">", ""], None),
        ([""], None),
    ],
)
def test_a_declared_input_line_is_empty_only_with_the_cursor_on_it(lines, box):
    assert DeclaredPaneAdapter(SETTINGS).input_box(Screen(tuple(lines), (0, len(lines) - 1))) == box


@pytest.mark.parametrize("word", ["mend the tests", "--resume=other", "--"])
def test_arguments_that_a_resume_could_not_repeat_are_refused(word):
    same = {"hook": [], "server": [], "variables": [], "environ": {}, "folder": Path(), "session": None}
    with pytest.raises(UsageError, match=f"`{word}`"):
        DeclaredPaneAdapter(SETTINGS).launch(
            LaunchConfig(command=["agent"], arguments=["--fast", word], **same)
        )
