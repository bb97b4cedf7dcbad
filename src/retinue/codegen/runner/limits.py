"""Bounds on fetching a document, on the worker and on what is written."""

# All of a document's files together
DOCUMENT_BYTES = 256 * 1024 * 1024
DOCUMENT_FILES = 10_000
# Files that are looked at for the GraphQL of a folder or pattern
SEARCHED_FILES = 100_000
REDIRECTS = 5
# All of a document's downloads together
FETCH_SECONDS = 120.0
# Silence from a server
FETCH_IDLE_SECONDS = 30.0

WORKER_SECONDS = 300
# Address space, which is more than the worker ever touches
WORKER_MEMORY_BYTES = 8 * 1024 * 1024 * 1024
WORKER_RECURSION = 20_000
# Enough for that recursion, and less than Linux keeps free below a stack
WORKER_STACK_BYTES = 120 * 1024 * 1024
REPLY_BYTES = 1024 * 1024 * 1024
# The end of what a failed worker or formatter said
COMPLAINT_BYTES = 2000

# Past this, the results that were used longest ago are dropped
CACHE_BYTES = 512 * 1024 * 1024
# The wait for another generation that writes to the same folder
OUTPUT_BUSY_SECONDS = 60.0
FORMAT_SECONDS = 300.0
# Paths on one command line of a formatter
FORMAT_BATCH_FILES = 1000

# Issues, conflicts or changed files that are named to a person
SHOWN_ITEMS = 20
SHOWN_CHARACTERS = 500
# Folders that `trace --model` looks into for maps
SEARCHED_FOLDERS = 5000

# The workspace's generators together, and each installed package that has one
GENERATOR_ENTRIES = 5000
GENERATOR_BYTES = 64 * 1024 * 1024
# Distinct tracebacks that are shown to a person
SHOWN_TRACEBACKS = 3
# How often `--watch` looks for a change of which no event told it
WATCH_POLL_MILLISECONDS = 1000
# The quiet that ends a burst of changes, such as one save, and how often it is waited for
WATCH_QUIET_MILLISECONDS = 100
WATCH_QUIET_TRIES = 50

# What `init` looks through for schemas and projects
SURVEY_ENTRIES = 200_000
SURVEY_SECONDS = 20.0
# The largest project file, such as package.json, that it reads
SURVEY_FILE_BYTES = 1024 * 1024
# The schemas of each kind, and the projects of each language, that it takes
SURVEY_APIS = 50
