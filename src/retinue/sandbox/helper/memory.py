"""The cap on a sandbox's memory. A control group would need privileges, so its processes are added up."""

import os

_SIGKILL = 9


def enforce_cap(limit: int) -> str | None:
    """If the other processes use more than `limit` bytes together, kill the largest and return its name."""
    pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
    if sum(_bytes(pid, "status", b"VmRSS:") for pid in pids) <= limit:
        return None
    # This figure counts shared memory only once, and is much slower to read.
    shares = {pid: _bytes(pid, "smaps_rollup", b"Pss:") for pid in pids}
    if sum(shares.values()) <= limit:
        return None
    largest = max(pids, key=shares.__getitem__)
    name = _read(largest, "comm").decode(errors="replace").strip()
    try:
        os.kill(int(largest), _SIGKILL)
    except ProcessLookupError:
        return None
    return name


def _bytes(pid: str, file: str, label: bytes) -> int:
    words = _read(pid, file).partition(b"\n" + label)[2].split(None, 1)
    return int(words[0]) * 1024 if words else 0


def _read(pid: str, file: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{file}", "rb") as opened:
            return opened.read()
    except OSError:  # It has just exited.
        return b""
