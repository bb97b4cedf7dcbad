"""The settings of a sync. They are stored in the run's spec, so later edits do not affect them."""

import shlex
from typing import ClassVar

from msgspec import Struct

from retinue.services.admission.request import RunRequest

SYNC = "sync"
"""The kind and the agent name of a sync's runs."""


class SyncOptions(Struct, frozen=True, kw_only=True):
    """The options of a sync, apart from the flags that any run takes."""

    agent: str | None = None
    commit: bool = False
    report: str | None = None
    """The absolute path of the report's file."""
    markdown: bool = False
    accept: bool = False
    """Whether the user vouches for the unproven places."""

    @property
    def command(self) -> str:
        """The equivalent command line, which serves as the run's prompt."""
        words = ["retinue", SYNC]
        if self.agent:
            words += ["--fix", self.agent]
        if self.accept:
            words.append("--accept")
        if self.commit:
            words.append("--commit")
        if self.markdown:
            words.append("--markdown")
        if self.report:
            words += ["--report", self.report]
        return shlex.join(words)


class ApiPaths(Struct, frozen=True):
    """The source, the output and the local overlays of one API, as `retinue.toml` gives them."""

    source: str
    output: str
    overlays: tuple[str, ...] = ()


class SyncSettings(Struct, frozen=True, kw_only=True):
    options: SyncOptions
    apis: tuple[str, ...]
    """The APIs that the agent may call."""
    checks: dict[str, str]
    paths: tuple[ApiPaths, ...]
    apis_digest: str
    """The digest of the `[apis.*]` tables."""


class SyncRequest(RunRequest, frozen=True, kw_only=True):
    """A request for a sync. Its model and APIs are for the agent that `options` names."""

    kind: ClassVar[str] = SYNC

    agent: str = SYNC
    options: SyncOptions

    def further_choices(self) -> list[object]:
        return []  # The prompt spells the options out.
