"""A year of tasks in one workspace. Each is a copy of a real one, with its own texts, report and branch."""

import json
import random
import sqlite3
import subprocess
import sysconfig
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from retinue.core.digests import digest
from retinue.ledger.texts import folded
from tests.support.project import Project
from tests.support.tasks import make_shop

RARE = "Größenbeschränkung"
"""A word that ends the prompt of the oldest task, and is in no other."""
_PROSE = "\n".join(topics.values())
_MODELS = ("claude-sonnet-4-5", "claude-opus-4-5", "gpt-5", "gpt-5-mini")
_REASONS = {"flagged": "flagged", "failing": "checks_failed"}
# Of a hundred tasks. Most of the older ones that did not land have been dealt with.
_TODAY = {"landed": 80, "verified": 5, "flagged": 5, "failing": 10}
_EARLIER = {"landed": 88, "verified": 0.2, "flagged": 0.2, "discarded": 1.6, "failing": 10}


class Year:
    def __init__(self, project: Project, tasks: int, today: int) -> None:
        """Store three runs for each task: itself, its author's and its reviewer's."""
        self.results: Counter[str] = Counter()
        """How many tasks a report has to count, by result."""
        self.cost = 0.0
        self.text_bytes = 0
        self._project = project
        self._random = random.Random(0)
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self._code = "".join(file.read_text(errors="replace") for file in files)
        self._refs: list[tuple[str, str]] = []
        players = make_shop(project).server.script
        players["one"], players.reviews = ["touch one"], [{"verdict": "approve"}]
        self._report = project.json("task", "coder", "Do one", "--review", "reviewer", "--land")
        with closing(sqlite3.connect(project.state / "ledger.db")) as self._database, self._database:
            self._store(tasks, today)
        updates = "".join(f"create {ref} {commit}\n" for ref, commit in self._refs)
        self._git("update-ref", "--stdin", given=updates)
        project.git("pack-refs", "--all")

    def _store(self, tasks: int, today: int) -> None:
        database, now = self._database, datetime.now(UTC)
        database.row_factory = sqlite3.Row
        originals = [dict(row) for row in database.execute("SELECT * FROM runs ORDER BY position")]
        (self._position,) = database.execute("SELECT position FROM changes").fetchone()
        database.execute("DELETE FROM spending")
        self.results["landed"] += 1
        earlier = tasks - 1 - today
        for number in range(earlier):
            age = timedelta(days=2 + 363 * (1 - number / earlier))
            self._copy(originals, now - age, _EARLIER, RARE if number == 0 else "")
        for number in range(today):
            self._copy(originals, now - timedelta(hours=20 * (1 - number / today)), _TODAY)
        database.execute("UPDATE changes SET position = ?", (self._position,))

    def _copy(
        self, originals: list[dict[str, Any]], moment: datetime, shares: dict[str, Any], ending: str = ""
    ) -> None:
        [fate] = self._random.choices(list(shares), list(shares.values()))
        if shares is _TODAY or fate in ("verified", "flagged"):
            self.results[fate] += 1
        result = "flagged" if fate == "discarded" else fate
        prompt = f"{self._excerpt(_PROSE, 600)} {ending}"
        review = f"Review a change.\n{prompt}\n{self._excerpt(self._code, 3000)}"
        task, time = self._random.randbytes(8).hex(), moment.isoformat(timespec="milliseconds")
        for original, text in zip(originals, (prompt, prompt, review), strict=True):
            self._position += 1
            run = self._random.randbytes(8).hex() if original["parent"] else task
            row = original | dict.fromkeys(("created", "updated", "ended"), time)
            row |= {"id": run, "conversation": run, "root": task, "position": self._position, "key": None}
            row |= {"title": " ".join(text.split())[:100], "output": self._excerpt(_PROSE, 400)}
            if original["parent"]:
                row["parent"] = task
                self._spend(row, moment)
            else:
                report = self._store_report(task, result, is_discarded=fate == "discarded")
                row["worktree"] = json.dumps(json.loads(row["worktree"]) | {"branch": f"retinue/{task}"})
                row |= {"task": task, "result": result, "report": report}
                row |= {"state": "failed", "reason": _REASONS[result]} if result in _REASONS else {}
            self._insert("runs", row)
            body = folded(text, row["output"])
            self.text_bytes += len(body.encode())
            self._insert("texts", {"position": self._position, "body": body})
            copies = "INSERT INTO events SELECT ?, seq, ?, fact FROM events WHERE run = ?"
            self._database.execute(copies, (run, time, original["id"]))

    def _excerpt(self, source: str, median: int) -> str:
        size = int(self._random.lognormvariate(0, 0.8) * median)
        start = self._random.randrange(len(source) - size)
        return source[start : start + size]

    def _spend(self, run: dict[str, Any], moment: datetime) -> None:
        row = {"run": run["id"], "quarter": int(moment.timestamp()) // 900 * 900}
        row |= {"workspace": run["workspace"], "agent": run["agent"]}
        row |= {"model": self._random.choice(_MODELS), "payer": self._random.choice(("key", "login"))}
        row |= {"input_tokens": 90_000, "output_tokens": 4000, "cached_tokens": 70_000}
        for _ in range(self._random.choice((1, 2))):  # Half of the runs cross a quarter of an hour.
            cost = self._random.uniform(0.01, 0.5)
            self.cost += cost if row["payer"] == "key" else 0
            self._insert("spending", row | {"cost": cost, "estimated_cost": 0, "unpriced_tokens": 0})
            row["quarter"] -= 900

    def _store_report(self, task: str, result: str, *, is_discarded: bool) -> str:
        branch, commit = f"retinue/{task}", self._report["commit"]
        if result != "landed":
            message = f"A task\n\nRetinue-Run: {task}\n"
            commit = self._git("commit-tree", "-p", "main", "main^{tree}", given=message)
        self._refs.append((f"refs/{branch}/discarded" if is_discarded else f"refs/heads/{branch}", commit))
        fields = {"result": "verified" if result == "landed" else result, "landed": result == "landed"}
        content = json.dumps(self._report | fields | {"branch": branch, "commit": commit}).encode()
        name = digest(content)
        self._project.write(self._project.state / "artifacts" / name[:2] / name, content)
        return name

    def _insert(self, table: str, row: dict[str, Any]) -> None:
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self._database.execute(statement, list(row.values()))

    def _git(self, *arguments: str, given: str) -> str:
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        project = self._project
        return subprocess.check_output(
            command, input=given, cwd=project.root, env=project.environ, text=True
        ).strip()
