"""Bounds on runs. Other packages keep their own `limits`, and docs/limits.md explains them all."""

KIB = 1024
MIB = 1024 * KIB

# What people write
PROMPT_BYTES = 1 * MIB
"""A prompt. A longer one is refused."""
SETTINGS_FILE_BYTES = 1 * MIB
"""An agent file, a TOML file or `AGENTS.md`. A larger one is refused."""
GUIDANCE_BYTES = 64 * KIB
"""The part of `AGENTS.md` that goes into the system prompt."""
RULE_CHARACTERS = 512
"""The path in a rule."""
KEY_CHARACTERS = 255
"""A run's `--key`."""
# In one workspace's `ports`
GRANTED_PORTS = 64
"""A workspace's `ports`."""

# A run's budget where nobody set one
DEFAULT_TURNS = 200
"""Model replies in a run, unless a budget says otherwise."""
DEFAULT_TOOL_CALLS = 1000
"""Tool calls, likewise."""
DEFAULT_TOKENS = 20_000_000
"""Tokens, likewise. Every request counts its whole input."""
DEFAULT_COST = 10.0
"""US dollars, likewise."""
DEFAULT_SECONDS = 3600.0
"""Working time, likewise."""

# The loop
CALLS_PER_TURN = 32
"""Calls in one reply. The model is told that the others were not run."""
RESULT_BYTES = 1 * MIB
"""A tool's result. The middle of a larger one is left out."""
INLINE_RESULT_BYTES = 32 * KIB
"""A result that the model sees at once. A larger one becomes an artifact."""
LOOP_FAILURES = 3
"""Equal failing calls in a row that end a run."""
LOOP_REPEATS = 10
"""Equal calls with equal results in a row that end a run."""
LOOP_CYCLES = 5
"""Rounds of the same calls that end a run."""
LOOP_CYCLE_CALLS = 4
"""The longest such round that is noticed."""
NOTED_PROMPTS = 20
"""Earlier prompts and answers that the note of a cut may quote."""
NOTED_CHARACTERS = 600
"""Each of those quotes."""

# The queue
QUEUED_RUNS = 10_000
"""Runs that wait for a worker. One more is refused."""
DEFAULT_CONCURRENCY = 4
"""A worker's runs at a time."""
MOST_CONCURRENCY = 256
"""The most that `--concurrency` takes."""
QUEUE_ATTEMPTS = 6
"""Interruptions of a queued run with no progress between, before it waits for a person."""
QUEUE_RETRY_SECONDS = 30.0
"""The pause after the first of them. Each further one is four times as long."""
DRAIN_SECONDS = 600.0
"""How long a worker that is told to stop lets its runs finish."""
TICK_SECONDS = 0.5
"""The time between a worker's looks at schedules and at dead workers' runs."""
SCHEDULES = 1000
"""Schedules in a ledger."""
WORKTREE_SECONDS = 300.0
"""One git command for a worktree."""
PRUNED_AFTER_DAYS = 30
"""The age in days from which `runs prune` deletes, without `--older-than`."""

# Delegation
DELEGATION_DEPTH = 4
"""Levels of runs below a root."""
HOLD_SECONDS = 3600.0
"""How long an executor keeps a program waiting for an approval."""
CALLBACK_BYTES = 8 * MIB
"""One message from a program to the run that it is inside."""
PROJECT_FILES = 2000
"""Files among a repository's settings for a provider. With more, they are never trusted."""

# The team
MEMBERS = 256
"""Members of the team. Those that have left make way."""
NAME_CHARACTERS = 40
"""A member's name."""
ROLE_CHARACTERS = 200
"""Its role."""
STATUS_CHARACTERS = 200
"""Its status."""
NOTES_CHARACTERS = 2000
"""Its notes."""
# To one member
OPEN_REQUESTS = 1000
"""Open requests to one member. One more is refused."""

# The server's tokens. Past that many sessions, the oldest ends.
TOKENS = 1000
"""The server's tokens. Past as many sessions, the oldest of the token with the most ends."""
LINK_DAYS = 1
"""The days that a sign-in link lasts."""
SESSION_DAYS = 7
"""The days that a browser's session lasts."""
# Of one name in the registry
SCHEMA_VERSIONS = 10_000
"""Versions of one registered schema."""
# For an exporter of telemetry, unless the standard variables say otherwise
TELEMETRY_SECONDS = 3.0
"""One export of spans, unless an `OTEL_` variable says otherwise."""

# `retinue api`
API_REQUEST_BYTES = 8 * MIB
"""A request to `retinue api`."""
API_ITEMS = 500
"""Runs or events in one of its answers."""
API_WAIT_SECONDS = 600
"""Its longest wait for a change."""
# For each step of an upgrade
UPGRADE_SECONDS = 1800
"""The installer's time in an upgrade."""

# Models
MODEL_ATTEMPTS = 6
"""Attempts at one request, before the run parks."""
UNREACHABLE_ATTEMPTS = 3
"""The same, for a server that has not answered yet."""
BACKOFF_SECONDS = 30.0
"""The pause between attempts, unless the server asks for more."""

# The ledger
LISTED_RUNS = 50
"""What `retinue runs` lists without `--limit`."""
LEDGER_BUSY_SECONDS = 30.0
"""The wait for another writer of the ledger."""
CLAIM_SECONDS = 0.25
"""The wait for a run's lock, before the run counts as owned."""
CHANGE_POLL_SECONDS = 0.025
"""The time between two looks at the change cursor."""
OWNER_SECONDS = 10.0
"""How long `cancel`, `approve` and `deny` wait for the run's process to react. With another program, the
last two add `LAST_CALLS_SECONDS`. Also how long `resume`, `answer` and `reconcile` wait for a run that
has just parked to be let go.
"""
CLOCK_GAP_SECONDS = 5.0
"""A longer standstill of the process counts as sleep, and is not charged."""
# On PostgreSQL
CONNECT_SECONDS = 5
"""Connecting to PostgreSQL."""
STALLED_WRITER_SECONDS = 10.0
"""A standstill within a write, after which PostgreSQL ends the session."""
