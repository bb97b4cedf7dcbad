"""The socket on which a run's executor answers the programs inside the run.

It speaks JSON-RPC, and enough of MCP to offer tools. The official SDK would add over a second to each turn.
"""

import asyncio
import hmac
import os
import socket
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import msgspec

from retinue.core.errors import RetinueError, StorageError
from retinue.core.limits import CALLBACK_BYTES
from retinue.core.ports.drivers import Handler
from retinue.core.ports.turns import Callback
from retinue.core.runs.run import Stop
from retinue.services.context.journal import Journal
from retinue.services.effects.gate import Gate
from retinue.services.runs.execution.callback.requests import CallbackHandlers
from retinue.services.runs.execution.delegation import Delegation
from retinue.system.bridge import CALLBACK_VARIABLE
from retinue.system.interpreter import python_command
from retinue.system.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, Message, Peer, RpcError


class CallbackServer:
    """Serves one run's callback socket. A client must first send the token from `callback.environment`."""

    def __init__(self, journal: Journal, delegation: Delegation) -> None:
        self._journal = journal
        self._delegation = delegation
        self._token = os.urandom(16).hex()
        # A port, unlike a Unix socket, can be opened to every kind of sandbox.
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self._server: asyncio.Server | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self.handlers: dict[str, Handler] = {}
        self.aborted: asyncio.Future[Stop] = asyncio.get_running_loop().create_future()
        variables = {CALLBACK_VARIABLE: f"{self._token} {port}"}
        self.callback = Callback(tuple(python_command("retinue.system.bridge")), variables, port)

    async def start(self, gate: Gate) -> None:
        self.handlers |= CallbackHandlers(self._journal, gate, self._delegation, self._spawn).handlers
        self._server = await asyncio.start_server(self._accept, sock=self._listener, limit=CALLBACK_BYTES)

    async def close(self) -> None:
        (self._server or self._listener).close()
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _spawn(self, coroutine: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error is None or self.aborted.done():
            return
        if isinstance(error, Stop):
            self.aborted.set_result(error)
        else:
            self.aborted.set_exception(error)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._spawn(self._serve_connection(reader, writer))

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: Message) -> None:
            if not writer.is_closing():
                writer.write(msgspec.json.encode(message) + b"\n")

        peer = Peer(send)
        try:
            with suppress(ValueError, OSError, RecursionError):
                if hmac.compare_digest((await reader.readline()).strip(), self._token.encode()):
                    while line := await reader.readline():
                        message = msgspec.json.decode(line, type=Message)
                        if "id" in message and "method" in message:
                            self._spawn(self._answer(peer, message))
        finally:
            writer.close()

    async def _answer(self, peer: Peer, request: Message) -> None:
        handler, params = self.handlers.get(str(request["method"])), request.get("params") or {}
        try:
            if handler is None:
                raise RpcError(METHOD_NOT_FOUND, "Method not found")
            peer.reply(request, await handler(msgspec.convert(params, Message)))
        except RpcError as error:
            peer.reply(request, error)
        except msgspec.ValidationError as error:
            peer.reply(request, RpcError(INVALID_PARAMS, str(error)))
        except StorageError:
            raise
        except RetinueError as error:
            data = {"code": error.code, "hint": error.hint}
            peer.reply(request, RpcError(error.exit_code, error.message, data))
