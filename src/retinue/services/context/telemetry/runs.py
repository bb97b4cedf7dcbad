"""A run's events as spans, in the GenAI conventions. A tree is one trace, whichever processes execute it."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from opentelemetry.trace import Span, SpanKind

from retinue.core.digests import digest
from retinue.core.permissions.effects import SEND
from retinue.core.runs import events
from retinue.core.runs.run import Run, State
from retinue.core.runs.usage import Tokens
from retinue.models.kinds import KINDS, LOCAL
from retinue.services.context.telemetry.spans import end_span, start_span, without_none

_WELL_KNOWN = {"openai-chat": "openai", "gemini": "gcp.gemini", "xai": "x_ai", "mistral": "mistral_ai"}


class RunTrace:
    """The spans of one execution of a run, from when a process claims it until it ends or parks."""

    def __init__(self, run: Run, parent: "RunTrace | None", *, prompt: str | None) -> None:
        """Start the run's span. If `prompt` is None, no other content is exported either."""
        self._with_content = prompt is not None
        self._is_asking = False
        self._reported: Tokens | None = None
        kind, _, model = run.model.partition(":")
        model = model if kind in (*KINDS, LOCAL) else ""  # another program names its models its own way
        self._attributes = {
            "gen_ai.provider.name": _WELL_KNOWN.get(kind, kind) if model else run.provider,
            "gen_ai.request.model": model or run.model,
            "gen_ai.conversation.id": run.conversation,
        }
        self._calls: dict[str, Span] = {}
        self._arguments: dict[str, str] = {}
        self._latest = self._asked = datetime.now(UTC)
        call = (run.key or "").partition("/")[2]
        self._span: Span = start_span(
            f"invoke_agent {run.agent}",
            self._latest,
            {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": run.agent,
                "retinue.run.id": run.id,
            }
            | self._attributes,
            parent=parent._calls.get(call, parent._span) if parent else None,
            trace_id=digest(run.root.encode())[:32],
        )
        self._set_content(self._span, "gen_ai.input.messages", _messages("user", prompt or ""))

    def on_event(self, event: events.Event) -> None:
        """Start or end the spans that an event implies."""
        at = max(event.at, self._latest)  # the ledger counts in milliseconds
        match event.fact:
            case events.UsageReported(tokens) if tokens:  # another program's replies have no counts
                self._reported = self._reported + tokens if self._reported else tokens
            case events.ModelRequested():
                self._asked, self._is_asking = at, True
            case events.ModelRetried():
                end_span(self._chat(), at, "retried")
                self._asked = at
            case events.ModelReplied(reply, tokens, cost):
                span = self._chat()
                self._is_asking = False
                finish = "tool_call" if reply.calls else {"done": "stop"}.get(reply.finish, reply.finish)
                span.set_attributes(
                    _usage_attributes(tokens, cost) | {"gen_ai.response.finish_reasons": [finish]}
                )
                self._set_content(
                    span, "gen_ai.output.messages", _messages("assistant", reply.text, finish_reason=finish)
                )
                self._arguments = {call.id: call.arguments for call in reply.calls}
                end_span(span, at)
                self._asked = at
            case events.CallStarted(call, effect) if effect.tool != SEND:
                named = {"gen_ai.tool.name": effect.tool, "gen_ai.tool.call.id": call}
                attributes = {"gen_ai.operation.name": "execute_tool", **named}
                self._calls[call] = span = start_span(
                    f"execute_tool {effect.tool}", at, attributes, parent=self._span
                )
                self._set_content(
                    span, "gen_ai.tool.call.arguments", self._arguments.get(call) or effect.summary
                )
            case events.CallFinished(result) if result.call in self._calls:
                span = self._calls.pop(result.call)
                self._set_content(span, "gen_ai.tool.call.result", result.text)
                end_span(span, at, result.error)
                self._asked = at
        self._latest = at

    def end(self, run: Run) -> None:
        """End the run's span, and any that are still open within it."""
        now, usage = datetime.now(UTC), run.usage
        for span in self._calls.values():
            end_span(span, now, "interrupted")
        if self._is_asking:
            end_span(self._chat(), now, str(run.reason or "interrupted"))
        outcome = {
            "retinue.run.state": str(run.state),
            "retinue.run.reason": str(run.reason) if run.reason else None,
        }
        totals = {
            "retinue.run.input_tokens": usage.input_tokens,
            "retinue.run.output_tokens": usage.output_tokens,
            "retinue.run.cost": usage.cost,
        }
        self._span.set_attributes(without_none(outcome | totals) | _usage_attributes(self._reported, None))
        if run.output:
            self._set_content(
                self._span, "gen_ai.output.messages", _messages("assistant", run.output, finish_reason="stop")
            )
        end_span(self._span, now, str(run.reason) if run.state is State.FAILED else None)

    def _chat(self) -> Span:
        name = self._attributes["gen_ai.request.model"]
        attributes = {"gen_ai.operation.name": "chat", **self._attributes}
        return start_span(f"chat {name}", self._asked, attributes, parent=self._span, kind=SpanKind.CLIENT)

    def _set_content(self, span: Span, name: str, content: str) -> None:
        if self._with_content:
            span.set_attribute(name, content)


def _usage_attributes(tokens: Tokens | None, cost: float | None) -> dict[str, Any]:
    counts = {
        "gen_ai.usage.input_tokens": tokens.input if tokens else None,
        "gen_ai.usage.output_tokens": tokens.output if tokens else None,
        "gen_ai.usage.cache_read.input_tokens": tokens.cache_read if tokens else None,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write if tokens else None,
    }
    return without_none({**counts, "retinue.cost": cost})


def _messages(role: str, text: str, **more: str) -> str:
    return msgspec.json.encode(
        [{"role": role, "parts": [{"type": "text", "content": text}], **more}]
    ).decode()
