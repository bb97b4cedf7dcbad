"""What the model is told in place of the messages that were cut."""

from collections import Counter
from collections.abc import Sequence

from retinue.core.limits import NOTED_CHARACTERS
from retinue.core.ports.drivers import WorkingState

_OPENING = "[Note from the runtime] Earlier messages were left out to fit the context. What they did stands."


def write_note(state: WorkingState, said: Sequence[str], calls: Counter[str], size: int) -> str:
    """In about `size` bytes. `said` is what the user has said besides the objective."""
    share = max(0, size - len(_OPENING)) // 5
    sections = {
        "Calls left out": _newest(
            [f"{name} x{count}" for name, count in sorted(calls.items())], share // 2, ", "
        ),
        "Files changed so far": _newest(state.changed, 2 * share, ", "),
        "Artifacts for read_artifact": _newest(state.artifacts, share // 2, "; "),
        "The user has also said": _newest([f"\n> {text[:NOTED_CHARACTERS]}" for text in said], 2 * share, ""),
    }
    return "\n".join([_OPENING, *(f"{title}: {text}" for title, text in sections.items() if text)])


def _newest(items: Sequence[str], size: int, separator: str) -> str:
    count = 0
    for item in reversed(items):
        if (size := size - len(item.encode()) - len(separator)) < 0:
            break
        count += 1
    older = [f"({len(items) - count} earlier)"] * (count < len(items))
    return separator.join([*older, *items[len(items) - count :]])
