"""One turn of an external program: the prompt is sent once, and all that follows is recorded."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from msgspec.structs import asdict

from retinue.core.digests import digest
from retinue.core.limits import CHANGE_POLL_SECONDS
from retinue.core.permissions.effects import SEND, Capability, Effect
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.providers import Profile
from retinue.core.ports.tools import Action, Output, ToolError
from retinue.core.ports.turns import ContinueRequest, DispatchRequest, ProviderFailure
from retinue.core.runs.events import BudgetUnenforced, Noted, ProviderFailed, Steered
from retinue.core.runs.run import Reason, Stop
from retinue.drivers.external import limits
from retinue.drivers.external.accounting import Accounting
from retinue.drivers.external.history import History
from retinue.drivers.external.launch import Launch
from retinue.drivers.external.recorder import Recorder
from retinue.tools.registry import offered_tools

OWN_MODEL = "default"
"""The name for whichever model the program's own settings choose."""


def wire_prompt(profile: Profile, instructions: str, text: str) -> str:
    """Return the prompt as it is sent, after the instructions if the program has no field for them."""
    is_prefixed = instructions and profile.capabilities.instructions == "prefix"
    return f"<instructions>\n{instructions}\n</instructions>\n\n{text}" if is_prefixed else text


async def perform_turn(
    ctx: RunContext,
    profile: Profile,
    launch: Callable[[DispatchRequest], AbstractContextManager[Launch]],
    model: str | None,
    *,
    is_confined: bool,
) -> str:
    """Start the program, in the conversation's session if it has one, and return its answer."""
    spec, history = ctx.spec, History(ctx.history(), drops_unanswered=profile.drops_unanswered)
    replaced = ctx.settings_to_replace(profile) if spec.trusted else {}
    is_loadable = replaced == {} or (
        replaced is not None and is_confined and await ctx.sandboxes.has_mounts()
    )
    if not is_loadable:
        why = "the worktree's settings for it are not the trusted ones"
        ctx.record(Noted(f"{profile.title} loads only the repository's restrictions, since {why}."))
    request = DispatchRequest(
        root=ctx.root,
        shown_root=await ctx.sandboxes.read_only.shown(ctx.root) if is_confined else None,
        workspace=ctx.workspace,
        folder=ctx.folder / profile.id,
        is_confined=is_confined,
        policy=spec.policy,
        instructions=spec.instructions,
        model=model,
        trusted=spec.trusted and is_loadable,
        replaced=replaced if replaced and is_loadable else {},
        restrictions=spec.restrictions,
        callback=ctx.callback({}),
        offered=tuple(tool.name for tool in offered_tools(spec)),
        patience=ctx.spending.patience,
        cost_left=ctx.left("cost"),
    )
    # A session that never took a prompt may not exist.
    if history.has_session and (binding := ctx.binding()):
        request = ContinueRequest(**asdict(request), binding=binding)
    with launch(request) as launched:
        if is_confined and spec.policy.allows_secret_file() and not launched.filters_model_requests:
            what = "the values in a secret file that a rule allows"
            ctx.record(Noted(f"{profile.title} may reach its model directly, and so can show it {what}."))
        return await Turn(ctx, profile, history, request, launched).run()


