"""The interface to a pane host: a program, such as tmux, that holds the members' panes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from retinue.core.errors import RetinueError

TMUX = "tmux"


class HostError(RetinueError):
    """The host gave no answer, so nothing is known of its panes."""


class InputUncertainError(HostError):
    """The host was asked to type input, and did not say whether it did."""


class PaneAddress(Struct, frozen=True):
    """A pane's address. Addresses are reused, so one does not prove a pane's identity."""

    server: str
    """The host's server. For tmux, this is its socket."""
    pane: str


class Pane(Struct, frozen=True, kw_only=True):
    """A pane's present state, as its host reports it."""

    place: PaneAddress
    incarnation: str
    """A value that changes when the server restarts."""
    pid: int
    """The id of the process that the pane was started with."""
    marker: str = ""
    label: str = ""
    """The pane's name for a person, such as `work:1.0`."""
    folder: str = ""
    hindrance: str = ""
    """A sentence that says why input would go astray: copy mode, disabled input or synchronised panes."""
    is_typed_in: bool = False
    """Whether a person pressed a key in the pane a moment ago."""


class Screen(Struct, frozen=True):
    """What a pane shows."""

    lines: tuple[str, ...]
    """The rows of text, with the SGR sequences that colour them."""
    cursor: tuple[int, int] | None = None
    """The cursor's column and row, counted from 0. It is known even while the program hides the cursor."""


class PaneHost(Protocol):
    """A program that holds panes.

    Every method has a deadline, and raises `HostError` if it gets no answer.
    """

    def identify(self, environ: Mapping[str, str]) -> PaneAddress | None:
        """Return the pane that a process with these variables claims to be in."""
        ...

    def list(self, server: str) -> Sequence[Pane]:
        """Return the server's panes whose process is alive, or none if the server is certainly gone."""
        ...

    def mark(self, pane: Pane, marker: str) -> None:
        """Set the pane's marker, or remove it if `marker` is empty."""
        ...

    def capture(self, pane: Pane, history: int = 0) -> Screen:
        """Return what the pane shows, preceded by `history` rows of scrollback."""
        ...

    def input(self, pane: Pane, text: str | None) -> bool:
        """Paste the text, or press Enter if it is None, unless the pane has a hindrance or was replaced.

        Return False if nothing was typed. Raise `InputUncertainError` if something may have been.
        """
        ...

    def focus(self, pane: Pane) -> None:
        """Bring the pane into the user's view."""
        ...
