"""What a command printed, within a limit."""

from typing import NamedTuple


class OutputExcerpt:
    """The first and last bytes of a stream, `limit` in all, and how many were omitted between them."""

    def __init__(self, limit: int) -> None:
        self.head = bytearray()
        self.tail = bytearray()
        self.omitted = 0
        self._limit = limit

    def add(self, chunk: bytes) -> None:
        room = self._limit // 2 - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        if (excess := len(self.head) + len(self.tail) - self._limit) > 0:
            del self.tail[:excess]
            self.omitted += excess

    def start(self) -> bytes:
        """Return the bytes from the start of the stream up to the first omission."""
        return bytes(self.head if self.omitted else self.head + self.tail)

    def text(self) -> str:
        gap = f"\n[{self.omitted:,} bytes omitted]\n" if self.omitted else ""
        return (self.head + gap.encode() + self.tail).decode(errors="replace")


class Captured(NamedTuple):
    status: int | None
    """The exit status, which is negative for a signal and None after a timeout."""
    output: OutputExcerpt
    errors: OutputExcerpt
    """Standard error, which is empty if it was interleaved with the output."""
