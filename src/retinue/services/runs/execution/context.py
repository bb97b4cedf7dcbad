"""The implementation of `RunContext`, which is all that a driver may do with its run."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager

from msgspec.structs import replace

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import SEND
from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import Handler, Plan, WorkingState
from retinue.core.ports.providers import Profile
from retinue.core.ports.tools import Output, Tool, ToolError
from retinue.core.ports.turns import Callback
from retinue.core.runs.events import Event, Fact
from retinue.core.runs.transcript import ToolCall, ToolResult
from retinue.core.runs.usage import Usage
from retinue.services.admission.request import RunRequest
from retinue.services.context.journal import Journal
from retinue.services.context.spending import RunSpending
from retinue.services.context.trust import differing_files
from retinue.services.effects.approval import ask_person, withdraw_approval
from retinue.services.effects.changes import CallSnapshots
from retinue.services.effects.gate import Gate, artifact_id
from retinue.services.runs.execution.callback.server import CallbackServer
from retinue.services.runs.execution.delegation import Delegation


class LiveRunContext:
    """The `RunContext` of a run that this process executes. The protocol describes its methods."""

    def __init__(self, journal: Journal, delegation: Delegation, snapshots: CallSnapshots) -> None:
        self.journal = journal
        self._delegation = delegation
        self._server = CallbackServer(journal, delegation)
        self._gate = Gate(journal, delegation.plan, self._server.callback, snapshots)
        self._snapshots = snapshots
        self.run = journal.run.id
        self.root = journal.root
        self.workspace = journal.workspace.root
        self.spec = journal.spec
        self.attendant = journal.attendant
        self.sandboxes = self._gate.sandboxes
        self.spending = RunSpending(journal)
        self.folder = journal.app.folders.conversation(journal.run.conversation)
        self.aborted = self._server.aborted
        """A future that completes if a request from a program inside the run stops the whole run."""

    async def prepare(self) -> None:
        """Finish the children of an earlier attempt, then open the callback socket."""
        await self._delegation.finish_children()
        await self._server.start(self._gate)

    async def settle_hosts(self) -> None:
        await self._gate.hosts.settle()

    async def close(self) -> None:
        await self._server.close()

    async def close_sandboxes(self) -> None:
        await self._gate.close()

    @property
    def usage(self) -> Usage:
        return self.journal.spent

    def history(self) -> Iterator[Event]:
        return self.journal.app.ledger.conversation(self.journal.run.conversation)

    def record(self, *facts: Fact) -> None:
        self.journal.record(*facts)

    def enforce(self, *limits: str) -> None:
        self.journal.enforce(*limits)

    def left(self, limit: str) -> float | None:
        return self.journal.left(limit)

    def add_secrets(self, values: Mapping[str, str]) -> None:
        self.journal.app.secrets.add(values)

    def hide_secrets(self, text: str) -> str:
        return self.journal.app.secrets.hide(text)

    def uncharged(self) -> AbstractContextManager[None]:
        return self.journal.clock.paused()

    @asynccontextmanager
    async def changing_files(self, step: str) -> AsyncIterator[None]:
        await self._snapshots.before_step(self.journal, step)
        try:
            yield
        finally:
            self._snapshots.after(self.journal, step)

    def working_state(self) -> WorkingState:
        artifacts = [f"{artifact_id(name)} ({call[:60]})" for name, call in self.journal.artifacts.items()]
        return WorkingState(list(self.journal.changed), artifacts)

    def steering(self) -> Sequence[str]:
        return tuple(self.journal.steering)

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        return await self._gate.call(call, tool)

    async def perform(self, call: str, plan: Plan) -> ToolResult:
        """Take a workflow's own action through the gate."""
        return await self._gate.perform(call, plan, awaited=False)

    async def start_child(self, call: str, request: RunRequest, prompt: str) -> ToolResult:
        """Take a request for a child run through the gate, and wait for the child to end."""
        return await self._gate.perform(
            call,
            lambda _: self._delegation.plan_child(call, replace(request, is_step=True), prompt),
            awaited=False,
        )

    def refuse(self, call: ToolCall, error: ToolError) -> ToolResult:
        return self._gate.finish(call.id, Output(error.message, error.code))

    async def permit(self, call: str, plan: Plan, *, awaited: bool = True) -> None:
        await self._gate.permit(call, plan, awaited=awaited)

    def finish(self, call: str, output: Output) -> ToolResult:
        return self._gate.finish(call, output)

    def withdraw(self, call: str) -> None:
        withdraw_approval(self.journal, call)

    def record_unasked(self, call: str, plan: Plan, output: Output) -> None:
        self._gate.record_unasked(call, plan, output)

    async def orphaned_approvals(self) -> list[tuple[Approval, Verdict]]:
        journal = self.journal
        approvals = [approval for approval in journal.approvals.values() if approval.effect.tool != SEND]
        for approval in approvals:
            if approval.id not in journal.verdicts:
                async with journal.approval_lock:
                    await ask_person(journal, approval, awaited=False)
        return [(approval, journal.verdicts[approval.id]) for approval in approvals]

    def settings_to_replace(self, profile: Profile) -> Mapping[str, str] | None:
        worktree = self.journal.run.worktree
        return differing_files(self.workspace, self.root, worktree.prefix, profile) if worktree else {}

    def binding(self) -> Binding | None:
        return self.journal.app.ledger.binding(self.journal.run.conversation)

    def bind(self, binding: Binding) -> None:
        self.journal.app.ledger.bind(self.journal.claim, binding)

    def callback(self, handlers: Mapping[str, Handler]) -> Callback:
        self._gate.hosts.is_program_waiting = True
        self._server.handlers |= handlers
        return self._server.callback
