"""What a caller asks for."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from retinue.core.permissions.policy import PolicySettings
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget, Pool
from retinue.core.runs.run import AGENT, Run
from retinue.services.context.journal import Journal


class RunRequest(Struct, frozen=True, kw_only=True):
    """Everything that a caller chooses, apart from the prompt. A kind of run subclasses it to take more."""

    kind: ClassVar[str] = AGENT

    agent: str
    model: str | None = None
    fallback: str | None = None
    """The agent or the model that goes on if this one is unavailable."""
    allow: Sequence[str] = ()
    apis: Sequence[str] = ()
    budget: Budget = Budget()
    pool: Pool | None = None
    """The cap that it shares with other runs."""
    unattended: bool = False
    tools: Sequence[Tool] = ()
    continues: Run | None = None
    worktree: bool = False
    queue: bool = False
    retries: bool = True
    """Whether it replaces a failed run that has its key."""
    schema: Mapping[str, Any] | None = None
    """The JSON Schema that the answer must fit."""
    policy: PolicySettings = PolicySettings()
    """A further layer of policy, which can only narrow it."""
    parent: Journal | None = None
    """The run that delegates this one."""
    is_step: bool = False
    """Whether Retinue itself asks for the child, with what the user chose for its parent."""
    remote: str | None = None
    """The repository's URL, which a cluster sets when a worker will fetch the workspace."""

    def further_choices(self) -> list[object]:
        """Return what a subclass adds. A key that is used again must come with the same."""
        return [getattr(self, name) for name in self.__struct_fields__[len(RunRequest.__struct_fields__) :]]
