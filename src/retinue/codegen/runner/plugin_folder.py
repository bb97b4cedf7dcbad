"""Users' generators as they were at one moment, so that what runs is what the cache's key covers."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from retinue.core.errors import RetinueError


@contextmanager
def guest_folder(files: Mapping[str, bytes]) -> Iterator[str]:
    """A private folder that holds them."""
    with TemporaryDirectory(prefix="retinue-generators-") as folder:
        try:
            for name, content in files.items():
                os.makedirs(os.path.dirname(path := os.path.join(folder, name)), exist_ok=True)
                with open(path, "wb") as file:
                    file.write(content)
        except OSError as error:
            message = f"Cannot copy the generators to a temporary folder: {error.strerror}."
            raise RetinueError("os_error", message) from error
        yield os.path.realpath(folder)
