"""A Chat Completions server on loopback that plays one job. It runs in a process of its own."""

import json
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from benchmarks import BenchmarkError, limits
from benchmarks.ask.job import ANSWER, MODEL, Job
from benchmarks.measure import now

_STREAMED_PIECES = 8
_BYTES_PER_TOKEN = 4


@dataclass
class Traffic:
    first_request: float = 0.0
    """When it had arrived whole."""
    results_sent: list[int] = field(default_factory=list)
    """How many tool results each request held."""
    last_body: bytes = b""


@contextmanager
def serve(job: Job) -> Iterator[tuple[str, Callable[[], Traffic]]]:
    """Yields the base URL, and a function that stops the server and returns what it saw."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_play, args=(job, theirs), daemon=True)
    process.start()
    theirs.close()

    def receive() -> Any:
        if not ours.poll(limits.SERVER_SECONDS):
            raise BenchmarkError("The scripted model server does not answer.")
        return ours.recv()

    def finish() -> Traffic:
        ours.send(None)
        traffic: Traffic = receive()
        return traffic

    try:
        yield f"http://127.0.0.1:{receive()}/v1", finish
    finally:
        process.kill()
        process.join()
        ours.close()


def _play(job: Job, harness: Connection) -> None:
    server = _Server(job)
    Thread(target=server.serve_forever, daemon=True).start()
    harness.send(server.server_address[1])
    harness.recv()
    harness.send(server.traffic)


class _Server(ThreadingHTTPServer):
    def __init__(self, job: Job) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.job = job
        self.traffic = Traffic()
        self.streamed = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        traffic = self.server.traffic
        # Only the first request is parsed, so that a long history costs the server little.
        if (step := len(traffic.results_sent)) == 0:
            traffic.first_request = now()
            self.server.streamed = bool(json.loads(body).get("stream"))
        traffic.results_sent.append(body.count(b'"tool_call_id"'))
        traffic.last_body = body
        reply = _Reply(self.server.job, step, len(body))
        self.send_response(200)
        if self.server.streamed:
            self._stream(reply.events())
        else:
            self._send(reply.whole())

    def _send(self, body: bytes) -> None:
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events: Iterator[bytes]) -> None:
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            chunk = b"data: %s\n\n" % event
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        """Quiet."""


class _Reply:
    def __init__(self, job: Job, step: int, request_bytes: int) -> None:
        calling = step < job.steps
        self._head = {"id": f"chatcmpl-{step}", "created": 0, "model": MODEL}
        self._text = json.dumps(job.arguments(step)) if calling else ANSWER
        self._call = {"id": f"call_{step:024}", "type": "function"} if calling else None
        self._tool = job.tool
        self._finish = "tool_calls" if calling else "stop"
        sent, written = request_bytes // _BYTES_PER_TOKEN, len(self._text) // _BYTES_PER_TOKEN
        self._usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}

    def whole(self) -> bytes:
        choice = {"index": 0, "message": self._message(self._text), "finish_reason": self._finish}
        return self._encode("chat.completion", choices=[choice], usage=self._usage)

    def events(self) -> Iterator[bytes]:
        yield self._delta(self._message("", index=0))
        size = -(-len(self._text) // _STREAMED_PIECES)
        for start in range(0, len(self._text), size):
            piece = self._text[start : start + size]
            more = {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            yield self._delta(more if self._call else {"content": piece})
        yield self._delta({}, self._finish)
        yield self._encode("chat.completion.chunk", choices=[], usage=self._usage)
        yield b"[DONE]"

    def _message(self, text: str, **place: int) -> dict[str, Any]:
        if not self._call:
            return {"role": "assistant", "content": text}
        call = {**place, **self._call, "function": {"name": self._tool, "arguments": text}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    def _delta(self, delta: dict[str, Any], finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return self._encode("chat.completion.chunk", choices=[choice])

    def _encode(self, kind: str, **fields: object) -> bytes:
        return json.dumps({**self._head, "object": kind, **fields}).encode()
