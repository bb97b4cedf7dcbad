"""Turns a run's events into session updates, whether it is executing or being replayed."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from acp import schema

from retinue.core.permissions.effects import SEND, Effect
from retinue.core.runs import events
from retinue.core.runs.run import Run, short
from retinue.core.runs.transcript import ToolResult
from retinue.hosts.acp import content
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible_line

Update: TypeAlias = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
)


def call_id(run: str, call: str) -> str:
    """Return an id that is unique across runs. A child's calls are shown too, and may reuse ids."""
    return f"{short(run)}-{call}"


class Narrator:
    """Sends the editor an update for each event of a run and its children."""

    def __init__(self, app: AppContext, run: str, send: Callable[[Update], None]) -> None:
        self._app = app
        self._run = run
        self._send = send
        self._streamed: list[str] = []
        self._last_reply = ""
        self._tools: dict[str, str] = {}
        self._open: dict[str, events.CallStarted | None] = {}
        """The calls that the editor shows as unfinished, each with its intent once it has one."""

    def on_text(self, text: str) -> None:
        self._streamed.append(text)
        self.say(text)

    def on_event(self, event: events.Event) -> None:
        match event.fact:
            case events.ModelReplied(reply):
                self._tools |= {call_id(event.run, call.id): call.name for call in reply.calls}
                if event.run == self._run:
                    self._complete(reply.text)
            case events.ModelRetried(message, delay):
                self.remark(f"{message} Trying again in {delay:g} s.")
                if event.run == self._run:
                    self._streamed.clear()
            case events.Noted(message):
                self.remark(message)
            case events.BudgetUnenforced(limit, why):
                self.remark(f"{why} The default {limit} budget is not enforced.")
            case events.ApprovalRequested(approval):
                shown = content.approval_content(approval, self._app.workspace.root)
                self._begin(call_id(event.run, approval.call), approval.effect, "pending", shown)
            case events.CallStarted(_, effect) if effect.tool == SEND and not effect.capabilities:
                pass
            case events.CallFinished(result) if (
                result.call.startswith(f"{SEND}:") and call_id(event.run, result.call) not in self._open
            ):
                pass
            case events.CallStarted(call, effect) as intent:
                self._begin(call_id(event.run, call), effect, "in_progress")
                self._open[call_id(event.run, call)] = intent
            case events.CallFinished(result):
                self._finish(call_id(event.run, result.call), result)

    def conclude(self, run: Run) -> None:
        """Send an answer that no event held, and fail the calls that an ended run left open."""
        if run.output and run.output.strip() not in self._last_reply + "".join(self._streamed):
            self.say(run.output)
        if not run.state.ended:
            return
        for identifier in self._open:
            self._send(schema.ToolCallProgress(tool_call_id=identifier, status="failed"))

    def say(self, text: str) -> None:
        if text:
            self._send(schema.AgentMessageChunk(content=content.text_block(self._app.secrets.hide(text))))

    def remark(self, text: str) -> None:
        """Send Retinue's own words, as a thought, to keep them apart from the agent's answer."""
        self._send(schema.AgentThoughtChunk(content=content.text_block(f"{text}\n\n")))

    def _complete(self, reply: str) -> None:
        if not self._streamed:
            self.say(reply)
        self._streamed.clear()
        self._last_reply = reply

    def _begin(
        self,
        identifier: str,
        effect: Effect,
        status: Literal["pending", "in_progress"],
        shown: list[content.CallContent] | None = None,
    ) -> None:
        if identifier in self._open:
            self._send(schema.ToolCallProgress(tool_call_id=identifier, status=status, content=shown))
            return
        self._open[identifier] = None
        self._send(
            schema.ToolCallStart(
                tool_call_id=identifier,
                title=visible_line(effect.summary),
                kind=content.kind_of(effect),
                status=status,
                content=shown,
                locations=content.locations_of(effect, self._app.workspace.root),
            )
        )

    def _finish(self, identifier: str, result: ToolResult) -> None:
        tool = self._tools.pop(identifier, "call")
        if identifier not in self._open:
            self._begin(identifier, Effect(tool, tool, ()), "pending")
        intent = self._open.pop(identifier)
        diff = content.diff_content(self._app, intent) if intent and not result.error else []
        self._send(
            schema.ToolCallProgress(
                tool_call_id=identifier,
                status="failed" if result.error else "completed",
                content=diff or content.quoted(result.text),
            )
        )
