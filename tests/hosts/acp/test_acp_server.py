import asyncio
import json
import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from acp import PROTOCOL_VERSION, RequestError, connect_to_agent, schema

from tests.support.agents import running
from tests.support.model_server import call, error, hang, say, turn
from tests.support.project import RETINUE, TIMEOUT
from tests.support.waiting import wait_until

WRITE = call("write", path="a.txt", content="A\n")


class Editor:
    """The SDK's client on a real `retinue acp`. It gives the `choices` in turn, then no answer."""

    def __init__(self, project, process, choices):
        self.project, self.process, self.choices = project, process, list(choices)
        self.updates, self.questions = [], []
        self.asked = asyncio.Event()
        self.agent = connect_to_agent(self, process.stdin, process.stdout)

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        self.asked.set()
        choice = self.choices.pop(0) if self.choices else await asyncio.Future()
        outcome = schema.AllowedOutcome(option_id=choice) if choice else schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    async def open(self, session=None, folder=None):
        where = {"cwd": str(folder or self.project.root), "mcp_servers": []}
        if session:
            await self.agent.load_session(session_id=session, **where)
        self.session = session or (await self.agent.new_session(**where)).session_id
        return self.session

    async def prompt(self, *parts):
        blocks = [schema.TextContentBlock(text=part) if isinstance(part, str) else part for part in parts]
        return await self.agent.prompt(session_id=self.session, prompt=blocks)

    def seen(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def said(self):
        return "".join(update.content.text for update in self.seen("agent_message_chunk"))


@asynccontextmanager
async def start(project, *arguments, choices=()):
    project.share_prices()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        RETINUE, "acp", *arguments, cwd=project.home, env=project.environ, **pipes
    )
    editor = Editor(project, process, choices)
    try:
        async with asyncio.timeout(TIMEOUT):
            hello = await editor.agent.initialize(protocol_version=PROTOCOL_VERSION)
            assert hello.agent_capabilities.load_session
            yield editor
            process.stdin.close()
            assert (await process.stderr.read(), await process.wait()) == (b"", 0)
    finally:
        if process.returncode is None:
            process.kill()
        await editor.agent.close()


def in_a_loop(test):
    return lambda project: asyncio.run(test(project))


def outcomes(project):
    return [(run["state"], run["reason"]) for run in reversed(project.json("runs"))]


def diffs(call):
    return [(item.path, item.old_text, item.new_text) for item in call.content]


@in_a_loop
async def test_a_prompt_streams_its_text_calls_and_diffs(project):
    file = str(project.write("a.txt", "one\ntwo"))
    project.server.script = [
        turn("Looking. ", [("read", {"path": "a.txt"}), ("fly", {})]),
        call("edit", path="a.txt", old="two", new="2"),
        say("It is changed now."),
    ]
    async with start(project, choices=["allow_once"]) as editor:
        await editor.open()
        response = await editor.prompt("Change it")
    assert (response.stop_reason, response.usage.total_tokens) == ("end_turn", 330)
    assert response.field_meta["retinue"]["run"] == project.json("show", "last")["id"]
    assert editor.said == "Looking. It is changed now."
    assert len(editor.seen("agent_message_chunk")) > 2
    read, unknown, edit = editor.seen("tool_call")
    assert [(call.title, call.kind) for call in (read, unknown, edit)] == [
        ("read a.txt", "read"),
        ("fly", "other"),
        ("edit a.txt", "edit"),
    ]
    assert [place.path for place in read.locations] == [file]
    last = {update.tool_call_id: update for update in editor.seen("tool_call_update")}
    assert [update.status for update in last.values()] == ["completed", "failed", "completed"]
    assert "two" in last[read.tool_call_id].content[0].content.text
    [(question, options)] = editor.questions
    assert question.tool_call_id == edit.tool_call_id
    assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
    assert diffs(question) == diffs(last[edit.tool_call_id]) == [(file, "one\ntwo", "one\n2")]


