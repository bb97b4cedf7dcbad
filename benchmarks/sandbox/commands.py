"""Runs `true` in a new sandbox as often as its argument says, and prints the milliseconds that each took."""

import asyncio
import os
import sys
import time
from pathlib import Path

from retinue.sandbox.run import RunSandboxes
from retinue.sandbox.scope import SandboxScope


async def main() -> None:
    root, start = Path.cwd(), time.perf_counter()
    sandboxes = RunSandboxes(
        SandboxScope(run="benchmark", root=root, workspace=str(root), environ=os.environ)
    )
    for _ in range(int(sys.argv[1])):
        status, output, _ = await sandboxes.commands.run(["true"], seconds=60, limit=1000)
        sandboxes.commands.after_call(output.text(), has_failed=False)
        assert status == 0 and not sandboxes.commands.namespace_refusal
        print((time.perf_counter() - start) * 1000)
        start = time.perf_counter()
    await sandboxes.close()


asyncio.run(main())
