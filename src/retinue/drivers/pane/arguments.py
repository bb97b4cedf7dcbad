"""Parses a program's command line as the program does, to tell its options from a first prompt."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, NoReturn

from retinue.core.errors import UsageError
from retinue.core.team.adapter import LaunchConfig

_RUNTIMES = ("node", "nodejs", "bun")


class Argument(NamedTuple):
    option: str
    """The option's name, which is empty for a prompt."""
    values: Sequence[str]
    words: Sequence[str]


class Grammar(NamedTuple):
    """A program's options. Each field holds names separated by spaces."""

    flags: str
    one_value: str
    """The options that take at most one value."""
    many_values: str
    prompt_options: str
    """The options that belong to the first prompt."""
    session_options: str
    """The options and commands that choose a conversation, or a folder for it."""
    incompatible: str
    """The options and commands that would leave no hook, no MCP server or no input box."""

    def read(self, config: LaunchConfig) -> list[Argument]:
        """Parse the user's arguments, leaving out the first prompt unless this is the first launch."""
        arguments = list(self._split(config.arguments))
        if config.session is None:
            return arguments
        return [each for each in arguments if each.option not in ("", *self.prompt_options.split())]

    def _split(self, words: Sequence[str]) -> Iterator[Argument]:
        while words and words[0] != "--":
            argument = self._first(words)
            yield argument
            words = words[len(argument.words) :]
        if words:
            yield Argument("", words[1:], words)

    def _first(self, words: Sequence[str]) -> Argument:
        word = words[0]
        if not _is_option(word):
            self._check_allowed(word)
            return Argument("", [word], [word])
        option, _, attached = word.partition("=")
        if not word.startswith("--") and len(option) > 2:
            self._refuse_cluster(words)
        self._check_allowed(option)
        if word != option:
            return Argument(option, [attached], [word])
        following = list(takewhile(_is_value, words[1:]))
        if option in self.flags.split() and following[:1] not in (["true"], ["false"]):
            following = []
        if following and option not in f"{self.one_value} {self.many_values}".split():
            message = f"Retinue cannot tell whether `{following[0]}` is a prompt or the value of `{option}`."
            raise UsageError("bad_usage", message, f"Write `{option}=VALUE`, or put the prompt first.")
        values = following if option in self.many_values.split() else following[:1]
        return Argument(option, values, [word, *values])

    def _refuse_cluster(self, words: Sequence[str]) -> NoReturn:
        """Refuse `-ab`, since programs differ on whether it is two options or one with its value."""
        self._check_allowed(words[0][:2])
        raise UsageError(
            "bad_usage",
            f"Retinue cannot read `{words[0]}`.",
            "Write each option and value as its own word.",
        )

    def _check_allowed(self, word: str) -> None:
        if word in self.session_options.split():
            hint = "Retinue tracks both for a member. See `retinue team resume` and `team launch --worktree`."
            raise UsageError("bad_usage", f"`{word}` would choose another conversation or folder.", hint)
        if word in self.incompatible.split():
            raise incompatible_error(word)


def incompatible_error(argument: str) -> UsageError:
    hint = "Leave it out, or start the program yourself and run `retinue team name NAME`."
    return UsageError("bad_usage", f"With `{argument}`, Retinue could not follow or reach the member.", hint)


def words_of(arguments: Sequence[Argument]) -> list[str]:
    return [word for argument in arguments for word in argument.words]


def runs_program(argv: Sequence[str], program: str) -> bool:
    """Return whether `argv` runs the program, directly or as the script of a JavaScript runtime."""
    names = [os.path.splitext(os.path.basename(word))[0].lstrip(".") for word in argv if _is_value(word)]
    return names[:1] == [program] or (names[1:2] == [program] and names[0] in _RUNTIMES)


def _is_option(word: str) -> bool:
    return bool(re.match(r"-[^\s=]+(=|$)", word))


def _is_value(word: str) -> bool:
    return not _is_option(word)
