"""Limits on fetching a document, on the worker, and on what is written and shown."""

DOCUMENT_BYTES = 256 * 1024 * 1024
"""The total size of a document's files. A file that would exceed it is not read."""
DOCUMENT_FILES = 10_000
"""The files of one document. Further ones are not read."""
SEARCHED_FILES = 100_000
"""The files that are searched for GraphQL in a folder or pattern. With more, the source is refused."""
PATTERN_ALTERNATIVES = 1000
"""The patterns that the braces in one pattern of `documents` stand for. More is an error."""
REDIRECTS = 5
"""The redirects that one download follows. With more, it fails."""
FETCH_SECONDS = 120.0
"""The total time for a document's downloads. Those that are unfinished by then fail."""
FETCH_IDLE_SECONDS = 30.0
"""How long a server may stay silent before its download fails."""
COMMAND_SECONDS = 120.0
"""The time for a command that prints a schema, unless it sets `seconds`. Past it, the command is stopped."""
QUOTED_CHARACTERS = 300
"""How much an error quotes of such a command's stderr, or of a GraphQL server's refusal."""
ERROR_REPLY_BYTES = 64 * 1024
"""How much of a server's error page is read. The rest is ignored."""

WORKER_SECONDS = 300
"""A worker's time, both by the clock and on the processor. Past it, the worker is stopped."""
WORKER_MEMORY_BYTES = 8 * 1024 * 1024 * 1024
"""A worker's address space, which is more than the memory that it touches. Past it, the job fails."""
WORKER_RECURSION = 20_000
"""The depth of calls in a worker. Past it, the item or the document fails."""
WORKER_STACK_BYTES = 120 * 1024 * 1024
"""A worker's stack: enough for `WORKER_RECURSION`, and less than Linux keeps free below a stack."""
REPLY_BYTES = 1024 * 1024 * 1024
"""The size of a worker's result. A larger one is refused."""
COMPLAINT_BYTES = 2000
"""The output that is kept: the end of a failed worker's or formatter's, and the start of a plugin's."""

CACHE_BYTES = 512 * 1024 * 1024
"""The total size of cached results. Past it, the least recently used are deleted."""
OUTPUT_BUSY_SECONDS = 60.0
"""How long a generation waits for another one that writes to the same folder. Then it fails."""
FORMAT_SECONDS = 300.0
"""The time for one formatter. Past it, the formatter is stopped and the generation fails."""
FORMAT_BATCH_FILES = 1000
"""The paths on one command line of a formatter. For more files it is run again."""

SHOWN_ITEMS = 20
"""The issues, conflicts or changed files that are listed for a person. The rest are only counted."""
SHOWN_CHARACTERS = 500
"""The length of each part of an issue that is shown. The rest is cut."""
SHOWN_TRACEBACKS = 3
"""The distinct tracebacks that are shown to a person. Further issues are shown without theirs."""
SEARCHED_FOLDERS = 5000
"""The folders that `trace --model` searches for maps. The search stops there."""

GENERATOR_ENTRIES = 5000
"""The files and folders of the workspace's generators, or of one installed package. More is an error."""
GENERATOR_BYTES = 64 * 1024 * 1024
"""The total size of the plugin files that one generation uses. More is an error."""

WATCH_POLL_MILLISECONDS = 1000
"""How often `--watch` looks for a change that no event has reported."""
WATCH_QUIET_MILLISECONDS = 100
"""The pause that `--watch` takes as the end of a burst of changes, such as one save."""
WATCH_QUIET_TRIES = 50
"""How many times `--watch` waits for a burst of changes to end. Then it generates anyway."""

SURVEY_ENTRIES = 200_000
"""The files and folders that `init` searches for schemas and projects. The search stops there."""
SURVEY_SECONDS = 20.0
"""The time for each of `init`'s two searches. A search stops when its time is up."""
SURVEY_FILE_BYTES = 1024 * 1024
"""The size of a project file, such as package.json, that `init` reads. A larger one is not read."""
SURVEY_APIS = 50
"""The schemas of each kind, and the projects of each language, that `init` takes. It notes any excess."""
