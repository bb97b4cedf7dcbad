"""Bounds on a sync. docs/limits.md explains them."""

from retinue.core.limits import MIB

# One API's part of the report
REPORTED_CHANGES = 500
"""[Changes](changes.md) of one API in the report. Those that break and are used come first, and the rest is
counted.
"""
REPORTED_USES = 500
"""Its hand-written lines, a line counting once for each change."""
REPORTED_FILES = 500
"""Its generated files, and again definitions."""
REPORTED_OPERATIONS = 5
"""Operations that are named for one change."""
REPORTED_ERRORS = 20
"""Errors in its schema, and again notes."""
REPORTED_CHARACTERS = 300
"""A name, a note or a quoted line."""
ERROR_CHARACTERS = 2000
"""One error."""
# Writing it. GitHub takes 65,536 characters for a pull request
SHOWN_MINOR_ITEMS = 10
"""Lines about generated files, and again definitions, in the report as text."""
MARKDOWN_CHARACTERS = 60_000
"""The report as Markdown, whose lists are shortened to fit a pull request."""

# Checking and mending
FIX_ROUNDS = 5
"""How often a sync asks its agent."""
# What the report keeps of one check's output, and a prompt of the report or of all failures
CHECK_OUTPUT_CHARACTERS = 8000
"""A check's output in the report, which keeps its start and its end. The ledger has more."""
BRIEF_CHARACTERS = 60_000
"""The API's changes in a prompt, and again the failures."""
# Watching what the agent changes
WATCHED_FILES = 200_000
"""Files in a workspace in which an agent mends. With more, the sync waits as `interrupted`."""
SCANNED_FILE_BYTES = 4 * MIB
"""A file that is searched for suppressions."""
REPORTED_EDITS = 500
"""Edited files in the report, and again flags. The commit has all the files."""
FLAG_CHARACTERS = 200
"""The line that a flag quotes."""

# Committing
GIT_COMMAND_SECONDS = 300.0
"""One git command."""
COMMIT_ATTEMPTS = 3
"""Tries to commit on a branch that moves meanwhile."""
SUMMARISED_ITEMS = 30
"""Lines of each list in the commit's message."""
