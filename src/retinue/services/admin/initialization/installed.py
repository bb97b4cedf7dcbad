"""Whether a check can run here with no network, judged from what is installed. Nothing is run."""

import os
import re
import shlex
from base64 import urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import DecodeError, json

from retinue.sandbox.files.places import places
from retinue.services.admin.initialization.tree import RepositoryFiles
from retinue.system.programs import find_program

_PYTHON_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
_NODE_TOOLS = ("npm", "pnpm", "yarn", "bun")
_SHELL_WORD = re.compile(
    r"cd|echo|exit|export|set|test|true|false|printf|source|if|then|else|fi|for|do|done|while|[.:!\[{}]"
)
_ONLINE = re.compile(
    r"(aud|curl|wget|docker|tox|nox|uvx)( .*)?"
    r"|(npm|pnpm|yarn|bun|pip3?|poetry|uv|python3? -m pip) (audit|ci|i|install|dlx|sync|outdated)( .*)?"
)
# What each build tool has downloaded, once it has been used
_DOWNLOADS = {
    "gradlew": "$GRADLE/wrapper/dists",
    "gradle": "$GRADLE/caches",
    "mvnw": "~/.m2/repository",
    "mvn": "~/.m2/repository",
}


class InstalledPrograms:
    def __init__(self, tree: RepositoryFiles, environ: Mapping[str, str]) -> None:
        self._tree = tree
        self._environ = environ

    def python_command(self, folder: PurePosixPath, command: str) -> str:
        """Return a Python tool's command so that it uses the project's environment, whether active or not."""
        tool = command.partition(" ")[0]
        own = list(self._environments(folder))
        for environment in (each for each in own if (each / "bin" / tool).is_file()):
            programs = os.path.relpath(environment / "bin", self._tree.root / folder)
            # As a module, pytest also finds a project that is not installed.
            return f"{programs}/python -m {command}" if tool == "pytest" else f"{programs}/{command}"
        if self._is_in_poetry_environment(folder, tool):
            return f"poetry run {command}"
        found = find_program(tool, self._environ) or ""
        active = (self._environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
        is_active = any(prefix and found.startswith(f"{prefix}/") for prefix in active)
        needs_own = own or any(self._tree.has(folder / lock) for lock in _PYTHON_LOCKS)
        # All but ruff need the project's dependencies, which a program from elsewhere would lack.
        return (
            f".venv/bin/{command}" if needs_own and not (is_active or (found and tool == "ruff")) else command
        )

    def obstacle(self, folder: PurePosixPath, line: str) -> str | None:
        """Return why a shell line cannot run in a folder, if there is a reason."""
        return next(self._obstacles(folder, line, set()), None)

    def _obstacles(self, folder: PurePosixPath, line: str, seen: set[str]) -> Iterator[str]:
        for words in _commands(line):
            program, name = words[0], os.path.basename(words[0])
            if program == "cd":  # What follows runs in a folder that is not known.
                return
            if _ONLINE.fullmatch(" ".join(words)):
                yield f"`{' '.join(words[:2])}` needs the network"
            elif not (_SHELL_WORD.fullmatch(program) or "$" in program or self._has(folder, program)):
                yield f"{program} is not installed"
            elif name in _DOWNLOADS:
                if not (self._environ.get("JAVA_HOME") or self._has(folder, "java")):
                    yield "java is not installed"
                elif not any(map(os.path.isdir, self._places(_DOWNLOADS[name]))):
                    yield f"{name} has downloaded nothing yet"
            elif operands := [word for word in words[1:] if not word.startswith("-")]:
                for inner in self._lines_run_by(folder, words, operands):
                    if inner not in seen:
                        seen.add(inner)
                        yield from self._obstacles(folder, inner, seen)

    def _lines_run_by(self, folder: PurePosixPath, words: list[str], operands: list[str]) -> list[str]:
        """Return the lines that a package's script, a make target or a launcher stands for."""
        program, first = words[0], operands[0]
        if program in ("npx", "bunx", "cross-env"):
            return [shlex.join(words[words.index(first) :])]
        if program == "uv" and first == "run":
            return [f".venv/bin/{tool}" for tool in operands[1:2]]
        if program == "make":
            makefile = "\n".join(self._tree.text(folder / name) for name in ("GNUmakefile", "Makefile"))
            rule = re.search(rf"^{re.escape(first)}[ \t]*:(?!=)([^#\n]*).*((?:\n\t.*)*)", makefile, re.M)
            needed, recipe = rule.groups() if rule else ("", "")
            lines = (line.lstrip("\t@+-") for line in recipe.replace("\\\n", " ").splitlines())
            return [*(f"make {shlex.quote(target)}" for target in needed.split()), *lines]
        if program in _NODE_TOOLS:
            script = operands[1] if first in ("run", "run-script") and operands[1:] else first
            names = [script] if "--ignore-scripts" in words else [f"pre{script}", script, f"post{script}"]
            scripts = self._scripts(folder)
            return [str(scripts[name]) for name in names if name in scripts]
        return []

    def _has(self, folder: PurePosixPath, program: str) -> bool:
        root = self._tree.root
        if "/" in program:
            return os.path.isfile(root / folder / program)
        local = (root / each / "node_modules/.bin" / program for each in (folder, *folder.parents))
        has_own = any(map(os.path.isfile, local))
        # With Plug'n'Play, Yarn keeps the programs in archives.
        is_plugged = program not in _NODE_TOOLS and self._tree.has(PurePosixPath(".pnp.cjs"))
        return has_own or is_plugged or bool(find_program(program, self._environ))

    def _scripts(self, folder: PurePosixPath) -> dict[str, Any]:
        with suppress(DecodeError, RecursionError):
            scripts = json.decode(self._tree.text(folder / "package.json"), type=dict[str, Any]).get(
                "scripts"
            )
            return scripts if isinstance(scripts, dict) else {}
        return {}

    def _environments(self, folder: PurePosixPath) -> Iterator[Path]:
        """Yield the working Python environments in a project's folder, and then in those around it."""
        for place in (folder, *folder.parents):
            for python in sorted((self._tree.root / place).glob("*/bin/python")):
                environment = python.parents[1]
                is_marked = any((environment / name).exists() for name in ("pyvenv.cfg", "conda-meta"))
                if is_marked and python.exists() and re.fullmatch(r"[\w.][\w.-]*", environment.name):
                    yield environment

    def _is_in_poetry_environment(self, folder: PurePosixPath, tool: str) -> bool:
        """Poetry names an environment in its cache after the project's path."""
        key = urlsafe_b64encode(sha256(os.fsencode(self._tree.root / folder)).digest()).decode()[:8]
        caches = map(Path, self._places("$CACHE/pypoetry/virtualenvs"))
        return any(any(cache.glob(f"*-{key}-py*/bin/{tool}")) for cache in caches)

    def _places(self, table: str) -> Iterator[str]:
        return places(table, self._environ.get("HOME") or os.path.expanduser("~"), self._environ)


def _commands(line: str) -> Iterator[list[str]]:
    """Yield the words of each command in a shell line, without the variables that it sets."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):  # An unclosed quotation is for the shell to report.
        for word in (*lexer, ";"):
            if word and not word.strip(";&|"):
                if words and re.match(r"[A-Za-z./$]", words[0]):
                    yield words
                words = []
            elif words or not re.match(r"\w+=", word):
                words.append(word)
