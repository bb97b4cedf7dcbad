"""Allow and deny rules, written as `exec pytest ...`, `write tests/`, `host HOST` and so on."""

import re
import shlex
from functools import cache
from pathlib import PurePosixPath

from msgspec import Struct

from retinue.core.limits import RULE_CHARACTERS
from retinue.core.permissions import http_rules
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.globs import literal, translate
from retinue.core.permissions.hosts import Destination, parse_host_pattern
from retinue.core.permissions.shell import likely_commands, script_of

ANY_ARGUMENTS = "..."
_SUBJECTS = ("read", "write", "exec", "http", "host", "tool")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9_:-]*")
# Allowing any arguments for one of these would allow every program.
_LAUNCHER = re.compile(
    r"(ba|da|z|k|c|fi)?sh|python[\d.]*|node|deno|bun|ruby|perl|php|g?awk|sed|find|env|sudo|doas|su|xargs"
    r"|nice|nohup|setsid|time|timeout|watch|ssh|npx|uvx|busybox"
)
_LAUNCHING_SUBCOMMANDS = ("run", "exec", "x", "dlx", "config")


class Rule(Struct, frozen=True):
    """A parsed rule: its first word, and the words after it."""

    subject: str
    words: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join((self.subject, *self.words))

    def allows(self, effect: Effect, capability: Capability) -> bool:
        """Return whether this allow rule grants the capability for the effect.

        Matching is strict: a command matches word for word, and a path from the workspace's root.
        """
        if self.subject == "tool":
            return self.words == (effect.tool,) and not effect.caution
        if self.subject == "http":
            return effect.request is not None and http_rules.allows(self.words, effect.request)
        if self.subject == "host":
            return capability is Capability.NETWORK and self._covers_host(effect.host)
        if self.subject != capability:
            return False
        if effect.argv is not None:
            if self.words[-1] == ANY_ARGUMENTS:
                return effect.argv[: len(self.words) - 1] == self.words[:-1]
            return effect.argv == self.words
        if effect.caution:
            return literal(effect.path or "") == self.words[0]
        return _covers(self.words[0], effect.path)

    def denies(self, effect: Effect) -> bool:
        """Return whether this deny rule matches the effect.

        Matching is broad: a program matches in any folder or inside a shell line, and a name at any depth.
        """
        if self.subject == "tool":
            operation = effect.request.operation if effect.request else None
            return self.words[0] in (effect.tool, operation)
        if self.subject == "http":
            return effect.request is not None and http_rules.denies(self.words, effect.request)
        if self.subject == "host":
            origin = Destination.of_url(effect.request.origin) if effect.request else None
            return self._covers_host(str(origin) if origin else effect.host)
        if self.subject not in effect.capabilities:
            return False
        if effect.argv is not None:
            words = self.words[:-1] if self.words[-1] == ANY_ARGUMENTS else self.words
            commands = [effect.argv, *likely_commands(script_of(effect.argv) or "")]
            return any(_without_folder(argv[: len(words)]) == _without_folder(words) for argv in commands)
        glob = self.words[0].casefold()
        anchored = "/" in glob.rstrip("/") or glob == "."
        path = None if effect.path is None else effect.path.casefold()
        return _covers(glob if anchored else f"**/{glob}", path)

    def _covers_host(self, host: str | None) -> bool:
        return host is not None and parse_host_pattern(self.words[0]).covers(Destination.parse(host))


