"""Connects a program inside a run to the process that executes the run.

Providers start this for every turn, so it imports almost nothing.
"""

import os
import select
import socket
import sys

CALLBACK_VARIABLE = "RETINUE_CALLBACK"
"""The run's token, a space, and the loopback port on which it listens."""
_CHUNK_BYTES = 65536


def connect(callback: str) -> socket.socket:
    """Connect to the run's socket and send its token."""
    token, _, port = callback.partition(" ")
    if not port.isdecimal() or int(port) > 65535:
        raise ConnectionError(f"{CALLBACK_VARIABLE} names no port")
    connection = socket.socket()
    try:
        connection.connect(("127.0.0.1", int(port)))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.sendall(f"{token}\n".encode())
    except OSError:
        connection.close()
        raise
    return connection


def request(callback: str, method: str, params: bytes) -> bytes:
    """Send one JSON-RPC request and return the response, which is empty if the run ends first."""
    with connect(callback) as connection, connection.makefile("rb") as replies:
        connection.sendall(b'{"id":1,"method":"%b","params":%b}\n' % (method.encode(), params))
        return replies.readline()


def relay(callback: str) -> None:
    """Relay standard input and output to the run, until either side closes."""
    with connect(callback) as connection:
        while True:
            for source in select.select([0, connection.fileno()], [], [])[0]:
                if not (chunk := os.read(source, _CHUNK_BYTES)):
                    return
                if source == 0:
                    connection.sendall(chunk)
                else:
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()


def main() -> None:
    """Act as an MCP server or, given a method as the argument, make one call.

    The call reads its parameters from standard input and prints its result.
    """
    callback = os.environ[CALLBACK_VARIABLE]
    if not sys.argv[1:]:
        return relay(callback)
    import json

    answer = json.loads(request(callback, sys.argv[1], json.dumps(json.load(sys.stdin)).encode()))
    return print(json.dumps(answer["result"]))
