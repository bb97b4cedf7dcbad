"""What a sync is to do. It is frozen in the run's mandate, where no later edit reaches it."""

import shlex
from typing import Self

import msgspec
from msgspec import Struct

from retinue.core.runs.spec import RunSpec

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
    wishes: SyncOptions
    apis: tuple[str, ...]
    """Those that the agent may call."""
    checks: dict[str, str]
    places: tuple[ApiPaths, ...]
    settings: str
    """The digest of the `[apis.*]` tables."""

    @classmethod
    def of(cls, spec: RunSpec) -> Self:
        return msgspec.json.decode(spec.instructions, type=cls)

    @property
    def instructions(self) -> str:
        return msgspec.json.encode(self).decode()
