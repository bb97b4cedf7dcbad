"""One end of a JSON-RPC connection, over any transport that carries whole messages."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import Any

Message = dict[str, Any]
METHOD_NOT_FOUND, INVALID_PARAMS = -32601, -32602


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data


class Peer:
    """Sends requests, notifications and replies, and matches responses to their requests."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._ids = count(1)
        self._pending: dict[object, asyncio.Future[Any]] = {}

    def request(self, method: str, params: Message) -> "asyncio.Future[Any]":
        """Send a request at once, whether or not it is awaited, and return a future for its result."""
        identifier = next(self._ids)
        answer = self._pending[identifier] = asyncio.get_running_loop().create_future()
        self._send({"jsonrpc": "2.0", "id": identifier, "method": method, "params": params})
        return answer

    def notify(self, method: str, params: Message) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def reply(self, request: Message, outcome: object) -> None:
        """Answer a request with a result, or with an error if `outcome` is an `RpcError`."""
        if isinstance(outcome, RpcError):
            error = {"code": outcome.code, "message": outcome.message, "data": outcome.data}
            self._send({"jsonrpc": "2.0", "id": request["id"], "error": error})
        else:
            self._send({"jsonrpc": "2.0", "id": request["id"], "result": outcome})

    def settle(self, response: Message) -> None:
        """Resolve the pending request that `response`, a message with no method, answers."""
        answer = self._pending.pop(response.get("id"), None)
        if answer is None or answer.done():
            return
        if error := response.get("error"):
            answer.set_exception(RpcError(error.get("code", 0), str(error.get("message")), error.get("data")))
        else:
            answer.set_result(response.get("result"))
