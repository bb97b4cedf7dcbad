"""The least of an MCP client: it starts a server, and asks for its tools."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Timer
from typing import IO, Any

from benchmarks import BenchmarkError, limits
from benchmarks.measure import now

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "timer", "version": "1"},
}


@dataclass(frozen=True)
class Listing:
    seconds: float
    """From spawning the server until the last byte of its answer."""
    size: int
    """Of that line, in bytes."""
    tools: list[dict[str, Any]]


def list_tools(command: Sequence[str | Path], cwd: Path, home: Path, variables: Mapping[str, str]) -> Listing:
    environ = {"PATH": os.defpath, "HOME": str(home), "LANG": "C.UTF-8", **variables}
    with TemporaryFile() as log:
        started, pipe = now(), subprocess.PIPE
        with subprocess.Popen(command, cwd=cwd, env=environ, stdin=pipe, stdout=pipe, stderr=log) as server:
            assert server.stdin and server.stdout
            deadline = Timer(limits.LISTING_SECONDS, server.kill)
            deadline.start()
            try:
                _send(server.stdin, {"id": 1, "method": "initialize", "params": _HELLO})
                server.stdout.readline()
                _send(
                    server.stdin, {"method": "notifications/initialized"}, {"id": 2, "method": "tools/list"}
                )
                line = server.stdout.readline()
                seconds = now() - started
                server.communicate()
            finally:
                deadline.cancel()
        result = json.loads(line or "{}").get("result", {})
        if not result.get("tools") or result.get("nextCursor"):
            log.seek(0)
            said = (log.read() + line).decode(errors="replace")[-limits.FAILURE_CHARACTERS :]
            raise BenchmarkError(f"`{shlex.join(map(str, command))}` did not list its tools at once:\n{said}")
    return Listing(seconds, len(line), result["tools"])


def _send(pipe: IO[bytes], *messages: dict[str, Any]) -> None:
    with suppress(BrokenPipeError):  # the missing answer tells of it
        os.write(pipe.fileno(), "".join(f"{json.dumps({'jsonrpc': '2.0'} | x)}\n" for x in messages).encode())
