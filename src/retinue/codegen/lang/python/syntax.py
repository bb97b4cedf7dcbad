"""Literals, identifiers and docstrings."""

import keyword
from typing import Any

from retinue.codegen.document.model.names import Name
from retinue.codegen.document.model.schemas import Notes
from retinue.codegen.lang.text import LINE_CHARACTERS, prose, quoted

INDENT = "    "
# Spelled out, so that the output does not depend on the Python that generates it.
_BUILT_IN_CLASSES = frozenset(
    """ArithmeticError AssertionError AttributeError BaseException BaseExceptionGroup BlockingIOError
    BrokenPipeError BufferError BytesWarning ChildProcessError ConnectionAbortedError
    ConnectionError ConnectionRefusedError ConnectionResetError DeprecationWarning EOFError
    Ellipsis EncodingWarning EnvironmentError Exception ExceptionGroup False FileExistsError
    FileNotFoundError FloatingPointError FutureWarning GeneratorExit IOError ImportError
    ImportWarning IndentationError IndexError InterruptedError IsADirectoryError KeyError
    KeyboardInterrupt LookupError MemoryError ModuleNotFoundError NameError None
    NotADirectoryError NotImplemented OSError OverflowError PendingDeprecationWarning
    PermissionError ProcessLookupError RecursionError ReferenceError ResourceWarning RuntimeError
    RuntimeWarning StopAsyncIteration StopIteration SyntaxError SyntaxWarning SystemError
    SystemExit TabError TimeoutError True TypeError UnboundLocalError UnicodeDecodeError
    UnicodeEncodeError UnicodeError UnicodeTranslateError UnicodeWarning UserWarning ValueError
    Warning ZeroDivisionError""".split()  # noqa: SIM905
)


def class_name(name: Name, imported: frozenset[str]) -> str:
    """Return a class name, with `_` appended if it is built in or among `imported`.

    No name from the document ends in an underscore, so the suffix causes no new clash.
    """
    return f"{name.pascal}_" if name.pascal in _BUILT_IN_CLASSES or name.pascal in imported else name.pascal


def module_name(name: Name) -> str:
    """Return a module's name, with `_` appended if it is a keyword or would hide its class in the package."""
    return f"{name.snake}_" if keyword.iskeyword(name.snake) or name.snake == name.pascal else name.snake


def literal(value: Any) -> str:
    """Return a JSON value as a Python literal."""
    match value:
        case str():
            return quoted(value)
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return (
                "{" + ", ".join(f"{quoted(name)}: {literal(member)}" for name, member in value.items()) + "}"
            )
    return repr(value)


def union(choices: list[str]) -> str:
    """Join types with `|` for use inside brackets, where a long union may have one member per line."""
    line = " | ".join(choices)
    return line if len(line) < LINE_CHARACTERS or len(choices) < 3 or "\n" in line else "\n| ".join(choices)


def raw_literal(text: str) -> str:
    """Return a string literal, which is raw if that spares escaping backslashes."""
    plain = text.isprintable() and '"' not in text and not text.endswith("\\")
    return f'r"{text}"' if plain and "\\" in text else quoted(text)


def docstring(notes: Notes | None) -> str:
    """Return a docstring for the notes, or an empty string if there is nothing to say."""
    lines = prose(notes) if notes else ()
    if notes and notes.deprecated:
        lines += ("", "Deprecated.") if lines else ("Deprecated.",)
    if not lines:
        return ""
    text = "\n".join(lines).replace("\\", "\\\\")
    if len(lines) > 1:
        text += "\n"
    elif text.endswith('"'):
        text += " "
    return '"""' + text.replace('"""', '\\"\\"\\"') + '"""'
