"""Bounds on the built-in tools."""

from retinue.core.limits import INLINE_RESULT_BYTES, KIB, MIB, RESULT_BYTES

# What one call shows, leaving room for a footer and for redaction, which can lengthen text
PAGE_BYTES = INLINE_RESULT_BYTES - 4 * KIB
# The end of an artifact that its first page also shows
ARTIFACT_TAIL_BYTES = 4 * KIB
# The longest stretch of work between two chances to be cancelled
BUSY_SECONDS = 0.02

# The largest file that can be written, edited or searched. `read` streams larger ones.
FILE_BYTES = 16 * MIB
# The start of a file that tells text from binary
SNIFF_BYTES = 8 * KIB
READ_LINES = 2000
# For reaching an offset in a huge file
READ_SECONDS = 30.0
PATH_CHARACTERS = 4096
# Entries looked at for names near a missing one, and how many are offered
SUGGESTION_ENTRIES = 5000
SUGGESTIONS = 3
# Entries looked at for settings that are symlinks. The folders above a written file always are.
LINK_SCAN_ENTRIES = 20_000
# Lines that are aligned one by one, which takes quadratic time at worst
ALIGNED_LINES = 2000
# Names, or line numbers, that a note spells out
NAMED_IN_NOTE = 10
# Text that an error quotes, from a file or from git
QUOTED_CHARACTERS = 2000

# list and grep
LIST_DEPTH = 3
LIST_ENTRIES = 300
WALK_ENTRIES = 500_000
WALK_SECONDS = 20.0
IGNORE_FILE_BYTES = 256 * KIB
IGNORE_RULE_CHARACTERS = 512
# Rules compiled into one expression, which cannot be interrupted
IGNORE_BATCH_RULES = 32
GLOB_CHARACTERS = 256
PATTERN_CHARACTERS = 4096
GLOB_ALTERNATIVES = 64
GREP_MATCHES = 200
GREP_CONTEXT_LINES = 20
GREP_LINE_CHARACTERS = 300
GREP_SECONDS = 20.0

# exec. Showing an undecodable byte takes three, and the text must fit one result.
EXEC_SECONDS = 120
EXEC_MAX_SECONDS = 1800
EXEC_OUTPUT_BYTES = (RESULT_BYTES - 64 * KIB) // 3
# Entries that deny rules are tried on before a command, and the paths that can be guarded, a mount each
RULE_SCAN_ENTRIES = 200_000
GUARDED_PATHS = 5000
# Listings kept for the next command, of folders that have been unchanged for this long
REMEMBERED_FOLDERS = 50_000
SETTLED_SECONDS = 2.0
# Error lines of a failed command that are examined for a refused path
EXPLAINED_LINES = 50

# generate and trace. What a plan reads of a schema, to learn what else it refers to
PLANNED_SCHEMA_BYTES = 1 * MIB
PLANNED_SCHEMA_FILES = 200
# The nesting down to which a pointer's line is sought
LOCATED_DEPTH = 100
# For finding where a generated file came from, before a write is refused without that
EXPLANATION_SECONDS = 20.0
# The lines of another program's diff that are sought in that file
SOUGHT_LINES = 50

# git_status and git_diff
GIT_SECONDS = 30.0
GIT_OUTPUT_BYTES = 16 * MIB
STATUS_ENTRIES = 500
DIFF_FILES = 500
DIFF_BYTES = RESULT_BYTES // 2

# How much of a Python function's arguments its one-line summary shows
SUMMARY_CHARACTERS = 120

# For a run, by an MCP tool. Most clients give up on a call after 60 seconds.
DEFAULT_WAIT_SECONDS = 50
LONGEST_WAIT_SECONDS = 600

QUESTION_CHARACTERS = 4000
