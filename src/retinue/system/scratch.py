"""Temporary folders that are removed even if Retinue is killed."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import gettempdir

# Only Retinue holds the shell's input, so it ends with the block or with Retinue. A killed run's commands
# may write for a moment longer, and could make the folder again, so then it is removed several times.
_REMOVER = """
remove() { rm -rf "$1" || { find "$1" -type d ! -perm -700 -exec chmod u+rwx {} ';'; rm -rf "$1"; }; }
read -r _ || for _ in 1 2 3; do remove "$1"; sleep 1; done
remove "$1"
"""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a new private folder, by its real path."""
    folder = Path(gettempdir()).resolve() / f"retinue-{os.urandom(6).hex()}"
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVER, "retinue-remover", folder],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        start_new_session=True,
    ) as remover:
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            remover.communicate(b"\n")
