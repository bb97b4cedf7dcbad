"""The prompts that a sync sends to its agent."""

from msgspec.structs import replace

from retinue.services.fixing.prompts import DATA_WARNING, failures, fenced
from retinue.services.sync.reporting.layout import text_of
from retinue.services.sync.reporting.outline import unproven_section
from retinue.services.sync.reporting.rendering import as_text
from retinue.services.sync.reporting.report import SyncReport

_TASK = """\
The code that is generated from this repository's API schemas has just been regenerated, and work remains.
Fix the hand-written code so that it is right for the API as it is now.

- Leave the schemas, the generated files, retinue.toml and the generators alone. The sync fails otherwise.
- Do not skip, weaken or delete a test, suppress an error, or loosen a checker's settings. Change a test only
  where it states the old API. Each such edit is pointed out to the reviewer.
- Do not commit. When you end your turn, Retinue runs the checks again itself, and they decide.
"""
_FOLLOW_UP = "Retinue checked again, and work remains. Go on, under the same rules.\n"
_UNPROVEN = """\
The report lists unproven places. They may still send or name a removed or renamed property, although no
check notices. Trace each value to where it is built, such as a form's schema and fields, and fix it there.
A place stays listed until the old name is gone from it and what it sends is written out. If you have made
sure that one is right as it is, put a comment with the old names on its line, or by itself on the line
above: `retinue: checked old_name, other_name`. Each such comment is pointed out to the reviewer.
"""


def fix_prompts(report: SyncReport) -> tuple[str, str]:
    """Return a round's prompt for a new agent, and for one that already has the task and the changes."""
    changes = "# What changed\n\n" + fenced(as_text(replace(report, checks=(), agent=None)))
    failed = [] if all(check.passed for check in report.checks) else [failures(report.checks)]
    rules, places = [], []
    if report.unproven:
        rules = [_UNPROVEN]
        sections = [unproven_section(api) for api in report.apis if api.unproven]
        places = ["# What is still open\n\n" + fenced(text_of(sections))]
    return (
        "\n".join([_TASK, *rules, DATA_WARNING, changes, *failed]),
        "\n".join([_FOLLOW_UP, *rules, DATA_WARNING, *places, *failed]),
    )
