"""Describing a generator's exception for the manifest, in the same words on every machine."""

import os
import sys
from typing import NamedTuple

from retinue.codegen.engine.manifest import Outcome
from retinue.codegen.engine.projection import NotSupported

# A traceback keeps this many of the innermost frames.
_FRAMES = 40
_CODEGEN = os.path.dirname(os.path.dirname(__file__)) + os.sep


class GeneratorFailure(NamedTuple):
    outcome: Outcome
    message: str
    traceback: str = ""


def failure(error: BaseException) -> GeneratorFailure:
    """Describe an exception that a generator raised.

    A plain `ValueError` carries the generator's own message, and needs no traceback if a stock generator
    raised it.
    """
    if isinstance(error, NotSupported):
        return GeneratorFailure("not_supported", str(error))
    from traceback import extract_tb, format_exception_only, format_list

    frames = [each for each in extract_tb(error.__traceback__, -_FRAMES) if each.filename[:7] != "<frozen"]
    plugin_frames = [index for index, frame in enumerate(frames) if _is_plugin_file(frame.filename)]
    is_own_message = type(error) is ValueError and bool(str(error))
    message = portable(str(error) if is_own_message else f"{type(error).__name__}: {error}")
    if is_own_message and not plugin_frames:
        return GeneratorFailure("error", message)
    if plugin_frames:
        first = plugin_frames[0]
    elif isinstance(error, SyntaxError):  # it has no frame of its own
        first = len(frames)
    else:
        first = 0
    # As tuples, frames lose the carets that differ between versions of Python.
    shown = [(each.filename, each.lineno or 0, each.name, each.line) for each in frames[first:]]
    lines = ["Traceback (most recent call last):\n", *format_list(shown), *format_exception_only(error)]
    return GeneratorFailure("error", message, portable("".join(lines).rstrip()))


def portable(text: str) -> str:
    """Make the paths in a text relative to Python's import path, and escape what is not valid Unicode."""
    for root in sorted(sys.path, key=len, reverse=True):
        if os.path.isabs(root) and root != os.sep:
            text = text.replace(root + os.sep, "")
    return text.encode(errors="backslashreplace").decode()


def _is_plugin_file(file: str) -> bool:
    return not file.startswith((_CODEGEN, os.path.join(os.path.dirname(os.__file__), "importlib")))
