"""A session with Codex's app-server.

A PreToolUse hook brings every call to the gate. Codex's own policy `untrusted` is not enough: the user's
rules bypass it, and it runs a command a second time when the sandbox has stopped it half-way.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import convert

from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import Handler
from retinue.core.ports.models import cost_of
from retinue.core.ports.turns import (
    AgentMessage,
    PromptAccepted,
    ProviderFailure,
    Spent,
    TextDelta,
    ToolUse,
)
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.usage import Tokens
from retinue.drivers.codex import launching, uses
from retinue.drivers.codex.failures import Failures
from retinue.drivers.codex.pausing import Pause
from retinue.drivers.external.limits import SCRIPTED_START_SECONDS
from retinue.drivers.external.session import MALFORMED_ERRORS, SessionContext, validated
from retinue.models.amounts import count_of
from retinue.system.jsonrpc import METHOD_NOT_FOUND, Message, Peer, RpcError


class CodexSession:
    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._observer = context.observer
        context.program.ignores_eof = True
        self._peer = Peer(context.program.send)
        self._pause = Pause(lambda method: self._peer.request(method, {"threadId": self._thread}).cancel())
        self._failures = Failures(context)
        self._thread = self._turn = self._answer = self._model = ""
        self._notifications = 0
        self._turn_end: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._permitted: dict[str, ToolUse] = {}
        self._items: set[str] = set()
        self._total: Message | None = None
        self._has_called_tool = False
        """Whether a tool was called since the last report of usage."""
        self.version: str | None = None
        self.arguments = launching.arguments(context.request, context.environ)
        self.variables: Mapping[str, str] = {}
        self.handlers: Mapping[str, Handler] = {launching.HOOK: self._on_hook}

    async def open(self) -> Binding:
        context, request = self._context, self._context.request
        self._observer.spawn(self._read_messages())
        handshake = await self._call(
            "initialize",
            clientInfo={"name": "retinue", "version": "1"},
            capabilities={"experimentalApi": True},
        )
        self.version = context.require_version(handshake.get("userAgent", "").partition(" ")[0])
        self._peer.notify("initialized", {})
        account, hooks = await asyncio.gather(
            self._call("account/read"), self._call("hooks/list", cwds=[str(request.cwd)])
        )
        if account["requiresOpenaiAuth"] and not account["account"]:
            raise context.logged_out_error()
        states = launching.hook_states(request, hooks["data"][0]["hooks"])
        if request.callback and not any(state["enabled"] for state in states.values()):
            raise context.unenforceable_error("it did not accept Retinue's hook")
        sandbox, sandbox_type = launching.sandbox(request.policy)
        fields = {
            "cwd": str(request.cwd),
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "sandbox": sandbox,
            "model": request.model and request.model.removeprefix("openai:"),
            "developerInstructions": request.instructions or None,
            "config": {"hooks.state": states},
        }
        if thread := context.session:
            opened = await self._call("thread/resume", threadId=thread, excludeTurns=True, **fields)
        else:
            opened = await self._call("thread/start", experimentalRawEvents=True, **fields)
        if (opened["approvalPolicy"], opened["sandbox"]["type"]) != ("on-request", sandbox_type):
            raise context.unenforceable_error("its settings fix another approval policy or sandbox")
        self._thread = convert(opened["thread"]["id"], str)
        self._model = convert(opened["model"], str)
        if request.callback:  # The first look-up is slow, and would delay the stop at a budget.
            self._observer.prices(f"openai:{self._model}")
        return Binding(context.profile.id, self._thread)

    async def run_turn(self, prompt: str) -> str:
        started = await self._call(
            "turn/start",
            threadId=self._thread,
            input=[{"type": "text", "text": prompt}],
            **launching.turn_sandbox(self._context.request),
        )
        self._turn = started["turn"]["id"]
        self._observer.observe(PromptAccepted())
        turn = await self._turn_end
        await asyncio.gather(*map(self._end_unless_it_starts, self._permitted.keys() - self._items))
        if turn["status"] != "completed":
            raise self._failures.of_turn(turn.get("error") or {"message": f"The turn is {turn['status']}."})
        return self._answer

    async def steer(self, text: str) -> None:
        content = [{"type": "text", "text": text}]
        with suppress(RpcError):  # The turn has just ended.
            await self._peer.request(
                "turn/steer", {"threadId": self._thread, "expectedTurnId": self._turn, "input": content}
            )

    def interrupt(self) -> None:
        self._peer.request("turn/interrupt", {"threadId": self._thread, "turnId": self._turn}).cancel()

    async def _call(self, method: str, **params: object) -> Any:
        try:
            return await self._peer.request(method, params)
        except RpcError as error:
            raise self._failures.of_request(error.message) from None

    async def _read_messages(self) -> None:
        while True:
            match await self._context.program.receive():
                case {"method": _, "id": _} as request:
                    self._peer.reply(request, self._on_request(request))
                case {"method": method, "params": params}:
                    self._on_notification(method, params)
                case {"id": _} as response:
                    self._peer.settle(response)
                    await asyncio.sleep(0)  # Let the caller handle the response before the next message.

    def _on_notification(self, method: str, params: Message) -> None:
        if method == "account/rateLimits/updated":
            self._failures.note_limits(params["rateLimits"])
        if params.get("threadId") != self._thread:
            return
        self._notifications += 1
        match method:
            case "item/agentMessage/delta":
                self._observer.observe(TextDelta(params["delta"]))
            case "item/started":
                self._on_start(params["item"])
            case "item/completed":
                self._on_item(params["item"])
            case "thread/tokenUsage/updated":
                self._on_usage(
                    params["tokenUsage"], is_ours=bool(self._turn) and params["turnId"] == self._turn
                )
            case "rawResponseItem/completed":
                self._has_called_tool |= params["item"]["type"].endswith("_call")
            case "rawResponse/completed" if params.get("usage"):
                self._charge(params["usage"])
            case "error" if params["willRetry"]:
                self._on_retry(self._failures.of_turn(params["error"]))
            case "model/rerouted":
                self._model = convert(params["toModel"], str)
            case "turn/completed" if not self._turn_end.done():
                self._turn_end.set_result(params["turn"])

    def _on_retry(self, failure: ProviderFailure) -> None:
        """Report a retry. Codex waits as long as the server asks, and seldom says how long that is."""

        async def fail_unless_it_goes_on(notifications: int) -> None:
            await asyncio.sleep(self._context.request.patience)
            if self._notifications == notifications:
                raise failure

        self._context.report_retry(failure, max(0.0, (failure.resets_at or 0) - time.time()))
        if failure.code == "quota":
            self._observer.spawn(fail_unless_it_goes_on(self._notifications))

    def _on_start(self, item: Message) -> None:
        self._items.add(item["id"])
        if item["type"] == "commandExecution" and not uses.uses_system_shell(
            item["command"], self._context.request.root, self._context.request.cwd
        ):
            raise Stop(Reason.POLICY_BREACH, "Codex chose a shell that is not the system's.")

    def _on_item(self, item: Message) -> None:
        self._items.discard(item["id"])
        self._pause.ended(item["id"])
        if item["type"] == "agentMessage":
            self._answer = item["text"]
            self._observer.observe(AgentMessage(item["text"]))
        elif use := self._permitted.pop(item["id"], None) or uses.use_of_item(item):
            self._observer.observe(uses.result_of(item, use))

    def _on_usage(self, usage: Message, *, is_ours: bool) -> None:
        """Handle a usage report, unless it repeats the latest figures, as Codex does on resuming."""
        is_new = usage["total"] != self._total
        self._total, last = usage["total"], usage["last"]
        if not (is_new and is_ours):
            return
        self._pause.ended()
        # Some calls have no item, and this report shows that they are over.
        for identifier in self._permitted.keys() - self._items:
            if uses.may_start_later(self._permitted[identifier]):
                self._observer.spawn(self._end_unless_it_starts(identifier))
            else:
                self._end_without_item(identifier)
        if self._context.session:
            self._charge(last)

    def _end_without_item(self, identifier: str) -> None:
        if identifier not in self._items and (use := self._permitted.pop(identifier, None)):
            self._observer.observe(uses.missing_result(use))

    async def _end_unless_it_starts(self, identifier: str) -> None:
        await asyncio.sleep(SCRIPTED_START_SECONDS)
        self._end_without_item(identifier)

    def _charge(self, usage: Message) -> None:
        """Charge one request. A new thread reports as each reply ends, and a resumed one after its calls."""
        cached = usage["cachedInputTokens"], usage.get("cacheWriteInputTokens")
        tokens = Tokens(*map(count_of, (usage["inputTokens"], usage["outputTokens"], *cached)))
        cost = cost_of(tokens, self._observer.prices(f"openai:{self._model}"))
        self._observer.observe(Spent(tokens, cost, asks_again=self._has_called_tool, model=self._model))
        self._has_called_tool = False

    async def _on_hook(self, call: Message) -> Message:
        self._has_called_tool |= bool(self._context.session)
        try:
            use = validated(uses.use_of_hook(call))
        except MALFORMED_ERRORS:  # The arguments are the model's, which may try again.
            return _denial("Not run: its arguments cannot be read.")
        with self._pause.at_gate():
            refusal = uses.refusal_of(call) or await self._observer.permit(use)
        if refusal:
            return _denial(refusal)
        self._permitted[use.id] = use
        if use.command or use.writes:
            self._pause.started(use.id)
        if use.command:
            return _hook_output(
                permissionDecision="allow", updatedInput={"command": uses.GUARD + use.command}
            )
        return {}

    def _on_request(self, request: Message) -> object:
        """Answer an approval request for a call that has already been through the gate.

        A command asks for approval in order to leave Codex's own sandbox, which it may not.
        """
        params = request.get("params") or {}
        is_permitted = params.get("itemId") in self._permitted
        match request["method"]:
            case "item/commandExecution/requestApproval":
                # Retinue's sandbox holds the command either way.
                return {
                    "decision": "accept" if is_permitted and self._context.request.is_confined else "decline"
                }
            case "item/fileChange/requestApproval":
                return {"decision": "accept" if is_permitted else "decline"}
            case "mcpServer/elicitation/request":
                is_about_call = (params.get("_meta") or {}).get("codex_approval_kind") == "mcp_tool_call"
                if is_about_call and self._permitted:
                    return {"action": "accept", "content": {}}
                return {"action": "decline"}
        return RpcError(METHOD_NOT_FOUND, "Retinue does not answer this.")


def _denial(why: str) -> Message:
    return _hook_output(permissionDecision="deny", permissionDecisionReason=why)


def _hook_output(**fields: object) -> Message:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}
