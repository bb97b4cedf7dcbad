"""Bounds on the embedded model."""

# A reply, where `max_output_tokens` is not set. A processor writes some ten tokens a second.
OUTPUT_TOKENS = 1024
"""A reply, without `max_output_tokens`."""
# What the model is shown of one tool result, where the option `result_characters` is not set
RESULT_CHARACTERS = 4000
"""What it is shown of a tool's result."""
# How much of the prompt is said again after each result
REMINDER_CHARACTERS = 400
"""The part of the prompt that is said again after each result."""
# A tool with more arguments than this is shown with its required ones alone
SHOWN_ARGUMENTS = 2
"""A tool with more is shown with its required arguments alone."""
# How often one prompt may lead to the very same call
IDENTICAL_CALLS = 2
"""How often one prompt may lead to the same call."""
# After this many failed calls in a row, the model must answer
FAILED_CALLS = 4
"""Failed calls in a row, after which it must answer."""

# How long the child may be silent. Converting a large model or reading a long prompt is that slow.
SILENCE_SECONDS = 3600.0
"""Silence from its process."""
# For a child that closed its pipes to end
EXIT_SECONDS = 5.0
"""For that process to end."""
# What is kept of the child's log, and how much of that a failure shows
LOG_BYTES = 8 * 1024
"""What is kept of its log."""
LOG_LINES = 3
"""What a failure shows of that."""

# For the hub to list a model's files
HUB_SECONDS = 30.0
"""For the hub to list a model's files."""
# Between two reports of a download's progress, and the share of it between two plain lines
PROGRESS_SECONDS = 0.1
"""The time between two reports of a download."""
PROGRESS_STEP = 0.1
"""The share of a download between two plain lines."""
# A partial download that has not grown for this long belongs to a process that was killed
ABANDONED_SECONDS = 3600.0
"""After this, a partial download that has not grown is removed."""
