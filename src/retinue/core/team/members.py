"""Members of the team, and the evidence that ties each to a pane."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from retinue.core.team.panes import PaneAddress

MEMBER_VARIABLE = "RETINUE_MEMBER"
"""The variable that a launched agent's processes inherit. It can deny access, but never proves identity."""


class Process(Struct, frozen=True):
    """A process's identity. It includes the start time, since process ids are reused."""

    pid: int
    started: str
    boot: str
    namespace: str


class PaneBinding(Struct, frozen=True, kw_only=True):
    """A member's binding to a pane."""

    host: str
    place: PaneAddress
    incarnation: str
    marker: str
    root: Process
    """The process that the pane was started with."""
    process: Process
    """The launched agent, or an adopted pane's root. This process and its descendants are the member."""
    taken: datetime
    is_adopted: bool = False
    secret_names: tuple[str, ...] | None = None
    """The launch's variables that hold credentials, stored so that a hook need not read the settings."""


class Presence(StrEnum):
    """Whether a member's program is still running in its pane."""

    ACTIVE = "active"
    OFFLINE = "offline"
    UNKNOWN = "unknown"


class Activity(StrEnum):
    """What a member's program is doing."""

    IDLE = "idle"
    WORKING = "working"
    DIALOG = "dialog"
    UNKNOWN = "unknown"


class DeliveryStep(StrEnum):
    """How far the delivery of a message has come."""

    PASTING = "pasting"
    ENTERED = "entered"
    CONTINUED = "continued"
    """The message was delivered as a hook's answer, and not pasted."""
    CONFIRMED = "confirmed"
    DOUBTED = "doubted"
    """It is unknown whether the program received the message."""


class Delivery(Struct, frozen=True, kw_only=True):
    """The latest message that was handed to a member. It is kept until the turn that it began ends."""

    request: str | None
    """The id of the request that the message carries, or None for a notice."""
    fingerprint: str
    sent: datetime
    step: DeliveryStep
    is_mixed: bool = False
    """Whether other input joined the turn, so that its last message may not be the reply."""


class TeamMember(Struct, frozen=True, kw_only=True):
    """A named identity in the team, usually bound to a pane."""

    id: str
    name: str
    role: str = ""
    notes: str = ""
    status: str = ""
    """The status that the member has set for itself."""
    saved: bool = False
    has_left: bool = False
    """Whether this is a temporary member whose agent has ended.

    It is kept for `resume` until its name is taken.
    """
    provider: str | None = None
    arguments: tuple[str, ...] = ()
    folder: str
    branch: str | None = None
    """The branch of the member's own worktree, if it has one."""
    seat: PaneBinding | None = None
    """The member's binding to its pane."""
    activity: Activity = Activity.UNKNOWN
    since: datetime
    """When the present activity began."""
    heard: datetime | None = None
    """When a hook last reported from the present pane."""
    reports_prompts: bool = False
    speaker: Process | None = None
    """The process that runs the member's hooks, to tell them from those of an agent that it has started."""
    turn: Delivery | None = None
    continuations: int = 0
    """How many messages in a row were delivered as a hook's answer."""
    needs_reminder: bool = False


class Stage(StrEnum):
    """How far a request has come. Only `unsent` is ever delivered."""

    UNSENT = "unsent"
    SENT = "sent"
    READ = "read"
    REMINDED = "reminded"


def folded(name: str) -> str:
    """Return the normalised form in which members' names are compared."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFKC", normalize("NFKC", name).casefold())
