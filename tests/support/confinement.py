"""Starting a command as another kind of user, or on a system that gives no namespaces."""

import ctypes
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

NOBODY = 65534
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _WHOLE_TREE, _NOT_SHARED = 0x1000, 0x4000, 0x40000
_LIBC = ctypes.CDLL(None)
_TRY = (
    "from retinue.sandbox.helper.namespaces import NamespaceIsolation as N; N(shares_network=False); print()"
)


@cache
def _has_namespaces():
    return bool(subprocess.run([sys.executable, "-c", _TRY], capture_output=True).stdout)


def require_confinement(landlock=0):
    if sys.platform != "linux" or not _has_namespaces():
        pytest.skip("there are no Linux user namespaces")
    from retinue.sandbox.helper.landlock import version

    if version() < landlock:
        pytest.skip(f"there is no Landlock {landlock}")


def lose_namespaces():
    """A user who has no id in a namespace can make no further one."""
    assert _LIBC.unshare(_NEW_USERS) == 0


def as_user(who, project):
    """Return the options that start a project's command as `root`, `ordinary` or `without namespaces`."""
    require_confinement(landlock=4 if who == "without namespaces" else 0)
    if who == "root" and os.geteuid():
        pytest.skip("the tests do not run as root")
    if who != "ordinary" or os.geteuid():
        return {"fresh": True, "preexec_fn": lose_namespaces if who == "without namespaces" else None}
    folder, project.prices = project.root.parent, None
    subprocess.run(["chown", "--recursive", "--no-dereference", f"{NOBODY}:{NOBODY}", folder], check=True)
    needed = [folder, Path(__file__).parents[2], Path(sys.base_prefix)]
    return {"fresh": True, "preexec_fn": lambda: _become_nobody(needed)}


def _become_nobody(needed):
    """The folders that it needs may lie in root's own, so it gets a view in which only they are there."""
    assert _LIBC.unshare(_NEW_MOUNTS) == _LIBC.mount(None, b"/", None, _WHOLE_TREE | _NOT_SHARED, None) == 0
    sources = {path.resolve(): os.open(path, os.O_PATH) for path in needed}
    for path, source in sources.items():
        for folder in reversed(path.parents):
            if folder.exists() and not folder.stat().st_mode & 0o001:
                assert _LIBC.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"mode=755") == 0
        if not path.exists():
            path.mkdir(parents=True)
            assert (
                _LIBC.mount(b"/proc/self/fd/%d" % source, bytes(path), None, _BIND | _WHOLE_TREE, None) == 0
            )
    os.chdir(os.getcwd())
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
