"""Bounds on runs, the ledger and the team. Some packages keep further bounds in their own `limits`."""

KIB = 1024
MIB = 1024 * KIB

# What people write
PROMPT_BYTES = 1 * MIB
"""The size of a prompt. A larger one is refused."""
SETTINGS_FILE_BYTES = 1 * MIB
"""The size of an agent file, a TOML file or `AGENTS.md`. A larger one is refused."""
GUIDANCE_BYTES = 64 * KIB
"""How much of `AGENTS.md` goes into the system prompt. The agent is told to read the rest."""
RULE_CHARACTERS = 512
"""The length of the path in a rule. A longer one is refused."""
KEY_CHARACTERS = 255
"""The length of a run's `--key`. A longer one is refused."""
GRANTED_PORTS = 64
"""The number of entries in a workspace's `ports`. More are refused."""

# A run's default budget
DEFAULT_TURNS = 200
"""The model replies after which a run fails, unless its budget says otherwise."""
DEFAULT_TOOL_CALLS = 1000
"""The tool calls after which a run fails, unless its budget says otherwise."""
DEFAULT_TOKENS = 20_000_000
"""The tokens after which a run fails, unless its budget says otherwise. Each request counts all its input."""
DEFAULT_COST = 10.0
"""The cost in US dollars after which a run fails, unless its budget says otherwise."""
UNPRICED_TOKENS = 2_000_000
"""The tokens of a paid model with no known price after which a run fails, unless it has a token budget."""
UNPRICED_TOKENS_PER_DOLLAR = 200_000
"""How many such tokens count as a dollar for a cap that several runs share."""
DEFAULT_DAILY_COST = 100.0
"""The US dollars billed in a day after which runs that nobody attends wait, unless `daily_cost` is set."""
ESTIMATED_TOKEN_BYTES = 3
"""The bytes that count as one token where a vendor has reported none. Most text takes about four."""
ESTIMATED_OUTPUT_TOKENS = 1000
"""The output that is charged for a request that was under way when its process died."""
DEFAULT_SECONDS = 3600.0
"""The working time after which a run fails, unless its budget says otherwise."""

# The agent loop
CALLS_PER_TURN = 32
"""The calls that are made from one reply. The model is told that the others were not run."""
RESULT_BYTES = 1 * MIB
"""The size of a tool's result. The middle of a larger one is left out."""
INLINE_RESULT_BYTES = 32 * KIB
"""The size of a result that the model sees at once. A larger one becomes an artifact."""
LOOP_FAILURES = 3
"""The number of equal failing calls in a row that ends a run."""
LOOP_REPEATS = 10
"""The number of equal calls with equal results in a row that ends a run."""
LOOP_CYCLES = 5
"""The number of repetitions of a cycle of calls that ends a run."""
LOOP_CYCLE_CALLS = 4
"""The number of calls in the longest cycle that is detected."""
NOTED_PROMPTS = 20
"""How many earlier prompts and answers the note that replaces dropped messages may quote."""
NOTED_CHARACTERS = 600
"""The length of each quote in the note that replaces dropped messages. A longer one is cut."""
HANDED_CALLS = 100
"""How many of an agent's latest calls its fallback, or a retry of its run, is told of."""
HANDED_CHARACTERS = 20_000
"""The length of each earlier prompt that a fallback is told of. A longer one is cut."""

# Typed answers
ANSWER_SCHEMA_BYTES = 64 * KIB
"""The size of an answer's JSON Schema, without its spaces. A larger one is refused."""
ANSWER_RETRIES = 2
"""How often an agent is asked again for an answer that fits the schema, before the run fails."""
ANSWER_BRACKETS = 1000
"""The brackets in the prose around an answer's JSON. With more, the answer does not fit."""

# The queue
QUEUED_RUNS = 10_000
"""The number of runs that can wait for a worker. One more is refused."""
DEFAULT_CONCURRENCY = 4
"""How many runs a worker executes at a time, without `--concurrency`."""
MOST_CONCURRENCY = 256
"""The largest value that `--concurrency` accepts."""
QUEUE_ATTEMPTS = 6
"""How often a queued run can be interrupted with no progress in between, before it waits for a person."""
QUEUE_RETRY_SECONDS = 30.0
"""The pause after a queued run's first interruption. Each further pause is four times as long."""
PROBE_SECONDS = 900.0
"""The longest pause before an account is tried again, if its vendor has named no time."""
DRAIN_SECONDS = 600.0
"""How long a worker that is told to stop lets its runs finish, before it puts them back in the queue."""
TICK_SECONDS = 0.5
"""The time between a worker's checks for due schedules and for the runs of dead workers."""
SCHEDULES = 1000
"""The number of schedules in a ledger. One more is refused."""
WORKTREE_SECONDS = 300.0
"""How long one git command, or the wait for the lock on worktrees, may take before it fails."""
PRUNED_AFTER_DAYS = 30
"""The age in days from which `runs prune` deletes runs, without `--older-than`."""

