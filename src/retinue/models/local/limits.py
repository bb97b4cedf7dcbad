"""Limits on the embedded model."""

OUTPUT_TOKENS = 1024
"""The longest reply unless `max_output_tokens` is set. A CPU generates some ten tokens a second."""
RESULT_CHARACTERS = 4000
"""How much of a tool's result the model is shown, unless the option `result_characters` is set."""
REMINDER_CHARACTERS = 400
"""How much of the prompt is repeated after each result."""
SHOWN_ARGUMENTS = 2
"""The most arguments that a tool may have for its optional ones to be shown."""
IDENTICAL_CALLS = 2
"""How often one prompt may lead to the same call. After that, the model must do something else."""
FAILED_CALLS = 4
"""The number of failed calls in a row after which the model must answer."""
FINDING_CALLS = 4
"""The number of searches and failed calls after which an editor may give up finding a file to read."""
THOUGHT_TOKENS = 200
"""The length at which what an editor says about a file that it has read is cut."""

SILENCE_SECONDS = 3600.0
"""How long the model's process may be silent before the request fails.

Converting a large model or reading a long prompt can be that slow.
"""
EXIT_SECONDS = 5.0
"""The wait for the model's process to exit after it has closed its output."""
LOG_BYTES = 8 * 1024
"""How much of the end of the process's log is kept."""
LOG_LINES = 3
"""How many of the log's last lines a failure shows."""

HUB_SECONDS = 30.0
"""The time that the hub may take to list a model's files or to report a file's size."""
PROGRESS_SECONDS = 0.1
"""The least time between two reports of a download's progress."""
PROGRESS_STEP = 0.1
"""The share of a download between two progress lines, when they do not go to a terminal."""
ABANDONED_SECONDS = 3600.0
"""The time without growth after which a partial download is removed as left by a killed process."""
