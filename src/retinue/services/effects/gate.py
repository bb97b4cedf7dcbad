"""The gate, which takes a call through policy, approval, intent, action and result, in that order."""

import errno
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.limits import INLINE_RESULT_BYTES, RESULT_BYTES
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import Decision
from retinue.core.permissions.secret_files import is_secret
from retinue.core.ports.drivers import Plan
from retinue.core.ports.tools import Action, GeneratedFileError, Output, Tool, ToolContext, ToolError
from retinue.core.ports.turns import Callback
from retinue.core.runs.events import CallFinished, CallStarted, Noted
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolCall, ToolResult
from retinue.sandbox.run import RunSandboxes
from retinue.services.context.journal import Journal
from retinue.services.context.sandboxes import run_scope
from retinue.services.effects.approval import obtain_approval
from retinue.services.effects.changes import CallSnapshots
from retinue.services.effects.hosts import HostApprovals
from retinue.system.environment import child_environment
from retinue.system.files import current_digest
from retinue.tools.definition import ArgumentReader
from retinue.tools.files.artifacts import page

if TYPE_CHECKING:
    from retinue.services.codegen.tools.service import CodegenService


class Gate:
    """Authorises, performs and records the calls of one run."""

    def __init__(
        self,
        journal: Journal,
        delegate: Callable[[str, str, str], Action],
        callback: Callback,
        snapshots: CallSnapshots,
    ) -> None:
        """`delegate` plans a child run, and `callback` is how commands reach this one."""
        self._journal = journal
        self._app = app = journal.app
        self._arguments = ArgumentReader()
        self._snapshots = snapshots
        self.hosts = HostApprovals(journal)
        scope = replace(
            run_scope(journal), callback=callback.environment, ports=(callback.port,), ask=self.hosts.ask
        )
        self.sandboxes = RunSandboxes(scope)
        self._context = ToolContext(
            run=journal.run.id,
            root=journal.root,
            worktree=scope.worktree,
            private=scope.private,
            sandboxes=self.sandboxes,
            hidden_in=app.secrets.mask_in,
            holds_secret=app.secrets.are_in,
            cache=app.folders.cache,
            environment={**child_environment(app.environ, journal.spec.variables), **callback.environment},
            seen=journal.seen,
            may_read=self._may_read,
            artifact=self._artifact,
            is_ruled_out=journal.spec.policy.rules_out,
            policy=journal.spec.policy,
            delegate=delegate,
            codegen=self._codegen,
        )

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        """Check a model's arguments against the tool's schema, then perform the call."""
        try:
            arguments = self._arguments.read(call.arguments, tool.spec)
        except ToolError as error:
            return self.finish(call.id, Output(error.message, error.code))
        return await self.perform(call.id, partial(tool.plan, arguments), awaited=False)

    async def perform(self, call: str, plan: Plan, *, awaited: bool) -> ToolResult:
        """Authorise a call, make it and record its result. A refusal or a failure becomes the result."""
        try:
            action = await self.permit(call, plan, awaited=awaited)
            assert action.perform
            output = await action.perform()
            if action.effect.repeatable and self.hosts.is_pending:  # It is run again, with the verdict.
                output = Output("This command needed a host that was not approved yet.", "interrupted")
        except ToolError as error:
            output = Output(error.message, error.code)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Stop(Reason.INTERRUPTED, "A call found the disk full.") from error
            output = Output(f"The system refused: {error.strerror or error}.", "os_error")
        result = self.finish(call, output)
        await self.hosts.settle()
        return result

    async def permit(self, call: str, plan: Plan, *, awaited: bool) -> Action:
        """Apply the policy, get any approval and record the call's intent. A refusal is a `ToolError`."""
        await self.hosts.settle()
        planning = partial(plan, replace(self._context, call=call))
        try:
            action = await self._plan_and_authorise(call, planning, awaited)
            await self._snapshots.before(self._journal, call, action)
            action = self._brought_up_to_date(call, action, planning)
        except GeneratedFileError as refusal:
            raise await self._codegen(self._context).explain(refusal) from None
        self.hosts.include(action.effect)
        for part in action.effect.parts or [action.effect]:
            if part.path and part.caution and is_secret(part.path):
                self.sandboxes.reveal(part.path)
        self._record_intent(call, action)
        return action

    def finish(self, call: str, output: Output) -> ToolResult:
        """Record a call's result, as the model will see it."""
        text, artifact = self._app.secrets.hide(output.text), None
        content = text.encode()
        if len(content) > INLINE_RESULT_BYTES:
            content = _within_limit(content)
            artifact = self._app.ledger.store_artifact(content, self._journal.run.id)
            text = page(artifact_id(artifact), content, 1)
        result = ToolResult(call, text, output.error)
        finished = CallFinished(result, output.seen, artifact)
        notes = (Noted(self._app.secrets.hide(note)) for note in output.notes)
        try:
            self._snapshots.after(self._journal, call)
        finally:
            self._journal.record(*notes, finished, usage=self._journal.usage_of_call(call))
        return result

    def record_unasked(self, call: str, plan: Plan, output: Output) -> None:
        """Record a call that a program made without asking. Raise `Stop` unless the policy allows it."""
        try:
            effect = plan(self._context).effect
        except ToolError as error:
            breach = error.message
        else:
            breach = "" if self._journal.policy.decide(effect) is Decision.ALLOW else effect.summary
            self._journal.record(CallStarted(call, effect))
        self._snapshots.after_unasked(self._journal, call)
        self.finish(call, output)
        if breach:
            raise Stop(Reason.POLICY_BREACH, f"The provider acted without asking: {breach}")

    async def close(self) -> None:
        """End the run's sandboxes, with all that still runs in them."""
        try:
            await self.sandboxes.close()
        finally:
            await self.hosts.close()
            self._snapshots.close(self._journal)

    async def _plan_and_authorise(self, call: str, plan: Callable[[], Action], awaited: bool) -> Action:
        journal, action = self._journal, plan()
        if self._is_allowed(call, action.effect):
            return action
        async with journal.approval_lock:
            # The answer to another call may have settled this one meanwhile.
            if self._is_allowed(call, action.effect) or self._reuse_approval(call, action.effect):
                return action
            approved = await obtain_approval(journal, call, action, awaited=awaited)
        action = plan()
        if action.effect != approved:
            raise ToolError(
                "changed", "Not done: its target changed after it was approved. Look at it again."
            )
        return action

    def _brought_up_to_date(self, call: str, action: Action, plan: Callable[[], Action]) -> Action:
        """Plan an edit again if its file has changed while it waited, unless a person has seen it."""
        journal, change = self._journal, action.effect.change
        if (
            not change
            or call in journal.approvals
            or current_digest(journal.root / change.path) == change.before
        ):
            return action
        again = plan()
        is_allowed = (
            again.effect.path == action.effect.path and journal.policy.decide(again.effect) is Decision.ALLOW
        )
        return again if is_allowed else action

    def _is_allowed(self, call: str, effect: Effect) -> bool:
        decision = self._journal.policy.decide(effect)
        if decision is Decision.DENY:
            raise ToolError("denied", f"The policy denies this: {effect.summary}. Do not try it another way.")
        # Once a person was asked about a call, their verdict decides it, whatever they have allowed since.
        is_settled = decision is Decision.ALLOW or effect in self._journal.standing_approvals
        return is_settled and call not in self._journal.approvals

    def _reuse_approval(self, call: str, effect: Effect) -> bool:
        """Use up an approval whose program has exited, if the same effect now comes under a new call id."""
        journal = self._journal
        for earlier, approval in journal.approvals.items():
            verdict = journal.verdicts.get(approval.id)
            is_unused = earlier != call and earlier not in journal.intents
            if is_unused and verdict and verdict.approved and approval.effect == effect:
                journal.record(CallFinished(ToolResult(earlier, "It is made again, under its approval.")))
                return True
        return False

    def _record_intent(self, call: str, action: Action) -> None:
        backup = None
        if action.backup is not None and not is_secret(action.effect.path or ""):
            backup = self._app.ledger.store_artifact(
                self._app.secrets.hide_in_file(action.backup), self._journal.run.id
            )
        self._journal.record(CallStarted(call, action.effect, backup))
        # Only now is every cancellation that came before the intent known.
        if self._journal.cancel_requested:
            raise ToolError("not_run", "Not run: the run was cancelled first.")

    def _codegen(self, context: ToolContext) -> "CodegenService":
        from retinue.services.codegen.tools.service import CodegenService

        return CodegenService(self._journal, context)

    def _may_read(self, path: str) -> bool:
        # The call that asks has been authorised to read, so only a denial of this path is left to find.
        effect = Effect("read", path, (Capability.READ,), path)
        return self._journal.policy.decide(effect) is not Decision.DENY

    def _artifact(self, identifier: str) -> bytes | None:
        names = (name for name in self._journal.artifacts if artifact_id(name) == identifier)
        return next(map(self._app.ledger.artifact, names), None)


def artifact_id(name: str) -> str:
    return name[:12]


def _within_limit(content: bytes) -> bytes:
    if len(content) <= RESULT_BYTES:
        return content
    gap = f"\n[The middle of this result of {len(content):,} bytes was left out.]\n".encode()
    half = (RESULT_BYTES - len(gap)) // 2
    return (content[:half] + gap + content[-half:]).decode(errors="ignore").encode()
