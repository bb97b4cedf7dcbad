"""The state of the traffic with a server, which both transports share."""

from retinue.tools.mcp import limits
from retinue.tools.text import clip


class ServerFailure(Exception):
    """A server's failure. `problem` completes a sentence after its name, as in "exited with status 1"."""

    def __init__(self, problem: str, *, in_doubt: bool = False) -> None:
        super().__init__(problem)
        self.problem = problem
        self.in_doubt = in_doubt
        """Whether a call may have taken effect."""


class TrafficMonitor:
    """Counts what a server sends against the limits, and records why its connection failed."""

    def __init__(self) -> None:
        self.problem: str | None = None
        """Why the connection is unusable, if it is. The first reason is kept."""
        self.status: int | None = None
        """The HTTP status of the latest request, if there is one."""
        self.stderr = b""
        self._bytes = self._messages = 0

    def begin_request(self) -> None:
        self.status = None
        self._bytes = self._messages = 0

    def fail(self, problem: str) -> None:
        self.problem = self.problem or problem

    def count(self, size: int, messages: int) -> None:
        self._bytes += size
        self._messages += messages
        if self._bytes > limits.RECEIVED_BYTES:
            self.fail(f"sent more than {limits.RECEIVED_BYTES:,} bytes at once")
        if self._messages > limits.RECEIVED_MESSAGES:
            self.fail(f"sent more than {limits.RECEIVED_MESSAGES:,} messages at once")

    def record_stderr(self, text: bytes) -> None:
        # Far more is kept than is shown, so that a secret is still whole when it is hidden.
        self.stderr = (self.stderr + text)[-16 * limits.QUOTED_BYTES :]


def quoted(text: str) -> str:
    """Return a server's text as one short line. Secrets must already be hidden."""
    return clip(" ".join(text[: 4 * limits.QUOTED_BYTES].split()), limits.QUOTED_BYTES).rstrip(".")
