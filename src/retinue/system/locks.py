"""Locks that the kernel releases when their holder dies.

A lock's file is never unlinked: two processes could then hold locks on two files of one name.
"""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class Lock:
    """A lock on a file, which is exclusive unless it is taken as `shared`."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def acquire(cls, path: Path, timeout: float, *, shared: bool = False) -> "Lock | None":
        """Take the lock, or return None if another holder still has it after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        while not _try_lock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.005)
        return cls(descriptor)

    @classmethod
    async def when_free(cls, path: Path, *, shared: bool = False) -> "Lock":
        """Take the lock in the kernel's queue, which is fairer and cheaper than polling."""
        from retinue.system.threads import run_abandonable

        lock = cls(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        copy = os.fdopen(os.dup(lock.descriptor))

        def wait() -> None:
            with copy:  # If the caller has given up, this lets the lock go again.
                fcntl.flock(copy, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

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


class NestedLock:
    """An exclusive lock that also shares those around it, so that it excludes their holders too."""

    def __init__(self, outer: Sequence[Path], own: Path) -> None:
        """`outer` begins with the outermost. Taking them in that order rules out a deadlock."""
        self._paths = [*((path, True) for path in outer), (own, False)]
        self._held: list[Lock] = []

    @property
    def is_held(self) -> bool:
        return len(self._held) == len(self._paths)

    def acquire(self, timeout: float) -> bool:
        with self._all_or_none():
            for path, shared in self._paths[len(self._held) :]:
                if not (lock := Lock.acquire(path, timeout, shared=shared)):
                    break
                self._held.append(lock)
        return self.is_held

    async def when_free(self) -> None:
        with self._all_or_none():
            for path, shared in self._paths[len(self._held) :]:
                self._held.append(await Lock.when_free(path, shared=shared))

    def release(self) -> None:
        while self._held:
            self._held.pop().release()

    @contextmanager
    def _all_or_none(self) -> Iterator[None]:
        try:
            yield
        finally:
            if not self.is_held:
                self.release()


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
