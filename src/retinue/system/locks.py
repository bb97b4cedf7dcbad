"""Locks that the kernel releases when their holder dies.

A lock's file is never unlinked: two processes could then hold locks on two files of one name.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Lock:
    """An exclusive lock on a file."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def acquire(cls, path: Path, timeout: float) -> "Lock | None":
        """Take the lock, or return None if another holder still has it after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.005)
        return cls(descriptor)

    @classmethod
    async def when_free(cls, path: Path) -> "Lock":
        """Take the lock in the kernel's queue, which is fairer and cheaper than polling."""
        from retinue.system.threads import run_abandonable

        lock = cls(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        copy = os.fdopen(os.dup(lock.descriptor))

        def wait() -> None:
            with copy:  # If the caller has given up, this lets the lock go again.
                fcntl.flock(copy, fcntl.LOCK_EX)

        try:
            await run_abandonable(wait)
        except BaseException:
            lock.release()
            raise
        return lock

    def release(self) -> None:
        """Close the descriptor without unlocking, so that a child that inherited it keeps the lock."""
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1


@contextmanager
def probe(path: Path) -> Iterator[bool]:
    """Yield whether the lock is free, and if so keep it free during the block. No file is created."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        yield True
        return
    try:
        yield _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
