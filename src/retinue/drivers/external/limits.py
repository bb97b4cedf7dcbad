"""Bounds on other agent programs."""

from retinue.core.limits import KIB, MIB

# Until a program is ready for the prompt
START_SECONDS = 90.0
# With no output, while none of its calls is under way
SILENCE_SECONDS = 600.0
RETOLD_CHARACTERS = 20_000
# For a turn to end once asked to, then for the program to leave, and again after SIGINT
INTERRUPT_SECONDS = 1.0
EXIT_SECONDS = 0.5
# For the calls that are under way, when another one ends or parks the run
LAST_CALLS_SECONDS = 60.0
VERSION_SECONDS = 20.0

FRAME_BYTES = 16 * MIB
OUTPUT_BYTES = 1024 * MIB
FRAMES = 1_000_000
# Lines in a row that are no message, such as a wrapper's greeting
STRAY_LINES = 100
TEXT_BYTES = 4 * MIB
STDERR_BYTES = 4 * KIB
STDERR_LINES = 10
PREVIEW_CHARACTERS = 64 * KIB
