"""Bounds on the built-in tools."""

from retinue.core.limits import INLINE_RESULT_BYTES, KIB, MIB, RESULT_BYTES

# What one call shows, leaving room for a footer and for redaction, which can lengthen text
PAGE_BYTES = INLINE_RESULT_BYTES - 4 * KIB
"""One page of a file or an artifact."""
# The end of an artifact that its first page also shows
ARTIFACT_TAIL_BYTES = 4 * KIB
"""The end of an artifact, shown with its first page."""
# The longest stretch of work between two chances to be cancelled
BUSY_SECONDS = 0.02
"""Work between two chances to be cancelled."""

# The largest file that can be written, edited or searched. `read` streams larger ones.
FILE_BYTES = 16 * MIB
"""A file that is written, edited or searched."""
# The start of a file that tells text from binary
SNIFF_BYTES = 8 * KIB
"""The start of a file that tells text from binary."""
READ_LINES = 2000
"""Lines in one `read`."""
# For reaching an offset in a huge file
READ_SECONDS = 30.0
"""Reaching an offset in a huge file."""
PATH_CHARACTERS = 4096
"""A path."""
# Entries looked at for names near a missing one, and how many are offered
SUGGESTION_ENTRIES = 5000
"""Entries looked at for names near a missing one."""
SUGGESTIONS = 3
"""Names offered."""
# Entries looked at for settings that are symlinks. The folders above a written file always are.
LINK_SCAN_ENTRIES = 20_000
"""Entries looked at for settings that are symlinks."""
# Lines that are aligned one by one, which takes quadratic time at worst
ALIGNED_LINES = 2000
"""Changed lines that a diff aligns. More are shown as one replacement."""
# Names, or line numbers, that a note spells out
NAMED_IN_NOTE = 10
"""Names or line numbers in a note."""
# Text that an error quotes, from a file or from git
QUOTED_CHARACTERS = 2000
"""Text that an error quotes."""

# list and grep
LIST_DEPTH = 3
"""Levels that `list` shows by default."""
LIST_ENTRIES = 300
"""Entries that it shows."""
WALK_ENTRIES = 500_000
"""Entries that `list` or `grep` visits."""
WALK_SECONDS = 20.0
"""The time for that."""
IGNORE_FILE_BYTES = 256 * KIB
"""A `.gitignore`. A larger one is not applied."""
IGNORE_RULE_CHARACTERS = 512
"""One of its rules, likewise."""
# Rules compiled into one expression, which cannot be interrupted
IGNORE_BATCH_RULES = 32
"""Rules matched between two chances to be cancelled."""
GLOB_CHARACTERS = 256
"""A glob."""
PATTERN_CHARACTERS = 4096
"""A `grep` pattern."""
GLOB_ALTERNATIVES = 64
"""What a glob's braces expand to."""
GREP_MATCHES = 200
"""Matches shown."""
GREP_CONTEXT_LINES = 20
"""Lines around a match."""
GREP_LINE_CHARACTERS = 300
"""One line shown."""
GREP_SECONDS = 20.0
"""One search."""

# exec. Showing an undecodable byte takes three, and the text must fit one result.
EXEC_SECONDS = 120
"""A command, by default."""
EXEC_MAX_SECONDS = 1800
"""The most that the model can ask for."""
EXEC_OUTPUT_BYTES = (RESULT_BYTES - 64 * KIB) // 3
"""A command's output. The middle of more is left out."""
# Entries that deny rules are tried on before a command, and the paths that can be guarded, a mount each
RULE_SCAN_ENTRIES = 200_000
"""Entries that deny rules are tried on before a command. Past it, the result says so."""
GUARDED_PATHS = 5000
"""Paths kept from one command. With more, it is not run."""
# Listings kept for the next command, of folders that have been unchanged for this long
REMEMBERED_FOLDERS = 50_000
"""Listings that are kept for the next command. Further folders are listed each time."""
SETTLED_SECONDS = 2.0
"""How long a folder must be unchanged for its listing to be kept."""
# Error lines of a failed command that are examined for a refused path
EXPLAINED_LINES = 50
"""Error lines of a failed command that are examined for a refused path."""

# generate and trace. What a plan reads of a schema, to learn what else it refers to
PLANNED_SCHEMA_BYTES = 1 * MIB
"""What `generate` reads of a schema beforehand, to ask for the files and URLs that it refers to."""
PLANNED_SCHEMA_FILES = 200
"""The same, in files."""
# The nesting down to which a pointer's line is sought
LOCATED_DEPTH = 100
"""The nesting down to which a pointer's line is sought."""
# For finding where a generated file came from, before a write is refused without that
EXPLANATION_SECONDS = 20.0
"""Finding where a generated file came from. Then a write is refused without that."""
# The lines of another program's diff that are sought in that file
SOUGHT_LINES = 50
"""The lines of another program's diff that are sought in that file."""

# git_status and git_diff
GIT_SECONDS = 30.0
"""One git command."""
GIT_OUTPUT_BYTES = 16 * MIB
"""Its output."""
STATUS_ENTRIES = 500
"""Files in `git_status`."""
DIFF_FILES = 500
"""Files in `git_diff`."""
DIFF_BYTES = RESULT_BYTES // 2
"""Its text."""

# How much of a Python function's arguments its one-line summary shows
SUMMARY_CHARACTERS = 120
"""A Python function's arguments in a one-line summary."""

# For a run, by an MCP tool. Most clients give up on a call after 60 seconds.
DEFAULT_WAIT_SECONDS = 50
"""An MCP tool's wait for a run, before it returns the run's id."""
LONGEST_WAIT_SECONDS = 600
"""The longest such wait that can be asked for."""

QUESTION_CHARACTERS = 4000
"""A question of `ask_user` or `blocked`."""
