"""Starting a command in Retinue's sandbox and in srt's, and what the sandbox adds to a turn."""

import json
import os
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import BenchmarkError
from benchmarks.installs import install_packages, install_programs, install_retinue
from benchmarks.measure import interleave, measure
from benchmarks.providers import install_agents
from benchmarks.report import RETINUE, Result, Row, Table, Target, lead
from tests.support.agents import SET_UP, script, shell
from tests.support.model_server import ModelServer, say
from tests.support.project import Project

_SRT, _VERSION = "@anthropic-ai/sandbox-runtime", "0.0.84"
_SETTINGS = {
    "network": {"allowedDomains": ["example.com"], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}
_COMMANDS, _FILES_PER_FOLDER = 30, 10


def run(scratch: Path, *, quick: bool) -> Table:
    modules, programs = install_packages("srt", {_SRT: _VERSION}), install_retinue()
    helpers = install_programs("srt-programs", "bubblewrap", "ripgrep", "socat")
    repeats = 3 if quick else 21
    with ModelServer(script(shell("claude", "true"), say("Done.")), record=False) as server:
        project = Project(scratch, server)
        project.environ["PATH"] = os.pathsep.join([str(install_agents()), str(helpers), os.defpath])
        rows = [_turn(project, programs / "retinue", repeats)]
    for files in (100, 1000 if quick else 20_000):
        for number in range(files):
            project.write(f"src/{number // _FILES_PER_FOLDER}/{number}.py", "")
        rows += _commands(project, programs / "python", modules, files, repeats // 2)
    return Table("The sandbox", rows, f"With srt {_VERSION}.")


def _turn(project: Project, retinue: Path, repeats: int) -> Row:
    def seconds(settings: str) -> float:
        project.configure(settings)
        command = [retinue, "ask", "claude", "Go.", "--allow", "exec"]
        turn = measure(command, cwd=project.root, home=project.home, variables=project.environ)
        if turn.stdout.strip() != "Done.":
            raise BenchmarkError(f"Retinue printed:\n{turn.stdout}")
        return turn.wall_seconds

    SET_UP["claude"](project)
    project.environ["RETINUE_TRUST"] = "1"
    contenders = {RETINUE: partial(seconds, ""), "Not confined": partial(seconds, "confine = false")}
    for warm_up in contenders.values():
        warm_up()
    samples = interleave("claude", contenders, repeats)
    added = median(ours - free for ours, free in zip(*samples.values(), strict=True))
    return Row(
        "A turn of Claude Code with one command, s", samples, Result(added, " s", "added"), Target(most=0.1)
    )


def _commands(project: Project, python: Path, modules: Path, files: int, repeats: int) -> list[Row]:
    def milliseconds(*command: str | Path) -> list[float]:
        """The times that a program prints, or else the time that it takes."""
        done = measure(command, cwd=project.root, home=project.home, variables=project.environ)
        return [*map(float, done.stdout.split())] or [done.wall_seconds * 1000]

    settings, here = project.write(project.home / "srt.json", json.dumps(_SETTINGS)), Path(__file__).parent
    node, library = install_agents() / "node", modules / _SRT / "dist/index.js"
    contenders = {
        RETINUE: partial(milliseconds, python, here / "commands.py", str(_COMMANDS)),
        "srt's library": partial(
            milliseconds, node, here / "commands.mjs", str(_COMMANDS), library, settings
        ),
        "`srt`": partial(milliseconds, modules / ".bin/srt", "--settings", settings, "true"),
    }
    for warm_up in contenders.values():
        warm_up()
    times = interleave(f"{files:,} files", contenders, repeats)
    later = {name: [median(each[1:] or each) for each in rounds] for name, rounds in times.items()}
    first = {name: [each[0] for each in rounds] for name, rounds in times.items()}
    return [
        lead(f"A command, among {files:,} files, ms", later, Target(least=5)),
        lead("The first one, which starts the sandbox and its proxy, ms", first),
    ]
