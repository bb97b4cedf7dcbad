"""One turn in each program's protocol, played from memory to the real session."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import msgspec

from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.drivers import DriverConfig
from retinue.core.ports.models import Price
from retinue.core.ports.turns import DispatchRequest, ProviderFailure
from retinue.core.settings.providers import ProviderSettings
from retinue.drivers.acp.session import AcpSession
from retinue.drivers.claude.session import ClaudeSession
from retinue.drivers.codex.session import CodexSession
from retinue.drivers.external.gateway import ModelGateway
from retinue.drivers.external.launch import Launch
from retinue.drivers.external.program import Program
from retinue.drivers.external.setup import ProgramSetup
from retinue.drivers.gemini.session import GeminiSession
from retinue.drivers.opencode.session import OpencodeSession
from retinue.drivers.registry import profiles
from retinue.sandbox.run import RunSandboxes
from retinue.sandbox.scope import SandboxScope

PROFILES = profiles({"other": ProviderSettings(command=("other",), protocol="acp")})
SESSIONS = {
    "claude": ClaudeSession,
    "codex": CodexSession,
    "gemini": GeminiSession,
    "opencode": OpencodeSession,
    "other": AcpSession,
}
LIST = {"command": "ls"}
EDIT = {"file_path": "a", "old_string": "x", "new_string": "y"}


def _claude():
    def stream(**event):
        return {"type": "stream_event", "event": event}

    def control(**request):
        return {"type": "control_request", "request_id": "r", "request": request}

    account = {"apiProvider": "firstParty", "tokenSource": "none", "apiKeySource": "key"}
    greeting = {"claude_code_version": "99.0.0", "hooks_applied": True, "account": account}
    usage = {"input_tokens": 9, "output_tokens": 1, "cache_read_input_tokens": 2}
    total = {"inputTokens": 9, "outputTokens": 5, "cacheReadInputTokens": 2, "cacheCreationInputTokens": 0}
    blocks = [{"type": "text", "text": "Hm."}, {"type": "tool_use", "id": "c", "name": "Bash", "input": LIST}]
    result = {"tool_use_id": "c", "content": [{"type": "text", "text": "a"}], "is_error": False}
    hook = {"tool_use_id": "c", "tool_name": "Bash", "tool_input": LIST, "cwd": "."}
    return [
        {"type": "control_response", "response": {"request_id": "initialize", "response": greeting}},
        {"type": "system", "subtype": "init"},
        {"type": "system", "subtype": "api_retry", "error": "e", "error_status": 529, "retry_delay_ms": 5},
        stream(type="message_start", message={"model": "m", "usage": usage}),
        stream(type="content_block_delta", delta={"type": "text_delta", "text": "Hm."}),
        {"type": "assistant", "message": {"id": "m", "model": "m", "content": blocks}},
        control(subtype="hook_callback", input=hook),
        control(subtype="can_use_tool", tool_use_id="d", tool_name="Edit", input=EDIT),
        stream(type="message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 5}),
        {"type": "user", "message": {"content": [result]}},
        {
            "type": "result",
            "is_error": False,
            "api_error_status": None,
            "errors": [],
            "result": "Done.",
            "model_usage_since_last_result": {"m": total | {"costUSD": 0.5}},
        },
    ]


def _codex():
    def notice(method, **params):
        return {"method": method, "params": {"threadId": "t", "turnId": "u", **params}}

    opened = {"approvalPolicy": "on-request", "sandbox": {"type": "workspaceWrite"}, "model": "m"}
    usage = {"inputTokens": 9, "outputTokens": 5, "cachedInputTokens": 2, "cacheWriteInputTokens": 0}
    command = {"type": "commandExecution", "id": "c", "command": "/bin/bash -lc ls", "cwd": "."}
    tool = {"type": "mcpToolCall", "id": "e", "server": "s", "tool": "t", "arguments": {}}
    error = {"message": "Later.", "codexErrorInfo": {"httpConnectionFailed": {"httpStatusCode": 502}}}
    return [
        {"id": 1, "result": {"userAgent": "retinue/99.0.0 (Linux)"}},
        {"id": 2, "result": {"requiresOpenaiAuth": False, "account": None}},
        {"id": 3, "result": {"data": [{"hooks": [{"key": "k", "eventName": "permissionRequest"}]}]}},
        {"id": 4, "result": opened | {"thread": {"id": "t"}}},
        {"id": 5, "result": {"turn": {"id": "u"}}},
        notice("error", willRetry=True, error=error),
        notice("rawResponseItem/completed", item={"type": "function_call"}),
        notice("rawResponse/completed", usage=usage),
        {"hook": {"tool_use_id": "c", "tool_name": "Bash", "tool_input": LIST, "cwd": "."}},
        notice("item/started", item=command),
        notice("item/commandExecution/requestApproval", itemId="c", command="/bin/bash -lc ls") | {"id": 1},
        notice("item/completed", item=command | {"exitCode": 0, "aggregatedOutput": "a"}),
        notice("item/completed", item={"type": "fileChange", "id": "d", "changes": [{"path": "a"}]}),
        notice("item/completed", item=tool | {"result": {"content": [{"text": "a"}]}}),
        notice("thread/tokenUsage/updated", tokenUsage={"total": usage, "last": usage}),
        notice("item/agentMessage/delta", delta="Done."),
        notice("item/completed", item={"type": "agentMessage", "id": "m", "text": "Done."}),
        notice("turn/completed", turn={"status": "completed", "error": error}),
    ]


def _acp():
    def update(kind, /, **fields):
        params = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
        return {"method": "session/update", "params": params}

    mode = {"id": "mode", "name": "Mode", "category": "mode", "type": "select", "options": []}
    call = {"toolCallId": "c", "title": "ls", "kind": "execute", "rawInput": LIST | {"cwd": "."}}
    call["_meta"] = {"gemini-cli": {"mcp": {"server_name": "s"}}}
    options = [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]
    text, diff = {"type": "text", "text": "Done."}, {"type": "diff", "path": "a", "newText": "y"}
    counts = {"model": "m", "token_count": {"input_tokens": 9, "output_tokens": 5}}
    usage = {"totalTokens": 14, "inputTokens": 9, "outputTokens": 5}
    ending = {"stopReason": "end_turn", "usage": usage, "_meta": {"quota": {"model_usage": [counts]}}}
    question = {"sessionId": "s", "toolCall": call, "options": options}
    return [
        {"id": 0, "result": {"protocolVersion": 1, "agentInfo": {"name": "a", "version": "99.0.0"}}},
        {"id": 1, "result": {"sessionId": "s", "configOptions": [mode | {"currentValue": "retinue-gate"}]}},
        update("tool_call", **call),
        {"id": "q", "method": "session/request_permission", "params": question},
        update("tool_call_update", toolCallId="c", status="completed"),
        update("tool_call", toolCallId="d", title="edit", kind="edit", status="completed", content=[diff]),
        update("usage_update", used=14, size=99, cost={"amount": 0.5, "currency": "USD"}),
        update("agent_message_chunk", content=text),
        {"id": 2, "result": ending},
    ]


def turn_of(provider):
    """A fresh copy. A frame with `hook` is what Codex's hook sends beside the protocol."""
    return json.loads(json.dumps({"claude": _claude, "codex": _codex}.get(provider, _acp)()))


