"""Bounds on other agent programs."""

from retinue.core.limits import KIB, MIB

START_SECONDS = 90.0
"""A program that is not ready for the prompt in this time fails as hung. `start_seconds` overrides it."""
SILENCE_SECONDS = 600.0
"""A program that is silent this long with no call under way fails as hung. `silence_seconds` overrides it."""
RECOVERED_RESULT_CHARACTERS = 20_000
"""A resumed program is told at most this much of an interrupted call's result."""
SCRIPTED_START_SECONDS = 2.0
"""A call from a script of Codex's that has not started this long after the model went on has failed to."""
INTERRUPT_SECONDS = 1.0
"""An interrupted turn gets this long to end before its program is stopped."""
EXIT_SECONDS = 0.5
"""A program gets this long to exit after the end of its input, and again after SIGINT. Then it is killed."""
LAST_CALLS_SECONDS = 60.0
"""When one call ends or parks the run, the other calls under way get this long to finish."""
VERSION_SECONDS = 20.0
"""After a program has exited at start-up, its `--version` gets this long to show whether it is too old."""

FRAME_BYTES = 16 * MIB
"""A message from a program that is larger than this fails the turn."""
OUTPUT_BYTES = 1024 * MIB
"""A program that prints more than this in one turn fails it."""
FRAMES = 1_000_000
"""A program that sends more messages than this in one turn fails it."""
STRAY_LINES = 100
"""This many lines in a row that are not messages, such as a wrapper's banner, are skipped. More fail."""
TEXT_BYTES = 4 * MIB
"""A reply's text or a command's answer that is larger than this fails the turn."""
STDERR_BYTES = 4 * KIB
"""This much of the end of a program's stderr is kept."""
STDERR_LINES = 10
"""A failure shows this many of the last lines of a program's stderr."""
PREVIEW_CHARACTERS = 64 * KIB
"""An approval shows this much of a call's diff or arguments, and says how much is left out."""

REQUEST_BYTES = 128 * MIB
"""A program's request to its model that is larger than this is refused."""
OUTPUT_TOKENS = 128_000
"""A request that states no limit is taken to be able to produce this many tokens."""
FILE_TOKENS = 2000
"""An image or another file in a request counts as this many tokens, until the vendor has counted them."""
FIRST_RETRY_SECONDS = 0.25
"""A program's pauses after failed requests are taken to start from this."""
IDLE_SECONDS = 60.0
"""A connection to a program's model is kept this long for the next request."""
HANG_UP_POLL_SECONDS = 0.25
"""While its model is silent, this is how soon a program that has hung up is noticed."""
LOGIN_POLL_SECONDS = 0.5
"""A refreshed login is passed on between the private copy and the user's own within this time."""
KEY_HELPER_SECONDS = 60.0
"""The user's command that prints a key gets this long."""
