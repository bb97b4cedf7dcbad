"""What a caller chooses for a task, and the settings that are frozen when it is admitted."""

from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import Capability
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import CONTEST, PLAN, TASK
from retinue.services.admission.request import RunRequest
from retinue.services.tasks import limits

GRANTED = (Capability.WRITE, Capability.EXEC)
"""What a task does in its sandbox without asking. Whoever starts one must be able to allow both."""


class TaskOptions(Struct, frozen=True, kw_only=True):
    """The flags of `retinue task`, apart from those that any run takes."""

    agent: str
    """Its author, or several with commas between them."""
    checks: tuple[str, ...] = ()
    """The commands that it must pass besides `[checks]`."""
    attempts: int | None = None
    review: str | None = None
    base: str | None = None
    after: tuple[str, ...] = ()
    best_of: int | None = None
    land: bool = False

    @property
    def authors(self) -> list[str]:
        """The agent of each candidate."""
        names = [name.strip() for name in self.agent.split(",")]
        count = len(names) if self.best_of is None else self.best_of
        if not all(names):
            raise UsageError("bad_usage", f"`{self.agent}` has an empty name.", "Write them as `a,b`.")
        if not len(names) <= count <= limits.CANDIDATES:
            message = f"There can be 1 to {limits.CANDIDATES} candidates, and no fewer than agents."
            raise UsageError("bad_usage", message)
        return [names[number % len(names)] for number in range(count)]

    @property
    def agents(self) -> list[str]:
        """Its authors and its reviewer."""
        return list(dict.fromkeys(filter(None, [*self.authors, self.review])))


class PlanEntry(Struct, frozen=True):
    """Which file of which plan a task comes from."""

    path: str
    digest: str
    """What changes when the file does."""


class LandingOptions(Struct, frozen=True, kw_only=True):
    """The flags of `retinue land`."""

    is_pull_request: bool = False
    accepts: bool = False
    """Whether a person accepts the task's flags, or overrules its reviewer."""
    adopts: str | None = None
    """The run whose work is to land, if it is no task on this host."""


class TaskRequest(RunRequest, frozen=True, kw_only=True):
    kind: ClassVar[str] = TASK

    agent: str = TASK
    options: TaskOptions
    target: str | None = None
    """The branch that its plan has chosen for it."""
    entry: PlanEntry | None = None
    landing: LandingOptions | None = None
    """Given if it only lands earlier work, and asks the agent nothing unless that fails."""


class ContestRequest(TaskRequest, frozen=True, kw_only=True):
    kind: ClassVar[str] = CONTEST

    agent: str = CONTEST


class PlannedTask(Struct, frozen=True, kw_only=True):
    """One file of a plan, with the plan's own flags filled in."""

    name: str
    prompt: str
    entry: PlanEntry
    options: TaskOptions
    after: tuple[str, ...]
    """The names of the tasks that it comes after."""
    model: str | None
    budget: Budget


class PlanRequest(RunRequest, frozen=True, kw_only=True):
    kind: ClassVar[str] = PLAN

    agent: str = PLAN
    options: TaskOptions
    folder: str
    tasks: tuple[PlannedTask, ...]
    jobs: int = limits.DEFAULT_JOBS


class PlanSettings(Struct, frozen=True, kw_only=True):
    folder: str
    tasks: tuple[PlannedTask, ...]
    """Each comes after those that it needs."""
    jobs: int
    land: bool
    target: str | None
    apis: tuple[str, ...]


class TaskSettings(Struct, frozen=True, kw_only=True):
    agent: str
    model: str | None
    apis: tuple[str, ...]
    checks: dict[str, str]
    setup: tuple[str, ...]
    attempts: int
    review: str | None
    base: str
    """The commit that it starts from, before the work of the tasks in `after` is added."""
    target: str | None
    """The branch that it lands on."""
    after: tuple[str, ...]
    land: bool
    entry: PlanEntry | None
    landing: LandingOptions | None
    earlier: str | None
    """The run that it continues."""
    adopted: str | None = None
    """The commit with the work that `landing` adopts."""


def entry_digest(text: str) -> str:
    return digest(text.replace("\r\n", "\n").strip().encode())[:12]


def task_request(options: TaskOptions, **flags: Any) -> TaskRequest:
    """Return the request for a task, or for a contest if it has several candidates."""
    if len(options.authors) > 1:
        return ContestRequest(options=options, **flags)
    return TaskRequest(options=replace(options, agent=options.authors[0], best_of=None), **flags)
