"""`launcher.py REPORT SECONDS COMMAND...` runs a command and writes down what it used.

A child's peak memory starts at its parent's, so the parent is this bare interpreter and not the harness.
"""

import os
import signal
import sys
import time

report, seconds, *command = sys.argv[1:]
started = time.clock_gettime(time.CLOCK_MONOTONIC)
child = os.posix_spawn(command[0], command, os.environ)
for ending in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
    signal.signal(ending, lambda *_: os.kill(child, signal.SIGKILL))
signal.alarm(int(seconds))
_, status, usage = os.wait4(child, 0)
wall = time.clock_gettime(time.CLOCK_MONOTONIC) - started
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(report, "w") as file:
    print(started, wall, usage.ru_utime + usage.ru_stime, peak, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
