"""Opening a path that may not be a regular file, without ever blocking."""

import errno
import os
import stat
from io import BufferedReader


def open_regular(path: str | os.PathLike[str]) -> BufferedReader:
    """Open a regular file. A symlink, FIFO or device in its place raises `OSError`."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file")
    return open(descriptor, "rb")


def read_up_to(path: str | os.PathLike[str], limit: int) -> bytes:
    """Read all of a regular file. Raises `OSError` if it has more than `limit` bytes."""
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"Larger than {limit:,} bytes")
        return file.read()
