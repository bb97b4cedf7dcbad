"""The agent loop: ask the model, execute its calls, and repeat until it answers."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from retinue.core.errors import suggest
from retinue.core.limits import CALLS_PER_TURN
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.models import ModelFailure
from retinue.core.ports.tools import Tool, ToolError
from retinue.core.runs.events import CallFinished, Fact, LoopWarned, Steered
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ModelReply, ToolCall, ToolResult
from retinue.drivers.native.note import write_note
from retinue.drivers.native.requests import Requester
from retinue.drivers.native.transcript import Transcript
from retinue.drivers.native.window import ContextWindow, size_of

_WARNING = "[Note from the runtime] {} Change course, or say what is in the way. If not, the run ends."
# After a server has refused a request as too long, the next is held to this share of it.
_SHRINK_FACTOR = 0.75


class Loop:
    def __init__(
        self, ctx: RunContext, requester: Requester, tools: Mapping[str, Tool], window: int | None = None
    ) -> None:
        """`window` is the model's context window in tokens, if the user has stated it."""
        self._ctx = ctx
        self._requester = requester
        self._tools = tools
        self._specs = tuple(tool.spec for tool in tools.values())
        self._limits = (ctx.spec.budget.context, window)
        self._window = ContextWindow(sum(map(size_of, [ctx.spec.instructions, *self._specs])))
        self._transcript = Transcript(ctx.history(), self._window)

    async def run(self) -> str:
        """Run until the model answers. A fresh run and a resumed one both start where the history stops."""
        transcript = self._transcript
        while True:
            if reply := transcript.reply:
                if reply.finish == "refusal" or not (reply.calls or self._ctx.steering()):
                    return _answer(reply)
                for call in transcript.unanswered:
                    self._ctx.enforce("tool_calls", "tokens", "cost", "seconds")
                    transcript.apply(CallFinished(await self._execute(call, reply)))
            self._ctx.enforce("turns", "tokens", "cost", "seconds")
            for text in self._ctx.steering():
                self._record(Steered(text))
            self._check_for_loop()
            self._fit_context()
            await self._ask_model()

    def _check_for_loop(self) -> None:
        if loop := self._transcript.loop_detector.detect():
            if loop.is_final:
                raise Stop(loop.reason, f"{loop.description} The model was warned, and went on.")
            self._record(LoopWarned(_WARNING.format(loop.description)))

    def _fit_context(self) -> None:
        window = self._window
        limit = min(filter(None, (*self._limits, window.refused_above)), default=None)
        if limit and window.tokens > limit:
            if cut := window.plan_cut(limit, self._note):
                self._record(cut)
            if window.tokens > limit:
                need = f"The instructions, tools and prompt alone take about {window.least_tokens:,}."
                raise Stop(Reason.CONTEXT_OVERFLOW, f"A context of {limit:,} tokens is too small. {need}")

    async def _ask_model(self) -> None:
        try:
            self._transcript.apply(await self._requester.request(self._transcript, self._specs))
        except Stop as stop:
            if stop.reason is not Reason.CONTEXT_OVERFLOW:
                raise
            known = stop.__cause__.window if isinstance(stop.__cause__, ModelFailure) else None
            refused = min(self._window.tokens, known or self._window.tokens)
            cut = self._window.plan_cut(int(refused * _SHRINK_FACTOR), self._note)
            if not cut:
                raise
            self._record(replace(cut, refused=True))

    def _note(self, calls: Counter[str], size: int) -> str:
        return write_note(self._ctx.working_state(), self._transcript.user_messages, calls, size)

    def _record(self, fact: Fact) -> None:
        self._ctx.record(fact)
        self._transcript.apply(fact)

    async def _execute(self, call: ToolCall, reply: ModelReply) -> ToolResult:
        if call not in reply.calls[:CALLS_PER_TURN]:
            error = ToolError("too_many_calls", f"Not run: a turn may make at most {CALLS_PER_TURN} calls.")
        elif reply.finish == "length" and call == reply.calls[-1]:
            error = ToolError(
                "truncated", "Not run: your reply hit its length limit. Do it in smaller parts."
            )
        elif call.name not in self._tools:
            error = ToolError(
                "unknown_tool", f"There is no tool `{call.name}`. {suggest(call.name, self._tools)}"
            )
        else:
            return await self._ctx.call(call, self._tools[call.name])
        return self._ctx.refuse(call, error)


def _answer(reply: ModelReply) -> str:
    if reply.finish == "refusal":
        why = f" ({reply.refusal.rstrip('.')})" if reply.refusal else ""
        raise Stop(Reason.MODEL_REFUSED, f"The model declined the request{why}.", reply.text or None)
    if reply.finish == "length":
        detail = "The answer hit the model's output limit. Continue the run, or raise `max_output_tokens`."
        raise Stop(Reason.ANSWER_TRUNCATED, detail, reply.text or None)
    if not reply.text.strip():
        raise Stop(Reason.ANSWER_EMPTY, "The model replied with nothing.")
    return reply.text
