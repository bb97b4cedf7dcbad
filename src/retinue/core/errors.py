"""Errors whose messages are written for the user."""

import sys
from collections.abc import Iterable


class RetinueError(Exception):
    """A failure with a stable `code`, its cause and place in `message`, and the next step in `hint`."""

    exit_code = 1

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class UsageError(RetinueError):
    """The request or the settings are wrong."""

    exit_code = 2


class NotFoundError(RetinueError):
    """The run, approval, agent or other thing that was named does not exist."""

    exit_code = 3


class ConflictError(RetinueError):
    """The request conflicts with the current state, as when its run has already ended."""

    exit_code = 5


class ForbiddenError(RetinueError):
    """The caller's token does not allow the request."""


class StorageError(RetinueError):
    """The ledger or the state folder cannot be used."""


def extra_missing(extra: str, purpose: str, error: ImportError) -> UsageError:
    """Return the error for a feature whose optional dependencies are not installed."""
    return UsageError("extra_missing", f"{purpose} needs `{error.name or extra}`.", how_to_add(extra))


def how_to_add(extra: str) -> str:
    """Return a hint for adding an extra with the installer that made this environment.

    pipx and uv need `--force`, or they leave an existing installation unchanged.
    """
    installers = {"/pipx/venvs/": "pipx install --force", "/uv/tools/": "uv tool install --force"}
    installer = next((command for mark, command in installers.items() if mark in sys.prefix), "pip install")
    return f"In Retinue's clone, run `{installer} '.[{extra}]'`, with any other extras that you use."


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint that names the closest known word, or lists them all if none is close."""
    from difflib import get_close_matches

    choices = sorted(known)
    folded = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), folded, n=1):
        return f"Did you mean `{folded[nearest[0]]}`?"
    return f"Choose from: {', '.join(choices)}."