@cache
def parse_rule(text: str) -> Rule:
    """Parse a rule, or raise `ValueError` with the problem."""
    subject, *words = shlex.split(text) or [""]
    if subject not in _SUBJECTS or not words:
        examples = (
            "`exec pytest ...`, `write tests/`, `read .env`, `http GET URL`, `host HOST` or `tool NAME`"
        )
        raise ValueError(f"a rule looks like {examples}")
    if subject == "http":
        http_rules.check(tuple(words))
    elif subject != "exec" and len(words) > 1:
        raise ValueError(f"`{subject}` takes one word, so quote a name that holds spaces")
    if subject == "host":
        parse_host_pattern(words[0])
    if subject in ("read", "write") and (words[0][:1] in "/~" or ".." in words[0].split("/")):
        raise ValueError("a rule's path is relative to the workspace and stays inside it")
    if subject != "exec" and len(words[-1]) > RULE_CHARACTERS:
        raise ValueError(f"a rule's path has at most {RULE_CHARACTERS} characters")
    return Rule(subject, tuple(words))


def host_rule(pattern: str) -> str:
    """Return the rule for a host pattern."""
    return str(Rule("host", (pattern,)))


def rebase_rule(prefix: str, text: str) -> str | None:
    """Rewrite an allow rule for a repository's root so that it applies to the workspace in `prefix`.

    The result never allows more. It is None if the rule does not apply there.
    """
    rule = parse_rule(text)
    if not prefix or rule.subject not in ("read", "write"):
        return text
    glob, folder = str(PurePosixPath(rule.words[0])), literal(prefix)
    if glob.startswith(folder):
        return str(Rule(rule.subject, (glob.removeprefix(folder),)))
    if _covers(glob, prefix):
        return str(Rule(rule.subject, ("**",)))
    return text if glob.startswith("**/") else None


def suggest_rule(effect: Effect) -> Rule | None:
    """Return an allow rule to suggest to a person, which covers this call and similar ones."""
    if effect.parts:
        changing = [part for part in effect.parts if part.caution or not part.harmless]
        rules = set(map(suggest_rule, changing or effect.parts))
        return rules.pop() if len(rules) == 1 else None
    if (effect.path or "").startswith("/") or (effect.caution and not effect.path):
        return None
    if effect.request:
        words = http_rules.suggestion(effect.request, is_safe=effect.harmless)
        return Rule("http", words) if len(words[1]) <= RULE_CHARACTERS else None
    if effect.host:
        return Rule("host", (effect.host.removesuffix(":443"),))
    if effect.argv is not None:
        return None if ANY_ARGUMENTS in effect.argv else Rule("exec", _command_words(effect.argv))
    if effect.path is None:
        return Rule("tool", (effect.tool,))
    folder = str(PurePosixPath(effect.path).parent)
    place = effect.path if effect.caution or folder == "." else f"{folder}/"
    subject = "write" if Capability.WRITE in effect.capabilities else "read"
    return Rule(subject, (literal(place),)) if len(literal(place)) <= RULE_CHARACTERS else None


def _command_words(argv: tuple[str, ...]) -> tuple[str, ...]:
    program = PurePosixPath(argv[0]).name
    if program.startswith("python") and argv[1:2] == ("-m",) and len(argv) > 2:
        return (*argv[:3], ANY_ARGUMENTS)
    if _LAUNCHER.fullmatch(program):
        return argv
    if len(argv) > 1 and argv[1] in _LAUNCHING_SUBCOMMANDS:
        return argv
    if len(argv) > 1 and _SUBCOMMAND.fullmatch(argv[1]):
        return (*argv[:2], ANY_ARGUMENTS)
    # Options before git's subcommand say nothing of what it will do.
    return argv if program == "git" else (argv[0], ANY_ARGUMENTS)


def _without_folder(argv: tuple[str, ...]) -> tuple[str, ...]:
    return (PurePosixPath(argv[0]).name, *argv[1:]) if argv else ()


def _covers(glob: str, path: str | None) -> bool:
    """Return whether the glob matches the path or a folder above it."""
    if path is None:
        return False
    place = PurePosixPath(path)
    return any(_pattern(glob).fullmatch(str(name)) for name in (place, *place.parents[:-1]))


@cache
def _pattern(glob: str) -> re.Pattern[str]:
    normal = str(PurePosixPath(glob))
    return re.compile(translate("**" if normal == "." else normal), re.DOTALL)
