"""The name that a state folder has among those that share a ledger."""

import os
import re
from contextlib import suppress
from pathlib import Path

from retinue.ledger.sqlite import storage_errors


def host_of(folder: Path) -> str:
    """It lasts as long as the folder's locks and worktrees do, whatever the machine is called later."""
    with storage_errors(link := folder / "host"):
        if not link.is_symlink():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            machine = re.sub(r"[^a-z0-9-]", "", os.uname().nodename.lower().partition(".")[0])[:32]
            # A link appears with its content, and only one of several makers succeeds.
            with suppress(FileExistsError):
                link.symlink_to(f"{machine or 'host'}-{os.urandom(4).hex()}")
        return os.readlink(link)
