"""The prompts that a sync sends to its agent."""

from msgspec.structs import replace

from retinue.services.fixing.prompts import DATA_WARNING, failures, fenced
from retinue.services.sync.reporting.rendering import as_text
from retinue.services.sync.reporting.report import SyncReport

_TASK = """\
The code that is generated from this repository's API schemas has just been regenerated, and the checks fail.
Fix the hand-written code so that it is right for the API as it is now.

- Leave the schemas, the generated files, retinue.toml and the generators alone. The sync fails otherwise.
- Do not skip, weaken or delete a test, suppress an error, or loosen a checker's settings. Change a test only
  where it states the old API. Each such edit is pointed out to the reviewer.
- Do not commit. When you end your turn, Retinue runs the checks again itself, and they alone decide.
"""
_FOLLOW_UP = "Retinue ran the checks again, and they still fail. Go on, under the same rules.\n"


def fix_prompts(report: SyncReport) -> tuple[str, str]:
    """Return a round's prompt for a new agent, and for one that already has the task and the changes."""
    changes = "# What changed\n\n" + fenced(as_text(replace(report, checks=(), agent=None)))
    failed = failures(report.checks)
    return "\n".join([_TASK, DATA_WARNING, changes, failed]), "\n".join([_FOLLOW_UP, DATA_WARNING, failed])
