"""A session with Claude Code, over stream-json.

Every call comes to the gate through a PreToolUse hook on the control channel. That runs before the user's
permission rules and modes, and even where their settings disable all hooks.
"""

import asyncio
import uuid
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import Handler
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import (
    AgentMessage,
    PromptAccepted,
    TextDelta,
    ToolEnded,
    ToolUse,
    Withdrawn,
)
from retinue.core.runs.run import Reason, Stop
from retinue.drivers.claude.usage import UsageTracker
from retinue.drivers.claude.uses import ALLOWED_TOOLS, use_of
from retinue.drivers.external.session import ENDLESS_SECONDS, SessionContext
from retinue.models.amounts import count_of
from retinue.system.jsonrpc import Message

_STREAMING = (
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--forward-subagent-text",  # Or a subagent's last request is not reported until the turn ends.
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
)
_STOP_REASONS = {"refusal": Reason.MODEL_REFUSED, "max_tokens": Reason.ANSWER_TRUNCATED}
# A result lists at most this many of the user messages that it covers.
_LISTED_MESSAGES = 64


class ClaudeSession:
    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._program = context.program
        self._observer = context.observer
        self._session = context.session or str(uuid.uuid4())
        self._usage = UsageTracker(context.observer.prices)
        self._handshake: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._results: asyncio.Queue[Message] = asyncio.Queue()
        self._unanswered: set[str] = set()
        """The user messages that no result has covered yet."""
        self._uses: dict[str, ToolUse] = {}
        self._pending_requests: dict[str, str] = {}
        """The call that each unanswered control request is about."""
        self._request: Message | None = None
        self._stop_reason = ""
        self._resets_at: int | None = None
        """When the subscription's quota resets, while it is used up."""
        self._subagent_requests: set[tuple[str, str]] = set()
        self.version: str | None = None
        self.handlers: Mapping[str, Handler] = {}
        self.variables = {
            "CLAUDECODE": "",  # If this is set, Claude Code assumes that it is nested.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "MCP_TOOL_TIMEOUT": str(ENDLESS_SECONDS * 1000),
        }

    @property
    def arguments(self) -> list[str]:
        request = self._context.request
        arguments = [*_STREAMING, f"--{'resume' if self._context.session else 'session-id'}={self._session}"]
        # A skill's own commands would run as it is loaded, and no hook sees them.
        settings: Message = {
            "disableSkillShellExecution": True,
            "permissions": {"deny": request.restrictions},
        }
        if request.is_confined:  # Its own sandbox cannot nest, and its check of a URL needs a closed host.
            settings |= {"sandbox": {"enabled": False}, "skipWebFetchPreflight": True}
        arguments += [f"--settings={msgspec.json.encode(settings).decode()}"]
        if request.model:
            arguments += [f"--model={request.model.removeprefix('anthropic:')}"]
        if request.cost_left is not None:
            arguments += [f"--max-budget-usd={max(request.cost_left, 1e-6):.6f}"]
        if not request.trusted:
            arguments += ["--setting-sources=user"]
        if request.callback and request.offered:
            program, *args = request.callback.command
            servers = {"mcpServers": {SERVER_NAME: {"command": program, "args": args, "alwaysLoad": True}}}
            arguments += [f"--mcp-config={msgspec.json.encode(servers).decode()}"]
        return [*arguments, f"--tools={ALLOWED_TOOLS}"]

    async def open(self) -> Binding:
        self._observer.spawn(self._read_messages())
        hooks = {"PreToolUse": [{"hookCallbackIds": ["gate"], "timeout": ENDLESS_SECONDS}]}
        self._control("initialize", hooks=hooks, appendSystemPrompt=self._context.request.instructions)
        handshake = await self._handshake
        self.version = self._context.require_version(handshake.get("claude_code_version"))
        if handshake.get("hooks_applied") is not True:
            raise self._context.unenforceable_error("it did not accept Retinue's hook")
        account = handshake.get("account") or {}
        has_login = account.get("tokenSource") != "none" or account.get("apiKeySource", "none") != "none"
        if account.get("apiProvider") == "firstParty" and not has_login:
            raise self._context.logged_out_error()
        return Binding(self._context.profile.id, self._session)

    async def run_turn(self, prompt: str) -> str:
        await self.steer(prompt)
        while True:
            result = await self._results.get()
            covered = result.get("user_message_uuids") or ()
            is_complete = 0 < len(covered) < _LISTED_MESSAGES
            self._unanswered.difference_update(covered if is_complete else list(self._unanswered))
            if result.get("is_error"):
                raise self._failure(result)
            if not self._unanswered:
                return str(result.get("result") or "")

    async def steer(self, text: str) -> None:
        identifier = str(uuid.uuid4())
        self._unanswered.add(identifier)
        message = {"role": "user", "content": text}
        # `client_composed` keeps a leading `/` or an `@path` as text.
        self._program.send({"type": "user", "uuid": identifier, "client_composed": True, "message": message})

    def interrupt(self) -> None:
        self._control("interrupt")

    def _control(self, subtype: str, **fields: object) -> None:
        self._program.send(
            {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}}
        )

    async def _read_messages(self) -> None:
        while True:
            match await self._program.receive():
                case {"type": "stream_event", "event": event} as message if not message.get(
                    "parent_tool_use_id"
                ):
                    self._on_stream(event)
                # An error is repeated in the result.
                case {"type": "assistant", "message": reply} as message if not message.get("error"):
                    self._on_reply(reply, message.get("parent_tool_use_id"))
                case {"type": "user", "message": {"content": list(blocks)}}:
                    self._on_results(blocks)
                case {"type": "control_request", "request_id": identifier, "request": request}:
                    self._observer.spawn(self._answer(identifier, request))
                case {"type": "control_cancel_request", "request_id": identifier}:
                    await asyncio.sleep(0)  # The task that answers it may not have started.
                    if call := self._pending_requests.pop(identifier, None):
                        self._observer.observe(Withdrawn(call))
                case {"type": "control_response", "response": {"request_id": "initialize"} as response}:
                    if not self._handshake.done():
                        self._handshake.set_result(response.get("response") or {})
                case {"type": "system", "subtype": "init"}:
                    self._observer.observe(PromptAccepted())
                case {"type": "system", "subtype": "api_retry"} as retry:
                    self._on_retry(retry)
                case {"type": "rate_limit_event", "rate_limit_info": quota}:
                    is_used_up = quota["status"] == "rejected"
                    self._resets_at = count_of(quota.get("resetsAt")) or None if is_used_up else None
                case {"type": "result"} as result:
                    self._on_end(result)

    def _on_retry(self, retry: Message) -> None:
        status = retry.get("error_status")
        if status in (401, 403) and retry.get("attempt") == 1:  # It refreshes a login before it retries.
            return
        cause = f"{retry.get('error')} ({status or 'no answer'})."
        failure = self._context.turn_error(cause, status or 503, self._resets_at)
        self._context.report_retry(failure, retry.get("retry_delay_ms", 0) / 1000)

    def _on_stream(self, event: Message) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self._charge_request()
                self._request = message
            case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": str(text)}}:
                self._observer.observe(TextDelta(text))
            case {"type": "message_delta", "delta": delta} if self._request:
                stated = {name: count for name, count in (event.get("usage") or {}).items() if count}
                self._request["usage"] = (self._request.get("usage") or {}) | stated
                self._charge_request(delta.get("stop_reason"))

    def _charge_request(self, stop_reason: str | None = None) -> None:
        if request := self._request:
            self._request, self._stop_reason = None, stop_reason or ""
            usage = request.get("usage") or {}
            spent = self._usage.add_request(request["model"], usage, stop_reason)
            self._observer.observe(replace(spent, model=request["model"]))

    def _on_reply(self, reply: Message, subagent: str | None) -> None:
        for block in reply["content"]:
            if block["type"] == "tool_use":
                self._uses.setdefault(block["id"], use_of(block["id"], block["name"], block["input"]))
            elif block["type"] == "text" and not subagent:
                self._observer.observe(AgentMessage(block["text"]))
        if subagent and (subagent, reply["id"]) not in self._subagent_requests:
            self._subagent_requests.add((subagent, reply["id"]))
            self._observer.observe(self._usage.add_request(reply["model"], reply.get("usage") or {}))

    def _on_results(self, blocks: list[Message]) -> None:
        for block in blocks:
            if use := self._uses.pop(block.get("tool_use_id", ""), None):
                content = block.get("content") or ""
                text = content if isinstance(content, str) else "\n".join(x.get("text", "") for x in content)
                self._observer.observe(ToolEnded(use, text, bool(block.get("is_error"))))

    def _on_end(self, result: Message) -> None:
        if not self._handshake.done():  # This happens when the session to resume is gone.
            raise self._failure(result)
        self._charge_request()
        if remainder := self._usage.finish_turn(result):
            self._observer.observe(remainder)
        self._results.put_nowait(result)

    async def _answer(self, identifier: str, request: Message) -> None:
        reply: Message = {"subtype": "success", "request_id": identifier}
        match request:
            case {"subtype": "hook_callback", "input": call}:
                use = use_of(call["tool_use_id"], call["tool_name"], call["tool_input"], call.get("cwd"))
                self._uses[use.id] = use
                refusal = await self._permit(identifier, use)
                decision = {
                    "permissionDecision": "deny" if refusal else "allow",
                    "permissionDecisionReason": refusal or "",
                }
                reply["response"] = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
            case {"subtype": "can_use_tool", "tool_name": tool, "input": given}:
                # The user's own rules ask as well, or another hook has changed the call.
                call_id = request.get("tool_use_id") or identifier
                earlier = self._uses.get(call_id)
                refusal = await self._permit(
                    identifier, use_of(call_id, tool, given, earlier.cwd if earlier else None)
                )
                allowed = {"behavior": "allow", "updatedInput": given}
                reply["response"] = {"behavior": "deny", "message": refusal} if refusal else allowed
            case _:
                reply |= {"subtype": "error", "error": "Retinue does not answer this."}
        self._program.send({"type": "control_response", "response": reply})

    async def _permit(self, identifier: str, use: ToolUse) -> str | None:
        self._pending_requests[identifier] = use.id
        refusal = await self._observer.permit(use)
        self._pending_requests.pop(identifier, None)
        return refusal

    def _failure(self, result: Message) -> Exception:
        if result.get("subtype") == "error_max_budget_usd":
            return Stop(Reason.MAX_COST, "The budget of --max-cost is spent.")
        if not result.get("api_error_status") and (reason := _STOP_REASONS.get(self._stop_reason)):
            return Stop(reason, f"{self._context.profile.title} stopped for `{self._stop_reason}`.")
        detail = result.get("result") or " ".join(result.get("errors") or ()) or str(result.get("subtype"))
        unreachable = 503 if result.get("terminal_reason") == "api_error" else None
        return self._context.turn_error(
            detail, result.get("api_error_status") or unreachable, self._resets_at
        )