@in_a_loop
async def test_a_rule_is_allowed_for_the_conversation_and_no_other(project):
    again = call("write", path="a.txt", content="B\n")
    project.server.script = [WRITE, say("Done."), again, say("Done.")]
    async with start(project, choices=["allow_always", "reject_once"]) as editor:
        await editor.open()
        await editor.prompt("Write")
        await editor.prompt("Again")
        assert (len(editor.questions), project.read("a.txt")) == (1, "B\n")
        await editor.open()
        await editor.prompt("Write")
    assert (project.results, project.read("a.txt")) == (["The user denied this."], "B\n")


@in_a_loop
async def test_a_prompt_is_cancelled_by_the_editor_or_at_a_question(project):
    project.server.script = lambda request: hang() if request.prompts[-1].endswith("Hang") else WRITE
    async with start(project, choices=[None]) as editor:
        session = await editor.open()
        hanging = asyncio.create_task(editor.prompt("Hang"))
        await asyncio.to_thread(project.wait_for_requests, 1)
        with pytest.raises(RequestError, match="still answering"):
            await editor.prompt("Meanwhile")
        await editor.agent.cancel(session_id=session)
        assert (await hanging).stop_reason == "cancelled"
        assert (await editor.prompt("Write")).stop_reason == "cancelled"
    assert editor.seen("tool_call_update")[-1].status == "failed"
    assert outcomes(project) == [("cancelled", "cancelled")] * 2
    assert project.read("a.txt") is None


@in_a_loop
async def test_another_process_replays_a_session_and_continues_it(project):
    project.server.script = [WRITE, say("One."), say("Two."), say("Three.")]
    async with start(project, "--allow", "write") as editor:
        unused = await editor.open()
        session = await editor.open()
        await editor.prompt("First")
    project.run("ask", "coder", "Second", "--continue", "last")
    async with start(project) as editor:
        await editor.open(unused)
        await editor.open(session)
        assert [update.session_update for update in editor.updates[2:]] == [
            *("user_message_chunk", "tool_call", "tool_call_update", "agent_message_chunk"),
            *("user_message_chunk", "agent_message_chunk"),
        ]
        assert diffs(editor.seen("tool_call_update")[0]) == [(str(project.root / "a.txt"), None, "A\n")]
        await editor.prompt("Third")
        assert editor.said == "One.Two.Three."
        with pytest.raises(RequestError, match="There is no session") as refusal:
            await editor.open(session, project.home)
        assert refusal.value.code == -32002
    assert project.server.requests[-1].prompts == ["First", "Second", "Third"]


@in_a_loop
async def test_a_question_left_open_is_asked_again_on_resume(project):
    project.server.script = [WRITE, say("Written.")]
    async with start(project) as editor:
        session = await editor.open()
        left = asyncio.create_task(editor.prompt("Write"))
        await editor.asked.wait()
    await asyncio.gather(left, return_exceptions=True)
    assert outcomes(project) == [("waiting", "approval")]
    async with start(project, choices=["not_offered", "allow_once"]) as editor:
        await editor.open(session)
        assert "Send /resume" in editor.seen("agent_thought_chunk")[-1].content.text
        with pytest.raises(RequestError, match=r"not sent.*Send /resume to resume it, or /cancel"):
            await editor.prompt("Hello?")
        with pytest.raises(RequestError, match="is waiting: approval"):
            await editor.prompt("/resume")
        assert (await editor.prompt("/resume")).stop_reason == "end_turn"
    assert (outcomes(project), project.read("a.txt")) == ([("completed", "answered")], "A\n")


@pytest.mark.parametrize("leave", [lambda p: p.stdin.close(), lambda p: p.send_signal(signal.SIGTERM)])
def test_an_editor_that_leaves_parks_the_run_and_leaves_no_process(project, leave):
    program = "import signal; signal.pause()"
    project.server.script = [call("exec", argv=[sys.executable, "-c", program]), say("Onward.")]

    async def main():
        async with start(project, "--allow", "exec") as editor:
            session = await editor.open()
            left = asyncio.create_task(editor.prompt("Run"))
            await asyncio.to_thread(wait_until, lambda: running(project, program))
            leave(editor.process)
            await editor.process.wait()
        await asyncio.gather(left, return_exceptions=True)
        assert not running(project, program)
        assert outcomes(project) == [("waiting", "interrupted")]
        async with start(project) as editor:
            await editor.open(session)
            with pytest.raises(RequestError, match=r"may have happened.*retinue reconcile.*/cancel"):
                await editor.prompt("/resume")
            await editor.prompt("/cancel")
            await editor.prompt("Go on")
        assert outcomes(project) == [("cancelled", "cancelled"), ("completed", "answered")]

    asyncio.run(main())


