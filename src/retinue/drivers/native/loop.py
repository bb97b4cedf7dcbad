"""Ask the model, carry out its calls, and go round until it answers."""

from collections.abc import Mapping

from retinue.core.drivers import Execution
from retinue.core.errors import suggest
from retinue.core.events import Steered
from retinue.core.limits import CALLS_PER_TURN
from retinue.core.runs import Reason, Stop
from retinue.core.tools import Tool, ToolError
from retinue.core.transcript import Reply, ToolCall, ToolResult
from retinue.drivers.native.requests import Requester
from retinue.drivers.native.transcript import Transcript


class Loop:
    def __init__(self, execution: Execution, requester: Requester, tools: Mapping[str, Tool]) -> None:
        self._execution = execution
        self._requester = requester
        self._tools = tools
        self._specs = tuple(tool.spec for tool in tools.values())
        self._transcript = Transcript(execution.history())

    async def run(self) -> str:
        """Starts wherever the history stops, so that a fresh run and a resumed one take the same path."""
        transcript = self._transcript
        while True:
            if reply := transcript.reply:
                if reply.finish == "refusal" or not (reply.calls or self._execution.steering()):
                    return _answer(reply)
                for call in transcript.unanswered:
                    self._execution.enforce("tool_calls", "tokens", "cost", "seconds")
                    transcript.add_result(await self._carry_out(call, reply))
            self._execution.enforce("turns", "tokens", "cost", "seconds")
            self._enforce_context()
            for text in self._execution.steering():
                self._execution.record(Steered(text))
                transcript.add_prompt(text)
            transcript.add_reply(await self._requester.request(transcript, self._specs))

    async def _carry_out(self, call: ToolCall, reply: Reply) -> ToolResult:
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
            return await self._execution.call(call, self._tools[call.name])
        return self._execution.refuse(call, error)

    def _enforce_context(self) -> None:
        limit = self._execution.mandate.budget.context
        if limit and self._transcript.context_tokens >= limit:
            raise Stop(
                Reason.CONTEXT_OVERFLOW, f"The conversation has outgrown its budget of {limit} tokens."
            )


def _answer(reply: Reply) -> str:
    if reply.finish == "refusal":
        raise Stop(Reason.MODEL_REFUSED, "The model declined the request.", reply.text or None)
    if reply.finish == "length":
        detail = "The answer hit the model's output limit. Continue the run, or raise `max_output_tokens`."
        raise Stop(Reason.ANSWER_TRUNCATED, detail, reply.text or None)
    if not reply.text.strip():
        raise Stop(Reason.ANSWER_EMPTY, "The model replied with nothing.")
    return reply.text
