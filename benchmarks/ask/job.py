"""The work that every stack is given, and the proof that it was done."""

import json
from dataclasses import dataclass
from hashlib import shake_128
from pathlib import Path
from textwrap import wrap
from typing import Any

MODEL = "gpt-4.1"
PROMPT = "Go through the notes, one at a time."
ANSWER = "All notes are done."
NOTE_BYTES = 1024


@dataclass(frozen=True)
class Job:
    """The model calls `tool` on a different note at each step, and then answers."""

    steps: int
    tool: str = "read"

    def arguments(self, step: int) -> dict[str, str]:
        return {"path": _path(step)} | ({"content": _note(step)} if self.tool == "write" else {})

    def prepare(self, workspace: Path) -> None:
        (workspace / "notes").mkdir(parents=True)
        (workspace / "retinue.toml").touch()
        if self.tool == "read":
            for step in range(self.steps):
                (workspace / _path(step)).write_text(_note(step))

    def fault(self, messages: list[dict[str, Any]], workspace: Path) -> str | None:
        """What is wrong, given the messages of the last request."""
        calls = [call for message in messages for call in message.get("tool_calls") or ()]
        results = [message for message in messages if message["role"] == "tool"]
        if not len(calls) == len(results) == self.steps:
            return f"its last request held {len(calls)} calls and {len(results)} results"
        for step, (call, result) in enumerate(zip(calls, results, strict=True)):
            if json.loads(call["function"]["arguments"]) != self.arguments(step):
                return f"call {step} came back changed"
            file = workspace / _path(step)
            done = result["content"] if self.tool == "read" else file.exists() and file.read_text()
            if result["tool_call_id"] != call["id"] or done != _note(step):
                return f"call {step} was not carried out: {result['content']!r:.200}"
        return None


def _path(step: int) -> str:
    return f"notes/{step:04}.txt"


def _note(step: int) -> str:
    """Different at each step, so that no store gains from repetition."""
    letters = shake_128(str(step).encode()).hexdigest(NOTE_BYTES // 2)
    return "\n".join(wrap(letters, 63))[: NOTE_BYTES - 1] + "\n"
