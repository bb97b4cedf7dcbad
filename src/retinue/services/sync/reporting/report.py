"""What a sync found and did. `--json` prints it and the ledger stores it, so each list has a bound."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.evolution.changes import BrokenOperation, Change
from retinue.codegen.runner.ownership import EjectedFile
from retinue.services.fixing.checks import Check
from retinue.services.fixing.suspects import Flag
from retinue.services.sync.uses.removed import DoubtKind

Result: TypeAlias = Literal["unchanged", "green", "fixed", "unproven", "failing"]


class ChangedFile(Struct, frozen=True):
    path: str
    """The path from the workspace's root, like every path in a report."""
    kind: Literal["added", "changed", "removed"]


class ChangedDefinition(Struct, frozen=True):
    """A generated class, type or function that a change touches."""

    path: str
    name: str
    generator: str


class Use(Struct, frozen=True):
    """A hand-written line that uses what changed."""

    path: str
    line: int
    text: str
    change: str
    """The `sentence` of the change that concerns it."""
    breaking: bool = True


class UnprovenPlace(Struct, frozen=True, kw_only=True):
    """A hand-written line that may still depend on a removed or renamed property, even if the checks pass."""

    path: str
    line: int
    text: str
    kind: DoubtKind
    changes: tuple[str, ...]
    """The `sentence` of each change that concerns it."""
    more_changes: int = 0


class LeftOut(Struct, frozen=True):
    """How many items of each list did not fit in the report."""

    changes: int = 0
    breaking: int = 0
    """How many of the changes that were left out are breaking."""
    broken_operations: int = 0
    files: int = 0
    definitions: int = 0
    ejected: int = 0
    uses: int = 0
    unproven: int = 0


class ApiReport(Struct, frozen=True, kw_only=True):
    name: str
    error: str | None = None
    """Why the API could not be regenerated, in whole or in part."""
    compared: bool = True
    """Whether the older API had a snapshot to compare with. If not, only changed files are reported."""
    changes: tuple[Change, ...] = ()
    """The API's changes, with the breaking ones first."""
    broken_operations: tuple[BrokenOperation, ...] = ()
    files: tuple[ChangedFile, ...] = ()
    definitions: tuple[ChangedDefinition, ...] = ()
    ejected: tuple[EjectedFile, ...] = ()
    """The ejected files that are out of step with what would be generated."""
    uses: tuple[Use, ...] = ()
    unproven: tuple[UnprovenPlace, ...] = ()
    """The places that are open, as of the agent's last round."""
    marked: int = 0
    """How many more would be, if a comment did not mark them as checked."""
    notes: tuple[str, ...] = ()
    """What could not be looked at, such as a hand-written file that does not parse."""
    left_out: LeftOut = LeftOut()

    @property
    def changed(self) -> bool:
        return bool(self.changes or self.files)

    @property
    def breaking(self) -> int:
        return sum(bool(change.breaks) for change in self.changes) + self.left_out.breaking


class SyncReport(Struct, frozen=True, kw_only=True):
    result: Result | None
    """The result, or None until the sync has ended, as while it waits for an approval."""
    apis: tuple[ApiReport, ...] = ()
    checks: tuple[Check, ...] = ()
    """The checks as they last ran."""
    agent: str | None = None
    attempts: int = 0
    """How often the agent was asked."""
    edited: tuple[str, ...] = ()
    more_edited: int = 0
    """How many files did not fit in `edited`."""
    flags: tuple[Flag, ...] = ()
    commit: str | None = None
    notes: tuple[str, ...] = ()
    """Sentences to show beside the result, such as why the agent stopped, or that nothing was checked."""

    @property
    def unproven(self) -> int:
        return sum(len(api.unproven) + api.left_out.unproven for api in self.apis)
