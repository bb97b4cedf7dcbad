"""One turn of Claude Code and of Codex, through `retinue ask` and by their own one-shot commands."""

import json
import os
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import BenchmarkError
from benchmarks.folders import CHECKOUT
from benchmarks.installs import install_packages, install_retinue
from benchmarks.measure import interleave, measure
from benchmarks.report import RETINUE, Result, Row, Table, Target
from tests.support.agents import SET_UP, script
from tests.support.model_server import ModelServer, say
from tests.support.project import Project

_PACKAGES = ("@anthropic-ai/claude-code", "@openai/codex", "node")
_PINS = json.loads((CHECKOUT / "tests/agents/package.json").read_text())["devDependencies"]
_BARE = {"claude": ["--print"], "codex": ["exec"]}
_PROMPT, _ANSWER = "What is the price?", "It is 42."


def install_agents() -> Path:
    """Returns the folder of their commands."""
    return install_packages("agents", {name: _PINS[name] for name in _PACKAGES}) / ".bin"


def run(scratch: Path, *, quick: bool) -> Table:
    programs, retinue, rows = install_agents(), install_retinue() / "retinue", []
    with ModelServer(script(say(_ANSWER)), record=False) as server:
        project = Project(scratch, server)
        project.environ["PATH"] = f"{programs}{os.pathsep}{os.defpath}"
        for name, arguments in _BARE.items():
            SET_UP[name](project)
            contenders = {
                RETINUE: partial(_seconds, project, [retinue, "ask", name, _PROMPT]),
                "Bare": partial(_seconds, project, [programs / name, *arguments, _PROMPT]),
            }
            for warm_up in contenders.values():
                warm_up()
            seconds = interleave(name, contenders, 3 if quick else 21)
            added = median(ours - bare for ours, bare in zip(*seconds.values(), strict=True))
            rows.append(
                Row(f"`{name}`, one turn, s", seconds, Result(added, " s", "added"), Target(most=0.4))
            )
    return Table("Other agents", rows, f"With {', '.join(f'{name} {_PINS[name]}' for name in _PACKAGES)}.")


def _seconds(project: Project, command: list[str | Path]) -> float:
    turn = measure(command, cwd=project.root, home=project.home, variables=project.environ)
    if turn.stdout.strip() != _ANSWER:
        raise BenchmarkError(f"{command[0]} printed:\n{turn.stdout}")
    return turn.wall_seconds
