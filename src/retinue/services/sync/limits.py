"""Bounds on a sync. docs/limits.md explains them."""

from retinue.core.limits import MIB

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
