"""Many requests at once, while senders, couriers, hooks and agents are killed at random.

What Retinue leaves to a person is done as a person would, by looking at the member, and is counted.
"""

import random
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import BenchmarkError
from benchmarks.report import tell
from retinue.core.runs.run import Reason, Run, State
from retinue.ledger import team as stored
from retinue.ledger.reader import LedgerReader
from tests.support.team import Team

_SENDERS = 6
_FORWARDED = 0.25
_KILL_SECONDS = 1.0
_STUCK_SECONDS = 5.0
_DRAIN_SECONDS = 180.0
_VICTIMS = {
    "sender": " ask member",
    "courier": "team.delivery.worker",
    "hook": " hook claude",
    "agent": "--mindful",
}


@dataclass(frozen=True)
class Tally:
    faults: dict[str, int]
    account: str


class Storm:
    def __init__(self, team: Team, retinue: Path, names: Sequence[str]) -> None:
        self._team, self._retinue, self._names = team, retinue, names
        self._random = random.Random(1)
        self._kills, self._help = Counter[str](), Counter[str]()
        self._calm = threading.Event()
        self._earlier = {run.id for run in self._runs()}

    def blow(self, total: int) -> Tally:
        tell(f"Sending {total:,} requests among {len(self._names)} panes")
        started, sent = time.monotonic(), 0
        with ThreadPoolExecutor(_SENDERS) as senders, ThreadPoolExecutor(1) as killing:
            killer = killing.submit(self._kill_at_random)
            try:
                while (missing := total - len(self._requests())) > 0:
                    count = max(1, int(missing / (1 + _FORWARDED)))
                    batch = [senders.submit(self._send, *self._draw(sent + n)) for n in range(count)]
                    sent += count
                    while not all(each.done() for each in batch):
                        self._act_as_person()
                    for each in batch:
                        each.result()
            finally:
                self._calm.set()
            killer.result()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while any(not run.state.ended for run in self._requests()) and time.monotonic() < deadline:
            self._act_as_person()
        return self._tally(sent, time.monotonic() - started)

    def _draw(self, number: int) -> tuple[str, str, str]:
        first, second = self._random.sample(self._names, 2)
        text = f"job-{number}-for-{first}"
        if self._random.random() < _FORWARDED:
            text += f" %%run retinue ask {second} job-{number}b-for-{second} --detach; echo {first}: {text}%%"
        return first, text, str(number)

    def _send(self, name: str, text: str, key: str) -> None:
        """One that is killed asks again with its key."""
        while (done := self._command("ask", name, text, "--key", key, "--wait", "5")).returncode < 0:
            pass
        if done.returncode not in (0, 4):
            raise BenchmarkError(f"`retinue ask` failed: {done.stderr}")

    def _kill_at_random(self) -> None:
        chance, state = random.Random(2), str(self._team.project.state)
        while not self._calm.wait(chance.uniform(0, 2 * _KILL_SECONDS)):
            kind, words = chance.choice(list(_VICTIMS.items()))
            victims = []
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if (
                        words in " ".join(process.cmdline())
                        and process.environ().get("RETINUE_HOME") == state
                    ):
                        victims.append(process)
            with suppress(psutil.Error, IndexError):
                chance.choice(victims).kill()
                self._kills[kind] += 1

    def _act_as_person(self) -> None:
        time.sleep(0.5)
        for name in self._names:
            self._look_after(name)
        with closing(LedgerReader(self._team.project.state)) as ledger:
            waiting = [run for run in stored.open_requests(ledger) if run.state is State.WAITING]
        for run in waiting:
            if self._is_quiet(run.agent) or run.reason is Reason.INTERRUPTED:
                self._decide(run)

    def _look_after(self, name: str) -> None:
        team, pane, member = self._team, self._team.panes[name], self._team.stored(name)
        if team.tmux("display", "-p", "-t", pane, "#{pane_current_command}") == "bash":
            team.tmux.type(pane, f"\x15retinue team resume {name}")
            time.sleep(0.2)
        elif self._is_quiet(name) and member.activity == "working":
            self._help["`mark-idle`"] += not self._command("team", "mark-idle", name).returncode
        elif self._is_quiet(name) and member.turn and member.turn.step == "doubted":
            team.tmux("send-keys", "-t", pane, "C-u")

    def _decide(self, run: Run) -> None:
        if run.reason is Reason.INTERRUPTED:
            self._help["`resume`"] += not self._command("resume", run.id).returncode
            return
        self._team.tmux("send-keys", "-t", self._team.panes[run.agent], "C-u")
        finding = "--happened" if run.id in self._received(run.agent) else "--did-not-happen"
        self._help["`reconcile`"] += not self._command("reconcile", run.id, finding).returncode

    def _is_quiet(self, name: str) -> bool:
        member, log = self._team.stored(name), self._team.project.home / f"{name}.log"
        moments = [
            log.stat().st_mtime if log.exists() else 0,
            member.turn.sent.timestamp() if member.turn else 0,
        ]
        return time.time() - max(moments) > _STUCK_SECONDS

    def _received(self, name: str) -> list[str]:
        """By the member's own log, which Retinue never sees."""
        texts = [*self._team.texts(name, "submitted"), *self._team.texts(name, "continued")]
        return re.findall(r"\[retinue request (\w+) from", "\n".join(texts))

    def _tally(self, sent: int, seconds: float) -> Tally:
        runs = self._requests()
        received = {name: Counter(self._received(name)) for name in self._names}
        everywhere = sum(received.values(), Counter[str]())
        jobs = Counter(run.title.split()[0] for run in runs)
        answered = [run for run in runs if run.state is State.COMPLETED and received[run.agent][run.id]]
        said = {
            (name, one["request"], one["text"])
            for name in self._names
            for one in self._team.log(name, "answered")
        }
        astray = [
            run
            for run in runs
            if not run.title.split()[0].endswith(run.agent)
            or everywhere[run.id] != received[run.agent][run.id]
            or (run.output and (run.agent, run.id, run.output) not in said and not _is_late_answer(run))
        ]
        faults = {
            "lost": len(runs) - len(answered) + sent - sum(1 for run in runs if run.key),
            "doubled": sum(count > 1 for count in (*everywhere.values(), *jobs.values())),
            "misdelivered": len(astray),
        }
        for run in [run for run in runs if run not in answered or run in astray][:10]:
            tell(f"At fault: {run}")
        for name in {run.agent for run in runs if not run.state.ended}:
            tell(f"The pane of {name}:\n{self._team.tmux.screen(self._team.panes[name]).rstrip()}")
        kills = ", ".join(f"{count} {kind}s" for kind, count in sorted(self._kills.items()))
        acts = ", ".join(f"{act} {count} times" for act, count in sorted(self._help.items()))
        account = (
            f"{len(runs):,} requests among {len(self._names)} panes in {seconds:.0f} s,"
            f" {sum(1 for run in runs if run.sender)} of them from members. Killed: {kills}."
            f" A person was needed for {acts or 'nothing'}, besides resuming the agents."
        )
        return Tally(faults, account)

    def _command(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        project = self._team.project
        options = {"cwd": project.root, "env": project.environ, "stdin": subprocess.DEVNULL}
        return subprocess.run([self._retinue, *arguments], capture_output=True, text=True, **options)

    def _runs(self) -> list[Run]:
        with closing(LedgerReader(self._team.project.state)) as ledger:
            return ledger.runs(None, 10**6)

    def _requests(self) -> list[Run]:
        return [run for run in self._runs() if run.id not in self._earlier]


def _is_late_answer(run: Run) -> bool:
    """What a member replies once it is reminded."""
    return (run.output or "").startswith(f"{run.agent}: {run.title}")
