"""Limits on the built-in tools."""

from retinue.core.limits import INLINE_RESULT_BYTES, KIB, MIB, RESULT_BYTES

PAGE_BYTES = INLINE_RESULT_BYTES - 4 * KIB
"""The most text that one call shows. It leaves room for a footer and for redaction, which can add text."""
ARTIFACT_TAIL_BYTES = 4 * KIB
"""How much of an artifact's end is also shown with its first page."""
BUSY_SECONDS = 0.02
"""The longest that a tool works on the event loop before it yields and can be cancelled."""

FILE_BYTES = 16 * MIB
"""The largest file that can be written, edited or searched. `read` streams a larger one."""
SNIFF_BYTES = 8 * KIB
"""How much of a file's start is examined to tell text from binary."""
READ_LINES = 2000
"""The number of lines that one `read` shows by default."""
READ_SECONDS = 30.0
"""The time that `read` may take to reach an offset in a huge file before it fails."""
PATH_CHARACTERS = 4096
"""The longest path that a tool accepts."""
SUGGESTION_ENTRIES = 5000
"""The most entries that are examined for names close to a missing path."""
SUGGESTIONS = 3
"""The most names that are suggested for a missing path."""
ALIGNED_LINES = 2000
"""The most changed lines that a diff aligns, which can take quadratic time. More show as one replacement."""
NAMED_IN_NOTE = 10
"""The most names or line numbers that a note lists."""
QUOTED_CHARACTERS = 2000
"""The most text from a file or a program that an error quotes."""

# list and grep
LIST_DEPTH = 3
"""The number of levels that `list` shows by default."""
LIST_ENTRIES = 300
"""The most entries that `list` shows. It keeps those nearest the top."""
WALK_ENTRIES = 500_000
"""The most entries that `list`, `grep` or `search` visits. Past it, the result says so."""
WALK_SECONDS = 20.0
"""The time that `list`, `grep` or `search` spends visiting entries. Past it, the result says so."""
IGNORE_FILE_BYTES = 256 * KIB
"""The largest `.gitignore` that is applied."""
IGNORE_RULE_CHARACTERS = 512
"""The longest `.gitignore` rule that is applied."""
IGNORE_BATCH_RULES = 32
"""The most ignore rules that are compiled into one expression, a step that cannot be interrupted."""
GLOB_CHARACTERS = 256
"""The longest glob that is accepted."""
PATTERN_CHARACTERS = 4096
"""The longest `grep` pattern that is accepted."""
GLOB_ALTERNATIVES = 64
"""The most alternatives that a glob's braces may expand to. A glob with more is refused."""
GREP_MATCHES = 200
"""The most matches that `grep` shows. Past it, the result says so."""
GREP_CONTEXT_LINES = 20
"""The most lines around a match that the model can ask for."""
GREP_LINE_CHARACTERS = 300
"""How much of a long line `grep` shows around its match."""
GREP_SECONDS = 20.0
"""The time that `grep` may search before it stops and returns what it has found."""

# exec
EXEC_SECONDS = 120
"""The time that a command may take by default before it is killed."""
EXEC_MAX_SECONDS = 1800
"""The longest timeout that the model can ask for."""
EXEC_OUTPUT_BYTES = (RESULT_BYTES - 64 * KIB) // 3
"""The most output that is kept of a command. The middle of a longer output is left out.

An undecodable byte takes three bytes to show, and the text must fit in one result.
"""

# generate and trace
PLANNED_SCHEMA_BYTES = 1 * MIB
"""How much of a schema `generate` reads in advance, to ask for the files and URLs that it refers to."""
PLANNED_SCHEMA_FILES = 200
"""The most schema files that `generate` reads in advance. Further ones are judged as they are found."""
LOCATED_DEPTH = 100
"""The deepest nesting in a schema at which the search for a pointer's line goes on."""
EXPLANATION_SECONDS = 20.0
"""The time allowed for tracing a generated file to its schema. Past it, the refusal omits the source."""
SOUGHT_LINES = 50
"""The most removed lines of another program's diff that are looked for in a generated file."""

# git_status and git_diff
GIT_SECONDS = 30.0
"""The time that one git command may take before the call fails."""
GIT_OUTPUT_BYTES = 16 * MIB
"""The most output that is kept of one git command."""
STATUS_ENTRIES = 500
"""The most files that `git_status` lists. The rest are counted."""
DIFF_FILES = 500
"""The most files that `git_diff` shows. The rest are counted."""
DIFF_BYTES = RESULT_BYTES // 2
"""The most text that `git_diff` shows. Past it, the result says so."""

# Other tools
SUMMARY_CHARACTERS = 120
"""How much of a Python function's arguments, or of an API call's query, a one-line summary shows."""

DEFAULT_WAIT_SECONDS = 50
"""How long an MCP tool waits for a run before it returns the run's id. Most clients give up at 60 s."""
LONGEST_WAIT_SECONDS = 600
"""The longest wait for a run that an MCP client can ask for."""

QUESTION_CHARACTERS = 4000
"""The longest text that `ask_user` or `blocked` accepts."""
