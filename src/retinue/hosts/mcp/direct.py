"""Retinue's own tools for a client. Each call that does anything is a run of one step."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from retinue.core.ports.drivers import Attendant
from retinue.core.ports.tools import Tool, ToolContext
from retinue.core.runs.events import CallFinished
from retinue.core.runs.run import Reason, Run, State
from retinue.core.runs.transcript import ToolSpec
from retinue.hosts.mcp.tools import McpCall, McpResult, McpTool
from retinue.services.context.app import AppContext
from retinue.services.context.sandboxes import workspace_sandboxes
from retinue.services.context.texts import checked_text
from retinue.services.effects.gate import artifact_id
from retinue.services.history import queries
from retinue.services.runs.creation import request_digest
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import submit
from retinue.services.runs.local.call import CallRequest
from retinue.services.runs.watching import follow
from retinue.tools.agents import next_step
from retinue.tools.api.directory import DESCRIBE, SEARCH
from retinue.tools.definition import string
from retinue.tools.files.artifacts import read_artifact
from retinue.tools.limits import DEFAULT_WAIT_SECONDS
from retinue.tools.registry import BUILT_IN, CODEGEN_TOOLS

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis

_WAIT = ToolSpec(
    "wait",
    "Get the result of a call that waited for a person.",
    {"type": "object", "properties": {"run": string("Its id.", minLength=1)}, "required": ["run"]},
)


class DirectCalls:
    def __init__(self, allow: Sequence[str], apis: "Apis | None") -> None:
        self._allow = allow
        self._apis = apis
        self._api_names = [grant.name for grant in apis.grants] if apis else []
        self._executing: set[asyncio.Task[None]] = set()
        self._unreported: dict[str, str] = {}
        """The runs whose end the client has not seen, by request digest. An equal call gets that run."""
        self._artifacts: dict[str, str] = {}

    def tools(self, app: AppContext) -> list[McpTool]:
        pager = McpTool(read_artifact.spec, partial(self._call_read_only, read_artifact), read_only=True)
        if not self._apis:
            return [*(self._as_mcp_tool(BUILT_IN[name]) for name in CODEGEN_TOOLS), pager]
        return [
            *map(self._as_mcp_tool, self._apis.tools(app)),
            McpTool(_WAIT, self._wait, read_only=True),
            pager,
        ]

    async def finish(self) -> None:
        """Wait for the calls under way, which would otherwise be left in doubt when the client leaves."""
        await asyncio.gather(*self._executing, return_exceptions=True)

    def _as_mcp_tool(self, tool: Tool) -> McpTool:
        is_read_only = tool.spec.name in (SEARCH, DESCRIBE)
        return McpTool(
            tool.spec,
            partial(self._call_read_only if is_read_only else self._call, tool),
            read_only=is_read_only,
        )

    async def _call_read_only(self, tool: Tool, call: McpCall) -> McpResult:
        """Call a tool that reads only what this process holds, so needs no permission and no record."""

        def artifact(name: str) -> bytes | None:
            found = self._artifacts.get(name)
            return queries.artifact(call.app, found) if found else None

        context = ToolContext(
            run="",
            root=call.app.workspace.root,
            private=(),
            environment={},
            seen={},
            may_read=lambda _: False,
            artifact=artifact,
            sandboxes=workspace_sandboxes(call.app),
        )
        perform = tool.plan(call.arguments, context).perform
        assert perform
        return McpResult((await perform()).text, None)

    async def _call(self, tool: Tool, call: McpCall) -> McpResult:
        app = call.app
        prompt = checked_text(app, msgspec.json.encode(call.arguments, order="sorted").decode())
        request = CallRequest(
            agent=tool.spec.name,
            tools=[tool],
            granted=self._allow,
            apis=self._api_names,
            generated_apis=self._apis,
        )
        admission = call.access.admit(request)
        content = request_digest(admission, prompt)
        unreported = self._unreported.get(content, "")
        if queries.exists(app, unreported):
            submitted: ClaimedRun | Run = queries.get_run(app, unreported)
        else:
            submitted = queries.unended_with_request(app, content) or submit(app, admission, prompt)
        self._unreported[content] = submitted.id if isinstance(submitted, Run) else submitted.claim.run
        if isinstance(submitted, Run):
            answer = await self._outcome(app, submitted)
            return replace(answer, text=f"[Not sent again: this is your earlier, equal call.]\n{answer.text}")
        # A client that gives up must not break off a write, so the call outlives this request.
        task = asyncio.create_task(_execute(submitted))
        self._executing.add(task)
        task.add_done_callback(self._executing.discard)
        await asyncio.shield(task)
        return await self._outcome(app, queries.get_run(app, submitted.claim.run))

    async def _wait(self, call: McpCall) -> McpResult:
        return await self._outcome(call.app, call.access.api_call(call.arguments["run"], self._api_names))

    async def _outcome(self, app: AppContext, run: Run) -> McpResult:
        if run.state.active:
            async for _ in follow(app, run.id, timeout=DEFAULT_WAIT_SECONDS):
                pass
            run = queries.get_run(app, run.id)
        if not run.state.ended:
            advice = (
                "Call `wait` for its result." if run.state.active else f"{next_step(run)} Then call `wait`."
            )
            reason = f" ({run.reason})" if run.reason else ""
            heading = f"This call is run {run.id}, and is {run.state}{reason}."
            return McpResult("\n".join(filter(None, [heading, run.detail, advice])), None, failed=True)
        self._unreported = {content: other for content, other in self._unreported.items() if other != run.id}
        for event in queries.events(app, run.id):
            if isinstance(event.fact, CallFinished) and event.fact.artifact:
                self._artifacts[artifact_id(event.fact.artifact)] = event.fact.artifact
        if run.state is State.COMPLETED:
            return McpResult(run.output or "", None)
        why = (
            run.detail if run.reason is Reason.CALL_FAILED else f"It ended ({run.reason}). {run.detail or ''}"
        )
        return McpResult((why or "").strip(), None, failed=True)


async def _execute(claimed: ClaimedRun) -> None:
    with AppContext(Path()) as app:
        await execute(app, claimed, Attendant())
