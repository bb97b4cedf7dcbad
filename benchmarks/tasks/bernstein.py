"""Bernstein, offline and with its fastest settings."""

import json
import os
import re
import time
from pathlib import Path

from benchmarks.installs import install_peer, install_programs
from benchmarks.measure import now
from benchmarks.tasks import job
from tests.support.agents import shell
from tests.support.model_server import Received, Turn, say
from tests.support.project import Project

VERSION = "3.23.0"
ORCHESTRATOR = "bernstein.core.orchestration.orchestrator"
"""The module whose process does the work, once `bernstein run` has detached."""
_WINDOW_SECONDS, _PATIENCE_SECONDS = 10, 8
_SETTINGS = {
    "goal": "Do the plan",
    "cli": "claude",
    "model": "sonnet",
    "internal_llm_provider": "none",
    "evolution_enabled": False,
    "orchestration": {"test_followup": False},
    # The default catalog comes from GitHub.
    "catalogs": [{"name": "agency", "type": "agency", "enabled": False}],
    "quality_gates": {
        "enabled": True,
        "lint": False,
        "tests": True,
        "test_command": job.CHECK,
        # Without this, the tests run only if a Python file has changed.
        "pipeline": [
            {"name": "tests", "required": True, "condition": "always", "command_override": job.CHECK}
        ],
    },
    # It rounds this down, and at 0 it spins.
    "tuning": {"orchestrator": {"tick_interval_s": 1}},
}
_VARIABLES = {
    "DO_NOT_TRACK": "1",
    "BERNSTEIN_TELEMETRY": "0",
    "BERNSTEIN_UPDATE_CHECK": "0",
    "BERNSTEIN_RATE_LIMIT_READ_RPM": "100000",
    "BERNSTEIN_RATE_LIMIT_WRITE_RPM": "100000",
}


def install() -> Path:
    python = install_programs("python-3.12", "python=3.12") / "python"
    return install_peer("bernstein", f"bernstein=={VERSION}", python=python) / "bernstein"


def prepare(project: Project, program: Path, tasks: range, jobs: int) -> list[str | Path]:
    """Commits its settings and its plan, and returns the command that starts it."""
    # It gives two tasks of one role to one agent, which halves its rate-limited starts.
    step = {"role": "backend", "scope": "small", "complexity": "low"}
    steps = [{"title": job.prompt(number), "description": job.prompt(number), **step} for number in tasks]
    plan = {
        "name": "prices",
        "cli": "claude",
        "max_agents": jobs,
        "stages": [{"name": "all", "steps": steps}],
    }
    project.write("plan.yaml", json.dumps(plan))
    project.write("bernstein.yaml", json.dumps(_SETTINGS | {"max_agents": jobs}))
    project.commit()
    project.write(".sdd/runtime/run_config.json", json.dumps({"merge_strategy": "direct"}))
    # It drops these from an agent's environment.
    kept = ("ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "ENABLE_TOOL_SEARCH")
    variables = {name: project.environ[name] for name in kept} | {"DISABLE_AUTOUPDATER": "1"}
    project.write(project.home / ".claude/settings.json", json.dumps({"env": variables}))
    project.environ |= _VARIABLES | {"PATH": f"{program.parent}{os.pathsep}{project.environ['PATH']}"}
    project.server.script = _Model(tasks)
    return [program, "run", "plan.yaml", "--auto-approve"]


class _Model:
    """Makes an agent's edits, and then commits and reports them, as Bernstein's prompt demands.

    No setting lifts Bernstein's limit of two starts in ten seconds, and a start that comes sooner is put off
    for thirty. It starts an agent when the one before has ended or has run for eight seconds. So an answer
    waits for as long as keeps it within the limit, which lands the plan sooner.
    """

    def __init__(self, tasks: range) -> None:
        self._waiting = set(tasks)
        self._starts = [float("-inf")]

    def __call__(self, request: Received) -> Turn:
        text = "\n".join([request.system, *request.prompts])
        headings = re.findall(r"### Task \d+: Add price (\d+) \(id=([\w-]+)\)", text)
        tasks = {int(number): identifier for number, identifier in headings}
        if not (request.tools and tasks):
            return say("Done.")
        if request.turn:
            if self._waiting:
                previous, latest = self._starts[-2:]
                allowed = max(previous, latest - _PATIENCE_SECONDS) + _WINDOW_SECONDS
                time.sleep(max(0, allowed - now()))
            return say("Done.")
        self._waiting -= tasks.keys()
        self._starts.append(now())
        reports = "".join(f"bernstein task complete {each} --summary done & " for each in tasks.values())
        steps = [*map(job.edit, tasks), "git add prices", "git commit -qm 'Add prices'", f"({reports}wait)"]
        return shell("claude", " && ".join(steps))