class Listener:
    busy = False

    def __init__(self):
        self.heard = []

    def observe(self, observation):
        self.heard.append(observation)

    async def permit(self, use):
        self.heard.append(use)


class _Played(Program):
    def __init__(self, frames):
        super().__init__("It")
        self._left = list(frames)
        self.handlers, self.sent = {}, []

    @asynccontextmanager
    async def running(self, *_):
        yield

    def write(self, content):
        self.sent.append(json.loads(content))

    async def read(self):
        while True:
            for _ in range(12):  # for the session to take its next step
                await asyncio.sleep(0)
            if not self._left:
                raise ProviderFailure("retryable", "played", "It has no more to say.")
            match self._left.pop(0):
                case {"hook": dict(call)} if "hook" in self.handlers:
                    with suppress(msgspec.DecodeError):  # as the run's callback reads it
                        await self.handlers["hook"](msgspec.json.decode(json.dumps(call)))
                case frame:
                    return (frame if isinstance(frame, bytes) else json.dumps(frame).encode()) + b"\n"


class _Launch(Launch):
    def prices(self, model):
        return [Price(1, 2)]


async def play(provider, frames, listener, request=None):
    """The session's binding, its answer, and what it sent."""
    profile = PROFILES[provider]
    fields = {"definition": None, "model": None, "tools": (), "aliases": {}, "environ": {}, "cache": None}
    nowhere = Path("/no-such-workspace")
    request = request or DispatchRequest(root=nowhere, folder=nowhere, policy=DEFAULT_POLICY)
    setup = ProgramSetup(profile, request, {}, ModelGateway({}, str), print)
    sandboxes = RunSandboxes(SandboxScope(run="run", root=nowhere, workspace="", environ={}))
    program = _Played(frames)
    with patch("retinue.drivers.external.launch.Program", lambda _: program):
        launch = _Launch(
            DriverConfig(profile=profile, **fields), provider, setup, sandboxes, SESSIONS[provider]
        )
    program.handlers, launch.listener = launch.session.handlers, listener
    async with launch.started() as binding:
        return binding, await launch.wait_for(launch.start(launch.session.run_turn("Go."))), program.sent
