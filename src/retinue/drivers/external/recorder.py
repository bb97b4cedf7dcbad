"""Turns what a program reports into events, and takes its calls to the gate."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from msgspec.structs import replace

from retinue.core.limits import CHANGE_POLL_SECONDS
from retinue.core.permissions.effects import Effect
from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import Plan, RunContext
from retinue.core.ports.providers import Profile
from retinue.core.ports.sandbox import Sandbox, SandboxError
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.core.ports.turns import (
    AgentMessage,
    Observation,
    PromptAccepted,
    ProviderFailure,
    Retrying,
    Spent,
    TextDelta,
    ToolEnded,
    ToolUse,
    Withdrawn,
)
from retinue.core.runs.events import ModelReplied, ModelRetried, Noted
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ModelReply, ToolCall
from retinue.drivers.external import limits
from retinue.drivers.external.accounting import Accounting
from retinue.drivers.external.metering import Meter
from retinue.tools.external.provider_calls import plan_use


class Recorder:
    def __init__(
        self, ctx: RunContext, profile: Profile, send: str, sandbox: Sandbox, accounting: Accounting
    ) -> None:
        self._accounting = accounting
        self._sandbox = sandbox
        self._ctx = ctx
        self._profile = profile
        self._send = send
        self._messages: list[str] = []
        self._streamed_bytes = self._message_bytes = 0
        """The size of the reply under way, which arrives as deltas and again as whole messages."""
        self._open: set[str] = set()
        self._reserved: dict[str, ToolUse] = {}
        """The calls that are reserved in the budget, and are charged when they end."""
        self._undecided: dict[str, asyncio.Task[Any] | None] = {}
        """The calls at the gate, each with the task that waits there."""
        self._permitted: dict[str, ToolUse] = {}
        self._refusals: dict[str, str] = {}
        self._parking: Stop | None = None
        self.binding: Binding | None = None
        self.intended = self.sent = self.received = self.stopping = False

    @property
    def busy(self) -> bool:
        return bool(self._open) or not self._profile.capabilities.observe

    def hide(self, text: str) -> str:
        text = self._ctx.hide_secrets(text)
        return self.binding.hide(text) if self.binding else text

    def observe(self, observation: Observation) -> None:
        if not self.sent:
            return
        self._acknowledge()
        match observation:
            case TextDelta(text):
                self._streamed_bytes = self._checked_size(text, self._streamed_bytes)
                self._ctx.attendant.on_text(text)
            case AgentMessage(text):
                self._message_bytes = self._checked_size(text, self._message_bytes)
                self._messages.append(text)
            case Spent():
                self._charge(observation)
            # An interrupted call's own report is no evidence of what it did.
            case ToolEnded() if not self.stopping:
                self._end(observation)
            # A program that is told to stop withdraws every request, but a parked run must keep its own.
            case Withdrawn(call) if not (self.stopping or self._parking):
                self._withdraw(call)
            case Retrying(message, delay, code):
                if not self._accounting.allows_retry():
                    raise ProviderFailure("retryable", code, message)
                self._ctx.record(ModelRetried(self.hide(message)[: limits.STDERR_BYTES], delay))
            case PromptAccepted() | ToolEnded() | Withdrawn():
                pass

    async def permit(self, use: ToolUse) -> str | None:
        """Take a call through the gate. Return why it is refused, or None if it may run."""
        if self.stopping or not self.sent:
            return "The run has stopped."
        self._acknowledge()
        self._open.add(use.id)
        if use.calls_back and self._messages:
            self._record_call(use)
        if use.calls_back or self._permitted.get(use.id) == use or use.id in self._refusals:
            return self._refusals.get(use.id)
        if self._parking:
            await self._park(self._parking)
        await self._reserve_budget(use)
        self._record_call(use)
        self._ctx.enforce("tool_calls", "tokens", "cost")
        self._undecided[use.id] = asyncio.current_task()
        try:
            await self._ctx.permit(use.id, self._plan(use))
            await self._guard(use)
        except ToolError as error:
            self._refuse(use.id, error)
            return error.message
        except Stop as stop:
            if stop.reason is Reason.APPROVAL:
                await self._park(stop)
            raise
        finally:
            self._undecided.pop(use.id, None)
        self._permitted[use.id] = use
        return None

    async def admit(self, meter: Meter, upstream: str, *, has_key: bool) -> Callable[[], None]:
        """Let a request through to the model, or stop the run at a cap."""
        if self.stopping:
            raise ConnectionError("the run has stopped")
        try:
            return await self._accounting.admit(meter, upstream, has_key=has_key)
        except Stop as stop:
            await self._park(stop)

    def conclude(self, answer: str) -> str:
        """Record the turn's last reply, and return the answer with its secrets hidden."""
        self._acknowledge()
        if self._profile.capabilities.observe:  # A command's answer was measured before it was decoded.
            self._checked_size(answer, 0)
        self.note_refusals("", has_failed=False)
        self._ctx.record(ModelReplied(ModelReply(self._take_messages() or self.hide(answer)), None, None))
        return self.hide(answer)

    def note_refusals(self, errors: str, *, has_failed: bool) -> None:
        """Record what the sandbox has refused the program outside any call."""
        if notes := self._sandbox.after_call(errors, has_failed=has_failed):
            self._ctx.record(*map(Noted, map(self.hide, notes)))

    async def _guard(self, use: ToolUse) -> None:
        try:
            if _has_effects(use):
                await self._sandbox.before_call()
        except SandboxError as error:
            raise ToolError("cannot_confine", f"Not run: {error}") from None

    def _refuse(self, call: str, error: ToolError) -> None:
        self._open.discard(call)
        self._reserved.pop(call, None)
        self._refusals[call] = error.message
        self._ctx.finish(call, Output(error.message, error.code))
        self._ctx.enforce("turns")

    def _withdraw(self, call: str) -> None:
        if waiting := self._undecided.pop(call, None):
            waiting.cancel()
            self._ctx.withdraw(call)
            self._refuse(call, ToolError("not_run", f"Not run: {self._profile.title} withdrew its request."))

    async def _reserve_budget(self, use: ToolUse) -> None:
        """Reserve a tool call in the budget, since a program makes several at once.

        A call beyond the budget ends the run, once the others have finished.
        """
        ctx, left = self._ctx, self._ctx.left("tool_calls")
        if left is None or use.id in self._reserved or len(self._reserved) < left:
            self._reserved[use.id] = use
            return
        await self._wait_for_calls(self._reserved)
        ctx.enforce("tool_calls")
        raise Stop(Reason.MAX_TOOL_CALLS, "The budget of --max-tool-calls is spent.")

    async def _park(self, stop: Stop) -> NoReturn:
        """Stop the run once the permitted calls have finished.

        The program cannot stay while the run waits, and a call that was cut off would have to be reconciled.
        """
        self._parking = stop
        await self._wait_for_calls(self._permitted)
        raise stop

    async def _wait_for_calls(self, calls: Mapping[str, ToolUse]) -> None:
        deadline = self._ctx.usage.seconds + limits.LAST_CALLS_SECONDS
        while any(map(_has_effects, calls.values())) and self._ctx.usage.seconds < deadline:
            await asyncio.sleep(CHANGE_POLL_SECONDS)

    def _acknowledge(self) -> None:
        """Record, once, that the program has received the prompt."""
        if not self.received:
            self.received = True
            self._ctx.finish(self._send, Output(f"{self._profile.title} has the prompt."))

    def _checked_size(self, text: str, earlier: int) -> int:
        if (size := earlier + len(text.encode())) > limits.TEXT_BYTES:
            message = f"{self._profile.title} wrote more than {limits.TEXT_BYTES:,} bytes in one reply."
            raise ProviderFailure("permanent", "flood", message, "Ask it to write to a file instead.")
        return size

    def _take_messages(self) -> str:
        text, self._messages = "\n\n".join(self._messages), []
        self._streamed_bytes = self._message_bytes = 0
        return self.hide(text)

    def _record_call(self, use: ToolUse) -> None:
        if use.id not in self._permitted:
            reply = ModelReply(self._take_messages(), (ToolCall(use.id, use.tool, ""),))
            self._ctx.record(ModelReplied(reply, None, None))

    def _plan(self, use: ToolUse) -> Plan:
        def plan(context: ToolContext) -> Action:
            action = plan_use(use, self._profile, context, self._sandbox)
            preview = _shortened(self.hide(use.preview))
            return Action(_hidden(action.effect, self.hide), None, lambda: preview)

        return plan

    def _end(self, ended: ToolEnded) -> None:
        use, ctx = ended.use, self._ctx
        self._open.discard(use.id)
        self._reserved.pop(use.id, None)
        if self._refusals.pop(use.id, None) is not None:
            if not ended.failed:
                raise Stop(
                    Reason.POLICY_BREACH, f"{self._profile.title} went on with a call that was denied."
                )
        elif not use.calls_back:
            has_failed = ended.failed or ended.may_have_failed
            notes = self._sandbox.after_call(ended.text, has_failed=has_failed) if _has_effects(use) else []
            output = Output(self.hide(ended.text), "failed" if ended.failed else None, notes=tuple(notes))
            if self._permitted.pop(use.id, None):
                ctx.finish(use.id, output)
            else:
                self._record_call(use)
                if ended.failed and not ended.ran:
                    ctx.finish(use.id, output)
                else:
                    ctx.record_unasked(use.id, self._plan(use), output)
        if not self._open:
            ctx.enforce("turns", "tokens", "cost")
            if not self._parking:
                self._accounting.require_room_unless_metered()

    def _charge(self, spent: Spent) -> None:
        self._accounting.take_report(spent)
        if spent.asks_again and not self.stopping:
            self._ctx.enforce("tokens", "cost")
        # While a subagent or a background command works, there is no pause between calls to check in.
        if not self.stopping and (self._ctx.left("turns") or 0) < 0:
            self._ctx.enforce("turns")


def _has_effects(use: ToolUse) -> bool:
    """Return whether the call acts by itself. A subagent does not, and cannot end before its calls do."""
    return bool(use.command or use.reads or use.searches or use.writes or use.needs)


def _shortened(preview: str) -> str:
    """Cut a long preview and say so, since the approver must know that there is more."""
    if (rest := len(preview) - limits.PREVIEW_CHARACTERS) <= 0:
        return preview
    return f"{preview[: limits.PREVIEW_CHARACTERS]}\n[Characters that are not shown: {rest:,}]"


def _hidden(effect: Effect, hide: Callable[[str], str]) -> Effect:
    return replace(
        effect,
        summary=hide(effect.summary),
        path=effect.path and hide(effect.path),
        argv=effect.argv and tuple(map(hide, effect.argv)),
        parts=tuple(_hidden(part, hide) for part in effect.parts),
    )