# A cluster
TEMPORAL_SECONDS = 5.0
"""How long one request to Temporal may take, before it fails."""
CHECKOUT_SECONDS = 3600.0
"""How long a worker keeps a checkout that no run uses, before it removes it."""

# Delegation
DELEGATION_DEPTH = 4
"""The levels of child runs below a root. A deeper delegation is refused."""
HOLD_SECONDS = 3600.0
"""How long an executor keeps a program waiting for an approval, before it parks the run."""
CALLBACK_BYTES = 8 * MIB
"""The size of one message from a program to its enclosing run. A larger one closes the connection."""
PROJECT_FILES = 2000
"""The number of files in a repository's settings for a provider. With more, they are never trusted."""

# The team
MEMBERS = 256
"""The size of the team. At the limit, a member that has left is removed, or else a new one is refused."""
NAME_CHARACTERS = 40
"""The length of a member's or a token's name. A longer one is refused."""
ROLE_CHARACTERS = 200
"""The length of a member's role. A longer one is refused."""
STATUS_CHARACTERS = 200
"""The length of a member's status. A longer one is refused."""
NOTES_CHARACTERS = 2000
"""The length of a member's notes. Longer ones are refused."""
OPEN_REQUESTS = 1000
"""The number of open requests to one member. One more is refused."""

# The server
TOKENS = 1000
"""The number of the server's tokens, and separately of its sessions.

One more token is refused. For one more session, the token with the most sessions loses its oldest.
"""
LINK_DAYS = 1
"""The days after which a sign-in link expires."""
SESSION_DAYS = 7
"""The days after which a browser's session expires."""
SCHEMA_VERSIONS = 10_000
"""The number of versions of one registered schema. One more is refused."""

# Telemetry
TELEMETRY_SECONDS = 3.0
"""How long one export of spans may take, unless an `OTEL_` variable says otherwise."""

# `retinue api`
API_REQUEST_BYTES = 8 * MIB
"""The size of a request to `retinue api`. A larger one is refused."""
API_ITEMS = 500
"""The most runs or events in one answer of `retinue api`."""
API_WAIT_SECONDS = 600
"""The longest wait for a change that a request to `retinue api` can ask for."""

# Upgrading
UPGRADE_SECONDS = 1800
"""How long the installer may take in an upgrade, before the upgrade fails."""

# Models
MODEL_ATTEMPTS = 10
"""The attempts at one model request, before the run parks."""
UNREACHABLE_ATTEMPTS = 3
"""The attempts at one model request if the server has never answered, before the run parks."""
BACKOFF_SECONDS = 30.0
"""The longest pause between attempts at a model request, unless the server asks for more."""
PATIENCE_SECONDS = 60.0
"""The longest pause that a run makes for its vendor. For a longer one it stops, and waits."""
WORKER_PATIENCE_SECONDS = 5.0
"""The same for a run that occupies a worker, or has a fallback."""

# The ledger
LISTED_RUNS = 50
"""How many runs `retinue runs` lists without `--limit`."""
REPORTED_HOURS = 24
"""How far `retinue report` looks back without `--since`."""
REPORT_LINES = 40
"""The height of the screen that `retinue report` fills, if it is not printed on a terminal."""
LEDGER_BUSY_SECONDS = 30.0
"""How long a write waits for another writer of the ledger, before it fails."""
CLAIM_SECONDS = 0.25
"""How long a process waits for a run's lock, before the run counts as owned by another."""
CHANGE_POLL_SECONDS = 0.025
"""The time between two checks of the ledger for changes."""
OWNER_SECONDS = 10.0
"""How long a command waits for the process that owns a run.

`cancel`, `approve` and `deny` wait for it to react, and the last two add `LAST_CALLS_SECONDS` if the run uses
another program. `resume`, `answer` and `reconcile` wait for it to release a run that has just parked.
"""
CLOCK_GAP_SECONDS = 5.0
"""The longest pause of the process that is charged as working time. A longer one counts as sleep."""
CONNECT_SECONDS = 5
"""How long connecting to PostgreSQL may take, before it fails."""
STALLED_WRITER_SECONDS = 10.0
"""How long a process may stall within a write, before PostgreSQL ends its session."""
LISTED_CHANGES = 50
"""The most files of one call that get an event each. The call's snapshot has them all."""
