"""Skipping where there is no sandbox, and taking namespaces away from a process."""

import ctypes
import subprocess
import sys
from functools import cache

import pytest

NOBODY = 65534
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
    assert ctypes.CDLL(None).unshare(0x10000000) == 0
