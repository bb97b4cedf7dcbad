"""Commands that only look at files. A provider with no tool for reading uses these instead."""

import re
from typing import NamedTuple

from retinue.core.permissions.shell import Argv


class Look(NamedTuple):
    names: tuple[str, ...] = ()
    """Folders and files of which it shows only names."""
    contents: tuple[str, ...] = ()


class _Usage(NamedTuple):
    """Only these options are known to be harmless."""

    switches: str = ""
    valued: str = ""
    """Letters that take a value."""
    long: str = ""
    long_valued: str = ""


_CONTEXT = "after-context before-context context max-count regexp"
_MATCHING = (
    "line-number ignore-case fixed-strings files-with-matches count word-regexp invert-match only-matching"
)
_USAGES = {
    "cat": _Usage("nbAvEsT"),
    "head": _Usage("0123456789qv", "nc"),
    "tail": _Usage("0123456789qv", "nc"),
    "nl": _Usage("", "bwsv"),
    "wc": _Usage("lwcm"),
    "ls": _Usage("1aAlhRtrSdFp"),
    "sort": _Usage("nrufhV"),
    "grep": _Usage(
        "nirlLcvwxoEFPHhIsq", "ABCme", f"{_MATCHING} recursive", f"{_CONTEXT} include exclude exclude-dir"
    ),
    "rg": _Usage(
        "niSslcvwxoFPHIUq",
        "ABCmegtTM",
        f"{_MATCHING} files hidden no-heading smart-case",
        f"{_CONTEXT} glob type max-depth color",
    ),
}
_FIND_TESTS = frozenset({"-name", "-iname", "-path", "-ipath", "-type", "-maxdepth", "-mindepth"})
_FIND_WORDS = frozenset({"-not", "-o", "-a", "-print", "-prune", "(", ")", "!"})


def look_of(argv: Argv) -> Look | None:
    """What a command looks at, or None if it might do anything else."""
    program, *words = argv
    if argv == ("pwd",):
        return Look()
    if program == "sed":
        is_range = len(words) >= 2 and words[0] == "-n" and re.fullmatch(r"\d+(,(\d+|\$))?p", words[1])
        return Look(contents=tuple(words[2:])) if is_range and _are_names(words[2:]) else None
    if program == "find":
        return _look_of_find(words)
    if program not in _USAGES or not (parsed := _parse(words, _USAGES[program])):
        return None
    options, operands = parsed
    if program == "ls" or "files" in options:
        return Look(names=operands or (".",))
    if program in ("grep", "rg"):
        operands = operands if options & {"e", "regexp"} else operands[1:]
        return Look(contents=operands or (".",) * bool(program == "rg" or options & {"r", "recursive"}))
    return Look(contents=operands)


def _parse(words: list[str], usage: _Usage) -> tuple[set[str], tuple[str, ...]] | None:
    options: set[str] = set()
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            name, equals, _ = word[2:].partition("=")
            if name not in usage.long_valued.split() and (equals or name not in usage.long.split()):
                return None
            options.add(name)
            if name in usage.long_valued.split() and not equals:
                next(rest, None)
        elif word.startswith("-") and word != "-":
            letters = word[1:].lstrip(usage.switches)
            if letters and letters[0] not in usage.valued:
                return None
            options.update(word[1 : len(word) - len(letters) + 1])
            if len(letters) == 1:
                next(rest, None)
        else:
            operands.append(word)
    return options, tuple(operands)


def _look_of_find(words: list[str]) -> Look | None:
    start = next((index for index, word in enumerate(words) if word[:1] in "-(!"), len(words))
    rest = iter(words[start:])
    for word in rest:
        if word in _FIND_TESTS:
            next(rest, None)
        elif word not in _FIND_WORDS:
            return None
    return Look(names=tuple(words[:start]) or (".",))


def _are_names(words: list[str]) -> bool:
    return not any(word.startswith("-") for word in words)
