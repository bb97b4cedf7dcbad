"""The server's process. It listens, and executes queued runs in a thread of its own."""

import asyncio
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from retinue.core.errors import ConflictError, RetinueError
from retinue.core.runs.run import Run
from retinue.hosts.http import limits
from retinue.hosts.http.app import application
from retinue.hosts.http.changes import ChangeNotifier
from retinue.hosts.http.context import ServerState
from retinue.hosts.http.rate_limit import RateLimiter
from retinue.services.access import tokens
from retinue.services.codegen.registry.worker_pool import WorkerPool
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.process import stopping_signals
from retinue.services.workers.start import make_worker


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    host: str
    port: int
    origins: Sequence[str]
    concurrency: int
    rate: float
    job_seconds: float


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the worker. The server stays up until the worker has finished."""
        yield


class _Protocol(H11Protocol):
    """Adds timeouts. uvicorn would wait for ever for a request's head, and for a client to read."""

    _head_deadline: asyncio.TimerHandle | None = None
    _write_deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def on_response_complete(self) -> None:
        self._await_head()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_deadline = self.loop.call_later(limits.STALL_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_deadline:
            self._write_deadline.cancel()

    def _await_head(self) -> None:
        last = self.cycle
        if self._head_deadline:
            self._head_deadline.cancel()
        self._head_deadline = self.loop.call_later(
            limits.STALL_SECONDS, lambda: self.transport.abort() if self.cycle is last else None
        )


def serve(
    options: ServerOptions,
    on_ready: Callable[[str, str], None],
    on_run: Callable[[Run], None],
    tell: Callable[[str], None],
) -> None:
    """Serve until stopped. `on_ready` is given the address and the sign-in link."""
    with AppContext(Path()) as app, _listening(options) as listener:
        _ = app.secrets  # An error in the settings should show now, not in every request.
        link, secret = tokens.issue_link(app)
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"

        def announce() -> None:
            on_ready(address, f"{[*options.origins, address][0]}/console/sign-in?token={secret}")

        try:
            asyncio.run(_serve(app, options, listener, address, announce, on_run, tell))
        finally:
            with suppress(RetinueError):
                tokens.close(app, link)


def _listening(options: ServerOptions) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        message = f"Cannot listen on {options.host}:{options.port}: {getattr(error, 'strerror', error)}."
        raise ConflictError("cannot_listen", message, "Choose another --port, or 0 for any.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve(
    app: AppContext,
    options: ServerOptions,
    listener: socket.socket,
    address: str,
    announce: Callable[[], None],
    on_run: Callable[[Run], None],
    tell: Callable[[str], None],
) -> None:
    server = ServerState(
        app=app,
        workers=WorkerPool(
            workers=os.cpu_count() or 1,
            backlog=limits.WAITING_JOBS,
            seconds=options.job_seconds,
            memory=limits.RECENT_BYTES,
        ),
        changes=ChangeNotifier(app),
        requests=RateLimiter(options.rate),
        refusals=RateLimiter(limits.REFUSALS),
        port=listener.getsockname()[1],
    )
    config = uvicorn.Config(
        application(server, [*options.origins, address]),
        http=_Protocol,
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        # Clients often reuse a connection for 5 s, which is just when uvicorn would close it.
        timeout_keep_alive=int(limits.STALL_SECONDS),
        timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
    )
    asyncio.get_running_loop().set_default_executor(
        ThreadPoolExecutor(limits.THREADS + (os.cpu_count() or 1))
    )
    http = _Server(config)
    stopper = Future[Callable[[], object]]()

    async def work() -> None:
        """Run the queue's worker. Its writes wait for the disk, so it has a thread apart from requests."""
        with AppContext(app.workspace, app.environ) as worker_app:
            worker = make_worker(worker_app, options.concurrency, on_run, tell)
            worker_loop = asyncio.get_running_loop()
            stopper.set_result(lambda: worker_loop.call_soon_threadsafe(worker.stop))
            await worker.run()

    def stop() -> None:
        with suppress(RuntimeError):  # The worker's loop has closed.
            stopper.add_done_callback(lambda ready: None if working.done() else ready.result()())

    working = asyncio.ensure_future(asyncio.to_thread(asyncio.run, work()))
    serving = asyncio.create_task(http.serve([listener]))
    for number in stopping_signals():
        asyncio.get_running_loop().add_signal_handler(number, stop)
    try:
        announce()
        await asyncio.wait([working, serving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stop()
        server.changes.stop()
        http.should_exit = True
        await asyncio.gather(working, serving)
