"""What both transports know of the traffic with a server."""

from retinue.tools.mcp import limits
from retinue.tools.text import clip


class ServerFailure(Exception):
    """`problem` goes on from the server's name, as in "exited with status 1"."""

    def __init__(self, problem: str, *, in_doubt: bool = False) -> None:
        super().__init__(problem)
        self.problem = problem
        self.in_doubt = in_doubt
        """Whether a call may have taken effect."""


class TrafficMonitor:
    def __init__(self) -> None:
        self.fault: str | None = None
        """Why the link is of no more use. The first reason stands."""
        self.status: int | None = None
        """Over HTTP, that of the latest request."""
        self.stderr = b""
        self._bytes = self._messages = 0

    def begin_request(self) -> None:
        self.status = None
        self._bytes = self._messages = 0

    def fail(self, fault: str) -> None:
        self.fault = self.fault or fault

    def count(self, size: int, messages: int) -> None:
        self._bytes += size
        self._messages += messages
        if self._bytes > limits.RECEIVED_BYTES:
            self.fail(f"sent more than {limits.RECEIVED_BYTES:,} bytes at once")
        if self._messages > limits.RECEIVED_MESSAGES:
            self.fail(f"sent more than {limits.RECEIVED_MESSAGES:,} messages at once")

    def overhear(self, text: bytes) -> None:
        # Far more than is shown, so that a secret is whole when it is hidden.
        self.stderr = (self.stderr + text)[-16 * limits.QUOTED_BYTES :]


def quoted(text: str) -> str:
    """A server's words, short and on one line. Hide secrets first."""
    return clip(" ".join(text[: 4 * limits.QUOTED_BYTES].split()), limits.QUOTED_BYTES).rstrip(".")
