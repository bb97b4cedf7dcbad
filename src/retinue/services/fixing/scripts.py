"""Finding the files that a check runs as programs, through shells, `make` and package scripts."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

_INTERPRETERS = frozenset(
    {"sh", "bash", "zsh", "source", ".", "python", "node", "tsx", "ts-node", "ruby", "perl"}
)
_TEST_RUNNERS = frozenset({"unittest", "pytest", "jest", "vitest", "mocha", "tape", "ava", "rspec", "bats"})
_PACKAGE_MANAGERS = frozenset({"npm", "pnpm", "yarn", "bun"})
_RECIPE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_RULE = re.compile(r"^([^\s:#=][^:#=\n]*):(?!=)(.*)((?:\n(?:[ \t].*)?)*)", re.M)
_MOST_SCRIPTS = 200


def check_programs(commands: Iterable[str], read: Callable[[str], str] = lambda _: "") -> set[str]:
    """Return the workspace's files that checks may run, or that may shadow what they run.

    `read` returns a file's text, or nothing. What a check only looks at, as a linter does, is not among them.
    """
    found: set[str] = set()
    pending = [(".", command) for command in commands]
    seen: set[tuple[str, str]] = set()
    while pending and len(seen) < _MOST_SCRIPTS:
        if (script := pending.pop()) in seen:
            continue
        seen.add(script)
        folder, text = script
        for line in re.split(r"[;&|\n()`]", text.replace("\\\n", " ").replace("$(MAKE)", "make")):
            words = re.sub(r"""["']""", " ", line).lstrip(" \t@-").split()
            if "cd" in words[:-1]:
                folder = posixpath.normpath(posixpath.join(folder, words[words.index("cd") + 1]))
            for name in _programs(words):
                found.add(path := posixpath.normpath(posixpath.join(folder, name)))
                if path.endswith((".sh", ".bash")) or ("/" in name and not posixpath.splitext(path)[1]):
                    pending.append((folder, read(path)))
            pending += [(folder, recipe) for recipe in _recipes(words, folder, read)]
    return found


def _programs(words: Sequence[str]) -> Iterator[str]:
    words = [word for word in words if not re.match(r"\w+=", word)]
    if words and words[0].startswith("#"):
        return
    yield from words[:1]
    for index, word in enumerate(words):
        name, flag = posixpath.basename(word).rstrip("0123456789.") or word, words[index + 1 : index + 2]
        arguments = [each for each in words[index + 1 :] if not each.startswith("-")]
        if name in _TEST_RUNNERS:
            yield from (each.partition("::")[0] for each in arguments)
        elif name in _INTERPRETERS and arguments and (index == 0 or word != "."):
            script = arguments[0].replace(".", "/") if flag == ["-m"] else arguments[0]
            yield from (script, f"{script}.py", f"{script}/__main__.py")


def _recipes(words: Sequence[str], folder: str, read: Callable[[str], str]) -> Iterator[str]:
    """Yield the command lines of the targets or package scripts that a command names."""
    for index, word in enumerate(words):
        names = [each for each in words[index + 1 :] if not each.startswith("-")]
        if word in _PACKAGE_MANAGERS:
            with suppress(ValueError, LookupError, TypeError):
                scripts = json.loads(read(f"{folder}/package.json"))["scripts"]
                wanted = (hook + name for name in names for hook in ("pre", "", "post"))
                yield from (str(scripts[name]) for name in wanted if name in scripts)
        for file in _RECIPE_FILES.get(word, ()):
            rules = [rule for rule in _RULE.findall(read(f"{folder}/{file}")) if not rule[0].startswith(".")]
            for targets, needs, recipe in rules if names else rules[:1]:
                if not names or not set(names).isdisjoint(targets.split()):
                    yield recipe
                    yield f"{word} {needs}" if needs.strip() else ""
