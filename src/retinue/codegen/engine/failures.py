"""What the manifest says of an exception in a generator. It is the same on every machine."""

import os
import sys
from typing import NamedTuple

from retinue.codegen.engine.manifest import Outcome
from retinue.codegen.engine.projection import NotSupported

# The innermost frames that a traceback keeps
_FRAMES = 40
_CODEGEN = os.path.dirname(os.path.dirname(__file__)) + os.sep


class GeneratorFailure(NamedTuple):
    outcome: Outcome
    message: str
    traceback: str = ""


def failure(error: BaseException) -> GeneratorFailure:
    """A plain `ValueError` is a generator's own words. A stock generator's needs no traceback."""
    if isinstance(error, NotSupported):
        return GeneratorFailure("not_supported", str(error))
    from traceback import extract_tb, format_exception_only, format_list

    frames = [each for each in extract_tb(error.__traceback__, -_FRAMES) if each.filename[:7] != "<frozen"]
    theirs = [index for index, frame in enumerate(frames) if _is_foreign(frame.filename)]
    is_worded = type(error) is ValueError and bool(str(error))
    message = portable(str(error) if is_worded else f"{type(error).__name__}: {error}")
    if is_worded and not theirs:
        return GeneratorFailure("error", message)
    # A syntax error has no frame of its own.
    first = theirs[0] if theirs else len(frames) if isinstance(error, SyntaxError) else 0
    # As tuples, frames lose the carets that differ between versions of Python.
    shown = [(each.filename, each.lineno or 0, each.name, each.line) for each in frames[first:]]
    lines = ["Traceback (most recent call last):\n", *format_list(shown), *format_exception_only(error)]
    return GeneratorFailure("error", message, portable("".join(lines).rstrip()))


def portable(text: str) -> str:
    """Paths start where Python's imports do, and whatever is not Unicode is escaped."""
    for root in sorted(sys.path, key=len, reverse=True):
        if os.path.isabs(root) and root != os.sep:
            text = text.replace(root + os.sep, "")
    return text.encode(errors="backslashreplace").decode()


def _is_foreign(file: str) -> bool:
    return not file.startswith((_CODEGEN, os.path.join(os.path.dirname(os.__file__), "importlib")))
