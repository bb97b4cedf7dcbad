"""What a task did and found. `--json` prints it, and the ledger stores it."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.services.fixing.checks import Check
from retinue.services.fixing.suspects import Flag

Result: TypeAlias = Literal["verified", "flagged", "rejected", "failing", "unchanged", "unchecked"]


class TaskCheck(Check, frozen=True, kw_only=True):
    fails_on_base: bool = False
    """Whether it failed before the task changed anything."""


class TaskFlag(Flag, frozen=True, kw_only=True):
    edit: str = ""
    """A digest of the edit, so that accepting one accepts no other in that file."""

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.kind, self.path, self.edit


class DiffSize(Struct, frozen=True):
    files: int = 0
    added: int = 0
    removed: int = 0


class ReviewFinding(Struct, frozen=True, kw_only=True):
    path: str = ""
    line: int | None = None
    text: str


class Review(Struct, frozen=True, kw_only=True):
    reviewer: str = ""
    verdict: Literal["approve", "reject"]
    summary: str = ""
    findings: tuple[ReviewFinding, ...] = ()
    accepts_flags: bool = False


class TaskReport(Struct, frozen=True, kw_only=True):
    result: Result = "unchecked"
    landed: bool = False
    subject: str = ""
    author: str = ""
    fallback: str | None = None
    """The agent or the model that has stood in for the author, if one has."""
    attempts: int = 0
    """How often the author was asked."""
    commit: str | None = None
    """The one commit that holds its work, and that the checks were run on."""
    base: str = ""
    branch: str = ""
    target: str | None = None
    diff_size: DiffSize = DiffSize()
    checks: tuple[TaskCheck, ...] = ()
    flags: tuple[TaskFlag, ...] = ()
    review: Review | None = None
    pull_request: str | None = None
    cost: float | None = None
    cost_text: str = ""
    notes: tuple[str, ...] = ()
    next: str | None = None
    """The command that a person would run next."""

    @property
    def status(self) -> str:
        return "landed" if self.landed else self.result


class TaskRow(Struct, frozen=True, kw_only=True):
    """One task of a plan, or one candidate."""

    name: str
    author: str
    fallback: str | None = None
    status: str = "pending"
    """Its result or `landed`, or else `pending`, `working`, `waiting` or `skipped`."""
    after: tuple[str, ...] = ()
    run: str | None = None
    result: Result | None = None
    landed: bool = False
    commit: str | None = None
    attempts: int = 0
    diff_size: DiffSize = DiffSize()
    cost: float | None = None
    cost_text: str = ""
    seconds: float = 0
    detail: str | None = None


class PlanReport(Struct, frozen=True, kw_only=True):
    tasks: tuple[TaskRow, ...]
    done: int = 0
    """How many tasks are verified, or with `--land`, landed."""
    cost: float | None = None
    cost_text: str = ""
    next: str | None = None


class ContestReport(TaskReport, frozen=True, kw_only=True):
    """The report of the best candidate, and all of them in brief."""

    candidates: tuple[TaskRow, ...] = ()
    winner: str | None = None
    choice: str = ""
    """Why it won."""
