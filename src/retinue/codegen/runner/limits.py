"""Bounds on fetching a document, on the worker and on what is written."""

# All of a document's files together
DOCUMENT_BYTES = 256 * 1024 * 1024
"""All of a document's files together."""
DOCUMENT_FILES = 10_000
"""The files of one document."""
# Files that are looked at for the GraphQL of a folder or pattern
SEARCHED_FILES = 100_000
"""Files looked at for the GraphQL of a folder or pattern."""
REDIRECTS = 5
"""Redirects in one download."""
# All of a document's downloads together
FETCH_SECONDS = 120.0
"""All of a document's downloads together."""
# Silence from a server
FETCH_IDLE_SECONDS = 30.0
"""Silence from a server."""

WORKER_SECONDS = 300
"""A worker's time, by the clock and on the processor."""
# Address space, which is more than the worker ever touches
WORKER_MEMORY_BYTES = 8 * 1024 * 1024 * 1024
"""A worker's address space."""
WORKER_RECURSION = 20_000
"""The depth of calls in a worker."""
# Enough for that recursion, and less than Linux keeps free below a stack
WORKER_STACK_BYTES = 120 * 1024 * 1024
"""A worker's stack."""
REPLY_BYTES = 1024 * 1024 * 1024
"""A worker's result."""
# The end of what a failed worker or formatter said
COMPLAINT_BYTES = 2000
"""What is kept of a failed worker's or formatter's output."""

# Past this, the results that were used longest ago are dropped
CACHE_BYTES = 512 * 1024 * 1024
"""Cached results. Those used longest ago are dropped."""
# The wait for another generation that writes to the same folder
OUTPUT_BUSY_SECONDS = 60.0
"""The wait for another generation in the same folder."""
FORMAT_SECONDS = 300.0
"""One formatter's time."""
# Paths on one command line of a formatter
FORMAT_BATCH_FILES = 1000
"""Paths on one command line of a formatter."""

# Issues, conflicts or changed files that are named to a person
SHOWN_ITEMS = 20
"""Issues, conflicts or changed files named to a person."""
SHOWN_CHARACTERS = 500
"""The length of each part of an issue that is shown."""
# Folders that `trace --model` looks into for maps
SEARCHED_FOLDERS = 5000
"""Folders that `trace --model` looks into for maps."""

# The workspace's generators together, and each installed package that has one
GENERATOR_ENTRIES = 5000
"""Files of the workspace's generators, or of one installed package."""
GENERATOR_BYTES = 64 * 1024 * 1024
"""Their total size."""
# Distinct tracebacks that are shown to a person
SHOWN_TRACEBACKS = 3
"""Distinct tracebacks shown to a person."""
# How often `--watch` looks for a change of which no event told it
WATCH_POLL_MILLISECONDS = 1000
"""How often `--watch` looks without an event."""
# The quiet that ends a burst of changes, such as one save, and how often it is waited for
WATCH_QUIET_MILLISECONDS = 100
"""The quiet that ends a save."""
WATCH_QUIET_TRIES = 50
"""Waits for that quiet."""

# What `init` looks through for schemas and projects
SURVEY_ENTRIES = 200_000
"""Entries that `init` looks through."""
SURVEY_SECONDS = 20.0
"""Each of its two searches."""
# The largest project file, such as package.json, that it reads
SURVEY_FILE_BYTES = 1024 * 1024
"""A project file that it reads."""
# The schemas of each kind, and the projects of each language, that it takes
SURVEY_APIS = 50
"""Schemas of each kind, and projects of each language, that it takes."""
