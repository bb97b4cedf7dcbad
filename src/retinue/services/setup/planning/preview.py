"""Shows a change as a unified diff of Retinue's entry alone, since the rest of the file holds tokens."""

import json
from difflib import unified_diff
from pathlib import Path
from typing import Any

from retinue.core.ports.registration import Registration


def entry_diff(
    path: Path, ours: Registration, old: dict[str, Any] | None, new: dict[str, Any] | None, launcher: str
) -> str:
    """Return the diff of an entry, with line numbers counted from its start.

    Values are masked, except `launcher` and those that setup writes.
    """
    sides = [_lines(ours, entry, launcher) for entry in (old, new)]
    context = max(map(len, sides))
    return "".join(
        f"{line}\n" for line in unified_diff(sides[0], sides[1], str(path), str(path), n=context, lineterm="")
    )


def _lines(ours: Registration, entry: dict[str, Any] | None, launcher: str) -> list[str]:
    if entry is None:
        return []
    shown = {key: _masked(value, ours.entry.get(key), launcher) for key, value in entry.items()}
    name = ".".join(ours.keys)
    if ours.format == "toml":
        import tomlkit

        pairs = (tomlkit.dumps({key: value}).strip() for key, value in shown.items())
        return [f"[{name}]", *pairs]
    return f'"{name}": {json.dumps(shown, indent=2, ensure_ascii=False)}'.split("\n")


def _masked(value: Any, ours: Any, launcher: str) -> Any:
    if isinstance(value, list) and isinstance(ours, list):
        return [item if item in (*ours, launcher) else "(not shown)" for item in value]
    return value if value in (ours, launcher) else "(not shown)"
