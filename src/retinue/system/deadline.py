"""Runs a command for a limited time, as the leader of its own process group."""

import os
import signal
import subprocess
import sys

from retinue.system.limits import NOTIFY_SECONDS


def main() -> None:
    try:
        subprocess.Popen(sys.argv[1:]).wait(NOTIFY_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(0, signal.SIGKILL)
