"""The programs that are given the job."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.ask.job import ANSWER, MODEL, PROMPT, Job
from benchmarks.ask.server import serve
from benchmarks.folders import size_of
from benchmarks.installs import install_peer, install_retinue
from benchmarks.measure import Measurement, measure
from benchmarks.report import RETINUE

_SHARED_PINS = ("openai==3.76.1", "pydantic==2.14.4")
_OPENAI_AGENTS_PINS = ("openai-agents==0.28.0", *_SHARED_PINS)
_LANGGRAPH_PINS = (
    "langgraph==1.3.6",
    "langgraph-checkpoint==4.4.2",
    "langgraph-checkpoint-sqlite==3.1.2",
    "langchain==1.7.1",
    "langchain-core==1.9.6",
    "langchain-openai==1.8.11",
    *_SHARED_PINS,
)
PINS = tuple(dict.fromkeys(sorted([*_OPENAI_AGENTS_PINS, *_LANGGRAPH_PINS])))


@dataclass(frozen=True)
class Outcome:
    process: Measurement
    first_request_seconds: float
    stored_bytes: int
    """All that the home folder holds afterwards."""
    transcript_bytes: int
    """The last request's messages as compact JSON."""


@dataclass(frozen=True)
class Stack:
    name: str
    command: Callable[[Job], Sequence[str | Path]]
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """The text of its settings files, by path in the home folder."""

    def perform(self, job: Job, workspace: Path, home: Path) -> Outcome:
        """Raises unless every step was done and every request held the whole history."""
        for path, text in self.settings.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        with serve(job) as (url, finish):
            variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy-benchmark-key", **self.variables}
            process = measure(self.command(job), cwd=workspace, home=home, variables=variables)
            traffic = finish()
        if traffic.results_sent != list(range(job.steps + 1)):
            raise self._failure(job, f"its {len(traffic.results_sent)} requests did not each add one result")
        messages = json.loads(traffic.last_body)["messages"]
        if fault := job.fault(messages, workspace):
            raise self._failure(job, fault)
        if process.stdout.strip() != ANSWER:
            raise self._failure(job, f"it answered {process.stdout!r:.200}")
        transcript = json.dumps(messages, separators=(",", ":"), ensure_ascii=False).encode()
        return Outcome(process, traffic.first_request - process.started, size_of(home), len(transcript))

    def _failure(self, job: Job, fault: str) -> BenchmarkError:
        return BenchmarkError(f"{self.name} did not do the job of {job.steps} steps: {fault}.")


def retinue() -> Stack:
    program = install_retinue() / "retinue"

    def command(job: Job) -> list[str | Path]:
        agent = ["scout", PROMPT] if job.tool == "read" else ["coder", PROMPT, "--allow", job.tool]
        # The job outgrows the default budget. These limits are still checked at every step.
        budget = [f"--max-{name}={job.steps + 1}" for name in ("turns", "tool-calls")]
        budget += ["--max-tokens=1000000000", "--max-cost=10000"]
        return [program, "ask", *agent, f"--model=openai-chat:{MODEL}", *budget]

    return Stack(RETINUE, command, settings={".config/retinue/config.toml": "[budget]\ndaily_cost = 10000\n"})


def peers() -> list[Stack]:
    return [
        _peer(
            "openai-agents", "with_openai_agents.py", _OPENAI_AGENTS_PINS, OPENAI_AGENTS_DISABLE_TRACING="1"
        ),
        _peer("LangGraph", "with_langgraph.py", _LANGGRAPH_PINS, LANGSMITH_TRACING="false"),
    ]


def _peer(name: str, script: str, pins: Sequence[str], **variables: str) -> Stack:
    python, program = install_peer(name.lower(), *pins) / "python", Path(__file__).parent / "peers" / script
    return Stack(name, lambda job: [python, program, MODEL, PROMPT, str(job.steps + 1)], variables)