def test_an_editor_that_stops_reading_does_not_keep_it_alive(project):
    project.server.script = [turn("word " * 30_000, [("list", {})]), hang()]
    with project.start("acp", stdin=subprocess.PIPE) as process:

        def request(method, **params):
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)

        request("session/new", cwd=str(project.root), mcpServers=[])
        session = json.loads(process.stdout.readline())["result"]["sessionId"]
        request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Talk"}])
        project.wait_for_requests(2)
        process.stdin.close()
        assert (process.wait(TIMEOUT), process.stderr.read()) == (0, "")
    assert outcomes(project) == [("waiting", "interrupted")]


@in_a_loop
async def test_each_ending_is_a_stop_reason_or_an_error_with_a_hint(project):
    async with start(
        project, "scout", "--max-turns", "1", "--model", "anthropic:claude-sonnet-4-5"
    ) as editor:
        for step, reason in [
            (call("list"), "max_turn_requests"),
            (say("Half", finish="length"), "max_tokens"),
            (say("No.", finish="refusal"), "refusal"),
        ]:
            project.server.script = [step]
            await editor.open()
            assert (await editor.prompt("Go")).stop_reason == reason
        project.server.script = [error(400, "No good")]
        await editor.open()
        with pytest.raises(RequestError, match=r"failed: model_error.*No good") as failure:
            await editor.prompt("Go")
        assert failure.value.data["code"] == "model_error"
        assert failure.value.data["hint"] == "Send a prompt to go on from here."
        project.server.script = [say("Fine.", usage=(5, 1))]
        assert (await editor.prompt("Again")).usage.total_tokens == 6
    assert {request.wire for request in project.server.requests} == {"anthropic"}


@in_a_loop
async def test_a_policy_changed_during_a_session_binds_its_next_prompt(project):
    project.server.script = [say("Hello."), WRITE, say("I may not.")]
    async with start(project, "--allow", "write") as editor:
        await editor.open()
        await editor.prompt("Hello")
        project.configure('[policy]\nwrite = "deny"\n')
        await editor.prompt("Write")
    assert project.read("a.txt") is None
    assert "has no effect" in editor.seen("agent_thought_chunk")[-1].content.text


@in_a_loop
async def test_resources_join_the_prompt_and_bad_requests_start_nothing(project):
    project.server.script = [say("Seen.")]
    link = schema.ResourceContentBlock(name="b", uri=(project.root / "my docs/b.md").as_uri())
    draft = schema.TextResourceContents(uri=(project.root / "a.md").as_uri() + "#L1:2", text="```\nx\n")
    async with start(project) as editor:
        with pytest.raises(RequestError, match="not a folder's absolute path"):
            await editor.open(folder="repo")
        editor.session = "unknown"
        with pytest.raises(RequestError, match="is not open"):
            await editor.prompt("Hi")
        await editor.open()
        image = schema.ImageContentBlock(data="", mime_type="image/png")
        for prompt, words in [(" ", "is empty"), (image, "only text"), ("/resume", "no unfinished run")]:
            with pytest.raises(RequestError, match=words):
                await editor.prompt(prompt)
        await editor.prompt("Compare", link, schema.EmbeddedResourceContentBlock(resource=draft))
    [request] = project.server.requests
    assert request.prompts == ["Compare\n`my docs/b.md`\n`a.md#L1:2`:\n````\n```\nx\n````"]


@in_a_loop
async def test_an_unknown_agent_is_refused_when_the_session_opens(project):
    async with start(project, "codr") as editor:
        with pytest.raises(RequestError, match=re.escape("There is no agent `codr`. Did you mean `coder`?")):
            await editor.open()


def test_with_no_editor_it_says_what_it_is_for(project):
    assert "Have the editor start it" in project.run("acp", code=2).stderr
