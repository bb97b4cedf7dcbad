"""The port to whatever holds the panes that members sit in. tmux is its first implementation."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from retinue.core.errors import RetinueError

TMUX = "tmux"


class HostError(RetinueError):
    """The host gave no answer, so nothing is known of its panes."""


class UnsureError(HostError):
    """The host was asked for input, and did not say whether it gave it."""


class PaneAddress(Struct, frozen=True):
    """A pane's address. It may be reused, so it proves nothing."""

    server: str
    """For tmux, its socket."""
    pane: str


class Pane(Struct, frozen=True, kw_only=True):
    """What a host says of a pane now."""

    place: PaneAddress
    incarnation: str
    """It differs after the server restarts."""
    pid: int
    """Of the process that the pane was started with."""
    marker: str = ""
    label: str = ""
    """Where a person finds it, such as `work:1.0`."""
    folder: str = ""
    hindrance: str = ""
    """Why input would go astray, as a sentence: copy mode, disabled input or synchronised panes."""
    is_typed_in: bool = False
    """Whether a person pressed a key in it a moment ago."""


class Screen(Struct, frozen=True):
    lines: tuple[str, ...]
    """Its rows, with the SGR sequences that colour them."""
    cursor: tuple[int, int] | None = None
    """Column and row, from 0. It is known even while the program hides the cursor."""


class PaneHost(Protocol):
    """Every method has a deadline, and raises `HostError` where it has no answer."""

    def identify(self, environ: Mapping[str, str]) -> PaneAddress | None:
        """The pane that a process with these variables claims to be in."""
        ...

    def list(self, server: str) -> Sequence[Pane]:
        """Those whose process lives. It is empty where the server is certainly gone."""
        ...

    def mark(self, pane: Pane, marker: str) -> None:
        """An empty marker removes it."""
        ...

    def capture(self, pane: Pane, history: int = 0) -> Screen:
        """What it shows, after that many earlier rows."""
        ...

    def input(self, pane: Pane, text: str | None) -> bool:
        """Paste the text, or with None press Enter, unless the pane is hindered or no longer this one.

        False says that nothing was typed. `UnsureError` says that something may have been.
        """
        ...

    def focus(self, pane: Pane) -> None: ...
