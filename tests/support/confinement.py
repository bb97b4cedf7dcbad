"""Skipping where commands cannot be confined, and running `exec` as somebody else."""

import asyncio
import ctypes
import json
import os
import sys
from pathlib import Path

import pytest

from retinue.core.ports.tools import ToolContext
from retinue.tools.exec.tool import execute

NOBODY = 65534


def require_confinement(landlock=0):
    if sys.platform != "linux":
        pytest.skip("confinement needs Linux")
    from retinue.system.sandbox.launch import support

    if support().refusal:
        pytest.skip(f"there are no user and mount namespaces: {support().refusal}")
    if support().landlock < landlock:
        pytest.skip(f"there is no Landlock {landlock}")


def lose_namespaces():
    """A user who has no id in a namespace can make no further one."""
    assert ctypes.CDLL(None).unshare(0x10000000) == 0


def _output(home, script):
    context = ToolContext(
        run="run",
        root=home / "workspace",
        private=(home / "state",),
        environment={"PATH": "/usr/bin:/bin", "HOME": str(home)},
        seen={},
        may_read=lambda _: True,
        artifact=lambda _: None,
    )
    action = execute.plan({"argv": ["sh", "-c", script]}, context)
    return action.effect.unconfined, asyncio.run(action.perform()).text


if __name__ == "__main__":
    who, home, script = sys.argv[1:]
    if who == "no namespaces":
        lose_namespaces()
    elif who == "ordinary" and os.geteuid() == 0:
        _output(Path(home), "false")  # imports all, since this Python may be root's alone
        import psutil  # noqa: F401

        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # dumpable again, as after a login
    print(json.dumps(_output(Path(home), script)))
