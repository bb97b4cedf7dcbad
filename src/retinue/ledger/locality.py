"""Keeping a SQLite ledger on a network file system to one host at a time.

Its connections agree through shared memory, so two hosts would corrupt it.
"""

import os
from contextlib import ExitStack
from pathlib import Path

from retinue.core.errors import StorageError
from retinue.core.limits import LEDGER_BUSY_SECONDS
from retinue.system.locks import Lock

_NETWORK_TYPES = (
    *("9p", "afpfs", "afs", "beegfs", "ceph", "cifs", "gpfs", "lustre", "nfs", "smb", "virtiofs", "webdav"),
    *("fuse.ceph", "fuse.glusterfs", "fuse.sshfs"),
)
_NAME_BYTES = 256


def enter_host(file: Path) -> Lock:
    """Return a shared lock on `file`, which names the host of the lock's holders.

    Another host takes the file over once they are gone. On a local disk, another name is this same machine.
    """
    name = os.fsencode(os.uname().nodename)
    if (not file.exists() or file.read_bytes() != name) and (alone := Lock.acquire(file, 0)):
        try:
            os.ftruncate(alone.descriptor, 0)
            os.write(alone.descriptor, name)
        finally:
            alone.release()
    if not (lock := Lock.acquire(file, LEDGER_BUSY_SECONDS, shared=True)):
        raise StorageError("ledger_busy", f"Another program keeps {file} locked.", "Close it and try again.")
    with ExitStack() as on_failure:
        on_failure.callback(lock.release)
        holder = os.pread(lock.descriptor, _NAME_BYTES, 0)
        if holder != name and (kind := _file_system_of(file)).startswith(_NETWORK_TYPES):
            message = f"{file.parent} is on {kind}, and the host {os.fsdecode(holder)} is using its ledger."
            hint = "Set RETINUE_HOME to a folder on a local disk. To share a ledger, use PostgreSQL."
            raise StorageError("ledger_busy", message, hint)
        on_failure.pop_all()
    return lock


def _file_system_of(file: Path) -> str:
    import psutil

    types = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((types[folder] for folder in file.resolve().parents if folder in types), "")
