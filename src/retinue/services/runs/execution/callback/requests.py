"""What a program inside a run may ask for. It reaches the run's own children, and no other run."""

import asyncio
import math
import os
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec import Struct

from retinue.core.errors import NotFoundError, UsageError
from retinue.core.limits import CHANGE_POLL_SECONDS
from retinue.core.ports.drivers import Handler
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.tools import Tool, ToolError
from retinue.core.runs.budget import Budget, Pool
from retinue.core.runs.run import Run, State
from retinue.core.runs.transcript import ToolResult
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context import children
from retinue.services.context.journal import Journal
from retinue.services.effects.gate import Gate
from retinue.services.runs.execution.delegation import Delegation
from retinue.services.runs.registry import kind_of
from retinue.system.jsonrpc import Message
from retinue.tools.agents import ASK_TOOLS, describe_run
from retinue.tools.definition import ArgumentReader
from retinue.tools.limits import DEFAULT_WAIT_SECONDS
from retinue.tools.registry import BUILT_IN, offered_tools

_MCP_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
Spawn = Callable[[Coroutine[Any, Any, Any]], "asyncio.Task[Any]"]


class Ask(Struct, frozen=True, kw_only=True):
    """The parameters of the method `ask`, which is how `retinue ask` arrives from inside a run."""

    agent: str
    prompt: str
    continues: str | None = None
    budget: Budget = Budget()
    pool: Pool | None = None
    schema: Mapping[str, Any] | None = None
    wait_seconds: float | None = None
    """How long to wait for the child, or None to wait until it ends."""


def _new_call() -> str:
    return f"callback:{os.urandom(6).hex()}"


