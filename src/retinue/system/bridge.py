"""The way from a program inside a run to the process that executes the run.

Providers start this for every turn, so it imports next to nothing.
"""

import os
import socket
import sys

CALLBACK_VARIABLE = "RETINUE_CALLBACK"
"""The run's token, a space, and the address of its socket. `@` stands for Linux's abstract namespace."""
_CHUNK = 65536


def address_of(text: str) -> str:
    return f"\0{text[1:]}" if text.startswith("@") else text


def connect(callback: str) -> socket.socket:
    token, _, address = callback.partition(" ")
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address_of(address))
        connection.sendall(f"{token}\n".encode())
    except OSError:
        connection.close()
        raise
    return connection


def request(callback: str, method: str, params: bytes) -> bytes:
    """The answer to one JSON-RPC request, or nothing if the run ends first."""
    with connect(callback) as connection, connection.makefile("rb") as replies:
        connection.sendall(b'{"id":1,"method":"%b","params":%b}\n' % (method.encode(), params))
        return replies.readline()


def relay(callback: str) -> None:
    """Join standard input and output to the run, until either side ends."""
    import select

    with connect(callback) as connection:
        while True:
            for source in select.select([0, connection.fileno()], [], [])[0]:
                if not (chunk := os.read(source, _CHUNK)):
                    return
                if source == 0:
                    connection.sendall(chunk)
                else:
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()


def main() -> None:
    """With no argument an MCP server. With a method, one call: its parameters in, and its result out."""
    callback = os.environ[CALLBACK_VARIABLE]
    if not sys.argv[1:]:
        return relay(callback)
    import json

    answer = json.loads(request(callback, sys.argv[1], json.dumps(json.load(sys.stdin)).encode()))
    return print(json.dumps(answer["result"]))