class Turn:
    def __init__(
        self, ctx: RunContext, profile: Profile, history: History, request: DispatchRequest, launch: Launch
    ) -> None:
        self._ctx = ctx
        self._profile = profile
        self._history = history
        self._send = f"{SEND}:{history.sends + 1}"
        self._launch = launch
        self._accounting = Accounting(ctx.spending, launch, request.model or OWN_MODEL)
        self._recorder = Recorder(ctx, profile, self._send, launch.sandbox, self._accounting)
        self._recorder.binding = request.binding if isinstance(request, ContinueRequest) else None
        launch.listener = launch.gateway.accountant = self._recorder
        ctx.callback(launch.session.handlers)

    async def run(self) -> str:
        ctx, history, capabilities = self._ctx, self._history, self._profile.capabilities
        if history.delivered and not capabilities.exact_resume:
            raise Stop(Reason.ANSWER_EMPTY, f"{self._profile.title} was interrupted, and cannot be resumed.")
        text = history.message(await ctx.orphaned_approvals())
        text = wire_prompt(self._profile, "" if history.has_session else ctx.spec.instructions, text)
        ctx.enforce("turns", "tokens", "cost")
        self._require_measurable()
        self._accounting.require_open()
        try:
            answer = await self._exchange(text)
        except ProviderFailure as failure:
            raise self._stop_for(failure) from failure
        finally:
            self._accounting.close()
        await ctx.settle_hosts()
        if not answer.strip():
            raise Stop(Reason.ANSWER_EMPTY, f"{self._profile.title} answered with nothing.")
        return answer

    def _require_measurable(self) -> None:
        """Refuse a stated budget that only the gateway could keep, if that is bypassed."""
        ctx, capabilities = self._ctx, self._profile.capabilities
        known = capabilities.enforceable if self._launch.is_metered else capabilities.measures
        why = f"{self._profile.title} does not report this while it works."
        for name in ("tokens", "cost"):
            if name not in known and ctx.spending.is_stated(name):
                detail = (
                    f"{self._profile.title} reaches its model directly, so the {name} budget cannot be kept."
                )
                raise Stop(Reason.USAGE_UNKNOWN, f"{detail} Have it use a key, inside the sandbox.")
            if name not in known and not self._history.sends:
                ctx.record(BudgetUnenforced(name, why))

    async def _exchange(self, text: str) -> str:
        launch, recorder = self._launch, self._recorder
        is_observable = self._profile.capabilities.observe
        if not is_observable:
            await self._record_intent(text, self._profile.needs)
        async with launch.started() as binding:
            if binding:
                recorder.binding = binding
                self._ctx.bind(binding)
            if is_observable:
                await self._record_intent(text, ())
            recorder.sent = True
            turn_task = launch.start(launch.session.run_turn(text))
            launch.spawn(launch.fail_on_silence())
            launch.spawn(self._relay_steering())
            try:
                return recorder.conclude(await launch.wait_for(turn_task))
            finally:
                await self._interrupt(turn_task)

    async def _record_intent(self, text: str, needs: tuple[Capability, ...]) -> None:
        """Take the sending of the prompt through the gate.

        A program that never asks for permission is judged beforehand, by all that it may do.
        """
        effect = Effect(SEND, f"send the prompt to {self._profile.id}", needs, digest=digest(text.encode()))
        try:
            await self._ctx.permit(self._send, lambda _: Action(effect, None, lambda: text), awaited=False)
        except ToolError as error:
            self._ctx.finish(self._send, Output(error.message, error.code))
            raise Stop(Reason.CALL_FAILED, error.message) from None
        self._recorder.intended = True

    async def _interrupt(self, turn_task: "asyncio.Task[str]") -> None:
        """Ask the program to end its turn, so that it saves its session and reports its usage."""
        self._recorder.stopping = True
        if not turn_task.done():
            self._launch.session.interrupt()
            with suppress(asyncio.CancelledError):
                await asyncio.wait([turn_task], timeout=limits.INTERRUPT_SECONDS)

    async def _relay_steering(self) -> None:
        while self._profile.capabilities.steer and not self._recorder.stopping:
            if self._recorder.received and (pending := self._ctx.steering()):
                # It is recorded first, so that it is never sent twice.
                self._ctx.record(Steered(pending[0]))
                await self._launch.session.steer(pending[0])
            await asyncio.sleep(CHANGE_POLL_SECONDS)

    def _stop_for(self, failure: ProviderFailure) -> Stop:
        recorder = self._recorder
        if recorder.intended and not recorder.received:
            if recorder.sent and failure.kind == "retryable" and not failure.is_refusal:
                message = f"{failure.message} It may or may not have taken the prompt."
                failure = ProviderFailure("uncertain", failure.code, message, failure.hint)
            elif failure.kind != "uncertain":
                self._ctx.finish(self._send, Output("The prompt was not taken.", failure.code))
        message, stderr = recorder.hide(failure.message), recorder.hide(self._launch.program.stderr)
        self._ctx.record(ProviderFailed(failure.kind, failure.code, message, failure.hint, stderr))
        recorder.note_refusals(stderr, has_failed=not recorder.received)
        details = "" if failure.is_explained else "".join(f"\n  | {line}" for line in stderr.splitlines())
        hold = self._accounting.hold_for(failure) if failure.kind != "uncertain" else None
        reason = Reason.INTERRUPTED if hold and failure.reason is Reason.PROVIDER_ERROR else failure.reason
        return Stop(reason, f"{message} {failure.hint}".strip() + ("" if hold else details), hold=hold)
