"""What a sync is to do. It is stored in the run's spec, where no later edit reaches it."""

import shlex
from typing import ClassVar

from msgspec import Struct

from retinue.core.runs.spec import RunSpec
from retinue.services.admission.request import RunRequest

SYNC = "sync"
"""The name that its runs go by."""


class SyncOptions(Struct, frozen=True, kw_only=True):
    """What the caller chooses, beside the flags that shape any run."""

    agent: str | None = None
    commit: bool = False
    report: str | None = None
    """An absolute path."""
    markdown: bool = False

    @property
    def command(self) -> str:
        """The run's prompt."""
        words = ["retinue", SYNC, *(["--fix", self.agent] if self.agent else [])]
        words += ["--commit"] * self.commit + ["--markdown"] * self.markdown
        return shlex.join(words + (["--report", self.report] if self.report else []))


class ApiPaths(Struct, frozen=True):
    """Of one API, as `retinue.toml` gives them."""

    source: str
    output: str


class SyncSettings(Struct, frozen=True, kw_only=True):
    options: SyncOptions
    apis: tuple[str, ...]
    """The APIs that the agent may call."""
    checks: dict[str, str]
    paths: tuple[ApiPaths, ...]
    apis_digest: str
    """The digest of the `[apis.*]` tables."""


class SyncSpec(RunSpec, frozen=True, kw_only=True):
    settings: SyncSettings


class SyncRequest(RunRequest, frozen=True, kw_only=True):
    """A request for a sync. Its model and APIs are for the agent that `options` names."""

    kind: ClassVar[str] = SYNC

    agent: str = SYNC
    options: SyncOptions
