"""A private copy of the plugins, so that the code that runs is the code that the cache's key covers."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from retinue.core.errors import RetinueError
from retinue.system.scratch import scratch_folder


@contextmanager
def plugin_folder(files: Mapping[str, bytes]) -> Iterator[str]:
    """Write the files to a private temporary folder, and yield its path."""
    with scratch_folder() as folder:
        try:
            for name, content in files.items():
                path = os.path.join(folder, name)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "wb") as file:
                    file.write(content)
        except OSError as error:
            message = f"Cannot copy the generators to a temporary folder: {error.strerror}."
            raise RetinueError("os_error", message) from error
        yield str(folder)
