"""Bounds on other agent programs."""

from retinue.core.limits import KIB, MIB

# Until a program is ready for the prompt
START_SECONDS = 90.0
"""Until a program is ready for the prompt, unless `start_seconds` says otherwise."""
# With no output, while none of its calls is under way
SILENCE_SECONDS = 600.0
"""With no output while no call is under way, unless `silence_seconds` says otherwise."""
RETOLD_CHARACTERS = 20_000
"""The result of an interrupted call, as a resumed program is told it."""
# For a turn to end once asked to, then for the program to leave, and again after SIGINT
INTERRUPT_SECONDS = 1.0
"""For a turn to end once it is asked to."""
EXIT_SECONDS = 0.5
"""For a program to leave at the end of its input, and again after SIGINT."""
# For the calls that are under way, when another one ends or parks the run
LAST_CALLS_SECONDS = 60.0
"""For calls under way, when another one ends or parks the run."""
VERSION_SECONDS = 20.0
"""For `--version`, after a program has left at the start."""

FRAME_BYTES = 16 * MIB
"""One message from a program."""
OUTPUT_BYTES = 1024 * MIB
"""All its output in a turn."""
FRAMES = 1_000_000
"""Its messages in a turn."""
# Lines in a row that are no message, such as a wrapper's greeting
STRAY_LINES = 100
"""Lines in a row that are no message."""
TEXT_BYTES = 4 * MIB
"""One reply's text, or a command's answer."""
STDERR_BYTES = 4 * KIB
"""The end of its stderr that is kept."""
STDERR_LINES = 10
"""The lines of that which a failure shows."""
PREVIEW_CHARACTERS = 64 * KIB
"""The diff or arguments that an approval shows."""
