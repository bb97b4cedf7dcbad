"""A wall clock that a test can move, for every Retinue process of a project."""

import os
import time

from tests.support.waiting import wait_until

_SHIFTED = """
import os, time
def shifted(real=time.time, offset=os.path.join(os.path.dirname(__file__), "offset")):
    return real() + float(os.readlink(offset))
time.time = shifted
"""


class Clock:
    def __init__(self, project):
        self._project = project
        self._link = project.on_startup(_SHIFTED) / "offset"
        self._offset = 0.0
        self.advance(0)

    def now(self):
        return time.time() + self._offset

    def advance(self, seconds):
        self._offset += seconds
        self._link.with_suffix(".new").symlink_to(str(self._offset))
        os.replace(self._link.with_suffix(".new"), self._link)

    def skip_sleep(self):
        """If every run in the queue sleeps, go to the moment when the first is due. Return the jump.

        Time does not help a run that waits for its account, so it does not count.
        """
        query = """SELECT state, due FROM runs WHERE queued = 1 AND state IN ('queued', 'running')
            AND COALESCE(hold, '') NOT LIKE '%"account"%'"""
        with self._project.reader() as ledger:
            rows = ledger.execute(query)
        jump = min((due - self.now() if state == "queued" else 0 for state, due in rows), default=0)
        self.advance(jump := max(jump, 0))
        return jump

    def work(self, *flags, code=0, timeout=120):
        """Run `worker --until-empty` to its end, and return the length of each sleep that was skipped."""
        jumps = []

        def has_exited():
            if jump := self.skip_sleep():
                jumps.append(jump)
            return worker.poll() is not None

        with self._project.start("worker", "--until-empty", *flags) as worker:
            wait_until(has_exited, timeout)
            assert worker.returncode == code, worker.stderr.read()
        return jumps
