"""Showing untrusted text on a terminal, and reading the user's answer."""

import os
import re
import sys

# Control characters, and those that reorder or hide text. Joiners stay, since some languages need them.
_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\xad"
_UNSAFE += "\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f"


def visible(text: str) -> str:
    """Escape the characters that could move the cursor or disguise the text."""
    return text if text.isprintable() else re.sub(f"[{_UNSAFE}]", lambda found: ascii(found[0])[1:-1], text)


def visible_line(text: str) -> str:
    """Escape text as `visible` does, and also its newlines and tabs."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def is_interactive() -> bool:
    """Return whether standard input is a terminal that this process may read. A pipe never counts."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        # It is not the controlling terminal, so there is no foreground to be in.
        return True


async def read_answer(question: str) -> str | None:
    """Ask a question and return the line typed after it appeared, or None at the end of input.

    The wait can be cancelled.
    """
    import asyncio
    import termios

    terminal = sys.stdin.fileno()
    termios.tcflush(terminal, termios.TCIFLUSH)
    print(question, end="", file=sys.stderr, flush=True)
    loop = asyncio.get_running_loop()
    typed = asyncio.Event()
    line = b""
    loop.add_reader(terminal, typed.set)
    try:
        await typed.wait()
        line = os.read(terminal, 4096)
    except OSError:
        return None
    finally:
        loop.remove_reader(terminal)
        if not line.endswith(b"\n") and os.isatty(terminal):
            termios.tcflush(terminal, termios.TCIFLUSH)
            print(file=sys.stderr)
    return line.decode(errors="replace").strip() if line.endswith(b"\n") else None
