"""Serves the operations of `streams.py` with FastAPI."""

import asyncio
import importlib
import io
import socket
import sys
from pathlib import Path

import uvicorn

sys.path.insert(0, "")
proceed, stopped = asyncio.Semaphore(0), asyncio.Semaphore(0)
files = iter([Path("file.bin"), io.BytesIO(Path("file.bin").read_bytes())])


def visitor(name):
    return {"name": name, "password": "a", "hash": "b", "pet": {"kind": "cat", "chip": "c"}}


async def generated(mode, item):
    try:
        yield item("Ada")
        if mode == "fail":
            yield {"name": 7}
        while mode == "endless":
            yield item("Ada")
        await proceed.acquire()
        yield item("Bo")
    finally:
        if mode == "endless":
            stopped.release()


def feed(item):
    async def method(self, mode):
        return [item("Ada"), item("Bo")] if mode == "list" else generated(mode, item)

    return method


class Streams:
    feedevents = feed(lambda name: {"event": "in", "data": visitor(name)})
    feeddata = feedlines = feedrecords = feed(visitor)

    async def proceed(self):
        proceed.release()

    async def stopped(self):
        await stopped.acquire()

    async def reflect(self, body):
        return body

    def download(self):
        return next(files)

    async def chat(self, body):
        return iter([visitor("Ada")]) if body.stream is True else visitor("Ada")

    def speak(self, body):
        yield from [visitor("Ada")] if body.stream_format == "sse" else [b"a", b"b"]


if __name__ == "__main__":
    app = importlib.import_module("table.server").create_app(streams=Streams())
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