class CallbackHandlers:
    """The JSON-RPC methods that a run's callback socket answers."""

    def __init__(self, journal: Journal, gate: Gate, delegation: Delegation, spawn: Spawn) -> None:
        self._journal = journal
        self._ledger = journal.app.ledger
        self._gate = gate
        self._delegation = delegation
        self._spawn = spawn
        self._arguments = ArgumentReader()
        self._calls: dict[str, asyncio.Task[ToolResult]] = {}
        """The task of the call that waits for each child, by the child's id."""
        self.handlers: dict[str, Handler] = {
            "ask": lambda params: self._ask(msgspec.convert(params, Ask)),
            "initialize": self._initialize,
            "ping": self._ping,
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
        }

    async def _initialize(self, params: Message) -> Message:
        wanted = params.get("protocolVersion")
        return {
            "protocolVersion": wanted if wanted in _MCP_VERSIONS else _MCP_VERSIONS[-1],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": SERVER_NAME, "version": "1"},
            "instructions": "Whom you ask spends from your budget, and is cancelled if you end first.",
        }

    async def _ping(self, _: Message) -> Message:
        return {}

    async def _list_tools(self, _: Message) -> Message:
        specs = offered_tools(self._journal.spec)
        return {
            "tools": [
                {"name": s.name, "description": s.description, "inputSchema": s.parameters} for s in specs
            ]
        }

    async def _call_tool(self, params: Message) -> Message:
        try:
            name = str(params.get("name"))
            if name not in ASK_TOOLS and name not in self._own_tools:
                raise ToolError("unknown_tool", f"There is no tool `{name}`.")
            spec = ASK_TOOLS[name] if name in ASK_TOOLS else self._own_tools[name].spec
            arguments = self._arguments.read(
                msgspec.json.encode(params.get("arguments") or {}).decode(), spec
            )
            if name not in ASK_TOOLS:
                result = await self._call_own_tool(self._own_tools[name], arguments)
                text, failed = result.text, bool(result.error)
            elif name == "list_agents":
                text, failed = self._list_agents(), False
            else:
                run = await self._call_ask_tool(spec.name, arguments)
                text, failed = describe_run(run), run.state in (State.FAILED, State.CANCELLED)
        except (ToolError, UsageError, NotFoundError) as error:
            text, failed = str(error), True
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    @cached_property
    def _own_tools(self) -> dict[str, Tool]:
        """Retinue's own tools that the program is offered.

        They go through the gate as a native agent's do.
        """
        app, spec = self._journal.app, self._journal.spec
        offered = {spec.name for spec in offered_tools(spec)}
        tools = [BUILT_IN[name] for name in offered & BUILT_IN.keys()]
        if spec.apis:
            from retinue.services.admission.apis import Apis

            tools += Apis.restore(app, spec.apis).tools(app)
        return {tool.spec.name: tool for tool in tools}

    async def _call_own_tool(self, tool: Tool, arguments: Message) -> ToolResult:
        self._journal.enforce("tool_calls", "turns", "tokens", "cost")
        return await self._gate.perform(_new_call(), partial(tool.plan, arguments), awaited=True)

    def _list_agents(self) -> str:
        agents = AgentRegistry(self._journal.app, self._journal.workspace)
        above = {journal.run.agent for journal in self._journal.ancestry}
        names = [name for name in self._journal.spec.delegates if name not in above]
        return "\n".join(f"{name}: {agents.describe(name)}" for name in names) or "You may ask nobody."

    async def _call_ask_tool(self, tool: str, arguments: Message) -> Run:
        seconds = arguments.get("wait_seconds", DEFAULT_WAIT_SECONDS)
        if tool == "ask":
            return await self._ask(
                Ask(agent=arguments["agent"], prompt=arguments["prompt"], wait_seconds=seconds)
            )
        child = self._child(arguments["run"])
        if tool == "continue":
            ask = Ask(agent=child.agent, prompt=arguments["prompt"], continues=child.id, wait_seconds=seconds)
            return await self._ask(ask)
        if tool == "cancel" and not child.state.ended:
            kind_of(self._journal.app, child).cancel_child(self._journal, child, has_parent_ended=False)
        return await self._wait(child.id, seconds)

    async def _ask(self, ask: Ask) -> Run:
        journal, call = self._journal, _new_call()
        earlier = None if ask.continues is None else self._child(ask.continues)
        journal.enforce("tool_calls", "turns", "tokens", "cost")
        request = RunRequest(
            agent=ask.agent, continues=earlier, budget=ask.budget, pool=ask.pool, schema=ask.schema
        )

        async def delegate() -> ToolResult:
            journal.waiting_programs += 1
            try:
                return await self._gate.perform(
                    call,
                    lambda _: self._delegation.plan_child(call, request, ask.prompt),
                    awaited=True,
                )
            finally:
                journal.waiting_programs -= 1

        task = self._spawn(delegate())
        while not (child := children.child_of(journal, call)):
            if task.done():
                refusal = task.result()
                raise UsageError(refusal.error or "refused", refusal.text)
            await asyncio.wait([task], timeout=CHANGE_POLL_SECONDS)
        self._calls[child.id] = task
        return await self._wait(child.id, ask.wait_seconds)

    async def _wait(self, child: str, seconds: float | None) -> Run:
        """Wait for a child for `seconds` of this run's working time, and return it.

        That clock stops while a person is asked, which saves the tokens that the program would spend on
        polling.
        """
        journal, task = self._journal, self._calls.get(child)
        deadline = journal.seconds + (math.inf if seconds is None else seconds)
        while task and not task.done() and (left := deadline - journal.seconds) > 0:
            await asyncio.wait([task], timeout=max(CHANGE_POLL_SECONDS, min(left, 1)))
        if task and task.done():
            task.result()
        # The program asks its model again as soon as it has the result, so check the budget first.
        journal.enforce("turns", "tokens", "cost")
        return self._ledger.run(child)

    def _child(self, reference: str) -> Run:
        own = self._ledger.children(self._journal.run.id)
        found = (
            own[-1:] if reference == "last" else [child for child in own if child.id.startswith(reference)]
        )
        if len(found) != 1:
            raise NotFoundError(
                "run_not_found", f"`{reference}` is not the id of one run that this one started."
            )
        return found[0]
