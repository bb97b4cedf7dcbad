"""What confinement adds to starting a command: `python -m benchmarks.commands [WORKSPACE]`."""

import asyncio
import os
import statistics
import sys
import time
from pathlib import Path

from msgspec.structs import replace

from retinue.core.permissions.policy import SandboxSettings
from retinue.core.ports.tools import ToolContext
from retinue.system.bridge import CALLBACK_VARIABLE
from retinue.system.environment import child_environment
from retinue.system.folders import Folders
from retinue.tools.exec import execute

ROUNDS = 100


async def milliseconds(context: ToolContext) -> float:
    start = time.perf_counter()
    assert (action := execute.plan({"argv": ["true"]}, context)).perform
    assert not (await action.perform()).error
    return (time.perf_counter() - start) * 1000


async def main() -> None:
    confined = ToolContext(
        run="benchmark",
        root=Path(*sys.argv[1:]).resolve(),
        private=(Folders.find(os.environ).state,),
        environment=child_environment(os.environ) | {CALLBACK_VARIABLE: "token @unused"},
        seen={},
        may_read=lambda _: True,
        artifact=lambda _: None,
    )
    free = replace(confined, confinement=SandboxSettings(enabled=False))
    rounds = [(await milliseconds(free), await milliseconds(confined)) for _ in range(ROUNDS)]
    without, within = map(statistics.median, zip(*rounds, strict=True))
    print(execute.plan({"argv": ["true"]}, confined).effect.unconfined or "Confined in full.")
    print(f"Medians: {within:.1f} ms confined, {without:.1f} ms not, a ratio of {within / without:.1f}.")
    print(f"The first confined command of the process: {rounds[0][1]:.1f} ms.")


if __name__ == "__main__":
    asyncio.run(main())
