"""Bounds on a sync. docs/limits.md explains them."""

from retinue.core.limits import MIB

# One API's part of the report
REPORTED_CHANGES = 500
REPORTED_USES = 500
REPORTED_FILES = 500
REPORTED_OPERATIONS = 5
REPORTED_ERRORS = 20
REPORTED_CHARACTERS = 300
ERROR_CHARACTERS = 2000
# Writing it. GitHub takes 65,536 characters for a pull request
SHOWN_MINOR_ITEMS = 10
MARKDOWN_CHARACTERS = 60_000

# Checking and mending
FIX_ROUNDS = 5
# What the report keeps of one check's output, and a prompt of the report or of all failures
CHECK_OUTPUT_CHARACTERS = 8000
BRIEF_CHARACTERS = 60_000
# Watching what the agent changes
WATCHED_FILES = 200_000
SCANNED_FILE_BYTES = 4 * MIB
REPORTED_EDITS = 500
FLAG_CHARACTERS = 200

# Committing
GIT_COMMAND_SECONDS = 300.0
COMMIT_ATTEMPTS = 3
SUMMARISED_ITEMS = 30
