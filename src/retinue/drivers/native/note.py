"""What the model is told in place of the messages that were cut."""

from collections import Counter
from collections.abc import Sequence

from retinue.core.limits import NOTED_CHARACTERS
from retinue.core.ports.drivers import WorkingState

_OPENING = "[Note from the runtime] Earlier messages were left out to fit the context. What they did stands."


def write_note(state: WorkingState, user_messages: Sequence[str], calls: Counter[str], size: int) -> str:
    """Return the note, in about `size` bytes. `user_messages` are those besides the objective."""
    share = max(0, size - len(_OPENING)) // 5
    sections = {
        "Calls left out": _newest(
            [f"{name} x{count}" for name, count in sorted(calls.items())], share // 2, ", "
        ),
        "Files changed so far": _newest(state.changed, 2 * share, ", "),
        "Artifacts for read_artifact": _newest(state.artifacts, share // 2, "; "),
        "The user has also said": _newest(
            [f"\n> {text[:NOTED_CHARACTERS]}" for text in user_messages], 2 * share, ""
        ),
    }
    return "\n".join([_OPENING, *(f"{title}: {text}" for title, text in sections.items() if text)])


def _newest(items: Sequence[str], size: int, separator: str) -> str:
    """Join the newest items that fit in `size` bytes, after a count of the others."""
    count = 0
    for item in reversed(items):
        size -= len(item.encode()) + len(separator)
        if size < 0:
            break
        count += 1
    older = [f"({len(items) - count} earlier)"] if count < len(items) else []
    return separator.join([*older, *items[len(items) - count :]])
