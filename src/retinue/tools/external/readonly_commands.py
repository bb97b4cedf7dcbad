"""Recognizes commands that only read files. A provider with no tool for reading uses these instead."""

import re
from typing import NamedTuple

from retinue.core.permissions.shell import Argv


class ReadPaths(NamedTuple):
    """The paths that a command reads."""

    names: tuple[str, ...] = ()
    """The folders and files of which the command shows only names."""
    contents: tuple[str, ...] = ()
    """The folders and files whose contents the command reads."""


class _SafeOptions(NamedTuple):
    """The options of a program that are known to be harmless."""

    switches: str = ""
    valued: str = ""
    """The short options that take a value."""
    long: str = ""
    long_valued: str = ""


_CONTEXT = "after-context before-context context max-count regexp"
_MATCHING = (
    "line-number ignore-case fixed-strings files-with-matches count word-regexp invert-match only-matching"
)
_SAFE_OPTIONS = {
    "cat": _SafeOptions("nbAvEsT"),
    "head": _SafeOptions("0123456789qv", "nc"),
    "tail": _SafeOptions("0123456789qv", "nc"),
    "nl": _SafeOptions("", "bwsv"),
    "wc": _SafeOptions("lwcm"),
    "ls": _SafeOptions("1aAlhRtrSdFp"),
    "sort": _SafeOptions("nrufhV"),
    "grep": _SafeOptions(
        "nirlLcvwxoEFPHhIsq", "ABCme", f"{_MATCHING} recursive", f"{_CONTEXT} include exclude exclude-dir"
    ),
    "rg": _SafeOptions(
        "niSslcvwxoFPHIUq",
        "ABCmegtTM",
        f"{_MATCHING} files hidden no-heading smart-case",
        f"{_CONTEXT} glob type max-depth color",
    ),
}
_FIND_TESTS = frozenset({"-name", "-iname", "-path", "-ipath", "-type", "-maxdepth", "-mindepth"})
_FIND_WORDS = frozenset({"-not", "-o", "-a", "-print", "-prune", "(", ")", "!"})


def paths_read_by(argv: Argv) -> ReadPaths | None:
    """Return the paths that a command reads, or None if it might do anything else."""
    program, *words = argv
    if argv == ("pwd",):
        return ReadPaths()
    if program == "sed":
        is_range = len(words) >= 2 and words[0] == "-n" and re.fullmatch(r"\d+(,(\d+|\$))?p", words[1])
        return ReadPaths(contents=tuple(words[2:])) if is_range and _are_names(words[2:]) else None
    if program == "find":
        return _paths_read_by_find(words)
    if program not in _SAFE_OPTIONS or not (parsed := _parse(words, _SAFE_OPTIONS[program])):
        return None
    options, operands = parsed
    if program == "ls" or "files" in options:
        return ReadPaths(names=operands or (".",))
    if program in ("grep", "rg"):
        operands = operands if options & {"e", "regexp"} else operands[1:]
        if not operands and (program == "rg" or options & {"r", "recursive"}):
            operands = (".",)
    return ReadPaths(contents=operands)


def _parse(words: list[str], safe: _SafeOptions) -> tuple[set[str], tuple[str, ...]] | None:
    """Return a command's options and operands, or None if an option is not known to be harmless."""
    options: set[str] = set()
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            name, equals, _ = word[2:].partition("=")
            if name not in safe.long_valued.split() and (equals or name not in safe.long.split()):
                return None
            options.add(name)
            if name in safe.long_valued.split() and not equals:
                next(rest, None)
        elif word.startswith("-") and word != "-":
            letters = word[1:].lstrip(safe.switches)
            if letters and letters[0] not in safe.valued:
                return None
            options.update(word[1 : len(word) - len(letters) + 1])
            if len(letters) == 1:
                next(rest, None)
        else:
            operands.append(word)
    return options, tuple(operands)


def _paths_read_by_find(words: list[str]) -> ReadPaths | None:
    start = next((index for index, word in enumerate(words) if word[:1] in "-(!"), len(words))
    rest = iter(words[start:])
    for word in rest:
        if word in _FIND_TESTS:
            next(rest, None)
        elif word not in _FIND_WORDS:
            return None
    return ReadPaths(names=tuple(words[:start]) or (".",))


def _are_names(words: list[str]) -> bool:
    return not any(word.startswith("-") for word in words)
