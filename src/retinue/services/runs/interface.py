"""What a kind of run implements. The lifecycle knows a kind only through `RunKind`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import UsageError

if TYPE_CHECKING:  # Following a run imports this module, and needs none of these.
    from collections.abc import Sequence

    from retinue.core.ports.drivers import Driver
    from retinue.core.ports.tools import Tool
    from retinue.core.runs.events import Event, Fact
    from retinue.core.runs.run import Run
    from retinue.core.runs.spec import RunSpec
    from retinue.ledger.claims import Claim
    from retinue.services.admission.request import RunRequest
    from retinue.services.context.app import AppContext
    from retinue.services.context.checkout import Checkout
    from retinue.services.context.journal import Journal


class Admission(Struct, frozen=True, kw_only=True):
    """A request that has passed its checks and can be submitted. Nothing has been recorded yet."""

    kind: RunKind
    request: RunRequest
    spec: RunSpec
    driver: Driver | None
    """The driver that will perform the run, or None if Retinue does not execute it."""
    notes: tuple[Fact, ...] = ()
    """Warnings about settings that were asked for and will not apply."""
    artifacts: tuple[bytes, ...] = ()
    """The content that the spec refers to by digest."""

    def continuing(self, earlier: Run | None) -> Self:
        """Return this admission for the next prompt of a conversation."""
        return replace(self, request=replace(self.request, continues=earlier))

    def require_driver(self, use: str) -> Driver:
        """Return the driver, or refuse a `use` that needs Retinue to execute the run."""
        if self.driver is None:
            message = f"`{self.spec.definition.name}` is a member of the team, and cannot be used for {use}."
            raise UsageError("unsupported", message, "Name another agent, or go to its pane.")
        return self.driver


class RunDraft(Struct, frozen=True):
    """A new run and its prompt, checked and not yet committed."""

    run: Run
    prompt: str


class ClaimedRun(Struct, frozen=True):
    """A run that this process owns and is ready to execute."""

    claim: Claim
    driver: Driver
    new: bool = False
    """Whether the attendant has yet to see the run's first events."""


class Watcher:
    """What a kind does while a caller follows one of its runs. By default it does nothing."""

    def ends_wait(self, event: Event) -> bool:
        """Return whether this new event ends the wait, although the run is still active."""
        return False

    def on_poll(self) -> None:
        """Called each time the caller is about to wait for more events."""

    def on_end(self) -> None:
        """Called when the caller has received the run's outcome."""


class RunKind(ABC):
    """One way of carrying out runs. `registry.KINDS` lists them.

    A method that returns `ClaimedRun | Run` gives a `ClaimedRun` when the caller must now execute it, and
    the `Run` when it has ended or is in other hands, such as a worker's or a member's.
    """

    @abstractmethod
    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        """Check a request and work out its spec, or raise a `RetinueError`. Record and start nothing."""

    @abstractmethod
    def submit(self, app: AppContext, admission: Admission, draft: RunDraft) -> ClaimedRun | Run:
        """Commit a new run, or return the earlier one with the same key."""

    @abstractmethod
    def resume(self, app: AppContext, run: Run, tools: Sequence[Tool]) -> ClaimedRun | Run:
        """Continue a run that has not completed, repeating nothing."""

    @abstractmethod
    async def cancel(self, app: AppContext, run: Run) -> Run:
        """Stop a run that is not cancelled yet, and return it as it then is."""

    @abstractmethod
    def reconcile(
        self, app: AppContext, run: Run, *, happened: bool, message: str | None, tools: Sequence[Tool]
    ) -> ClaimedRun | Run:
        """Record whether the effect that is in doubt happened, and continue the run."""

    @abstractmethod
    def answer(self, app: AppContext, run: Run, text: str, tools: Sequence[Tool]) -> ClaimedRun | Run:
        """Record a person's answer to the run's question, and continue the run."""

    @abstractmethod
    def resume_child(self, parent: Journal, child: Run) -> ClaimedRun | Run:
        """Continue a child that an earlier attempt of its parent left unfinished."""

    @abstractmethod
    def cancel_child(self, parent: Journal, child: Run, *, has_parent_ended: bool) -> None:
        """Cancel an unfinished child on its parent's behalf, without waiting for it to stop."""

    def preview(self, app: AppContext, request: RunRequest, prompt: str) -> bytes:
        """Return the first request that such a run would send to its model."""
        raise UsageError("unsupported", f"Retinue sends no request to a model for `{request.agent}`.")


class ExecutedKind(RunKind):
    """A kind whose runs a Retinue process executes with a driver, under the gate."""

    def is_movable(self, request: RunRequest) -> bool:
        """Return whether any worker of a cluster can execute such a run, given the repository's URL.

        `admit` must then honour `request.remote`. Any other queued run stays on the host that submitted it.
        """
        return False

    @abstractmethod
    def restore_driver(self, app: AppContext, run: Run, tools: Sequence[Tool]) -> Driver:
        """Rebuild the driver that the run began with, or raise a `RetinueError` if that cannot be done."""

    @abstractmethod
    def require_startable(self, app: AppContext, run: Run) -> None:
        """Raise a `RetinueError` unless this worker may start the queued run without asking a person."""

    @abstractmethod
    def checkout(self, app: AppContext, run: Run) -> Checkout | None:
        """Return the run's worktree, if it has one."""

    def effective_spec(self, journal: Journal) -> RunSpec:
        """Return the spec that a run in a tree of this kind is executed under."""
        return journal.spec

    def clean_up(self, journal: Journal) -> None:
        """Called as a run ends, to remove what a process that died may have left."""

    async def after_execution(self, journal: Journal, checkout: Checkout) -> None:
        """Called when a run with its own worktree has stopped, before its outcome is recorded."""
