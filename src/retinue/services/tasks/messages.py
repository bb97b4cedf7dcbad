"""The message of a task's commit."""

import re
from collections.abc import Iterable

from retinue.services.tasks import limits, records
from retinue.services.tasks.spec import PlanEntry
from retinue.system.terminal import visible, visible_line


def subject_of(request: str) -> str:
    """Return a request's heading or first sentence."""
    line = visible_line(re.split(r"(?<=[a-z]{3})\. |\r?\n", request.strip().lstrip("# "))[0]).rstrip(". ")
    if len(line) <= limits.SUBJECT_CHARACTERS:
        return line or "A task"
    return line[: limits.SUBJECT_CHARACTERS - 3].rsplit(" ", 1)[0] + "..."


def commit_message(subject: str, summary: str, runs: Iterable[str], entry: PlanEntry | None) -> str:
    """`summary` is the agent's, and `runs` end with the one that makes the commit."""
    # An agent's own words must not pass for the trailer of another task.
    body = visible(summary[: limits.SUMMARY_CHARACTERS]).replace("Retinue-", "Retinue ").strip()
    trailers = [
        *map(records.run_trailer, dict.fromkeys(runs)),
        *([records.entry_trailer(entry)] if entry else []),
    ]
    return "\n\n".join(filter(None, [subject, body, "\n".join(trailers)]))
