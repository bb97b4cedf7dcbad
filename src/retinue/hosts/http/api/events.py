"""The stream of a run's events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.responses import StreamingResponse

from retinue.core.errors import RetinueError, UsageError
from retinue.core.runs.events import event_json
from retinue.core.runs.run import Run
from retinue.hosts.http import limits
from retinue.hosts.http.api.parameters import Id
from retinue.hosts.http.changes import wait_for_signal
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.routing import Routes
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.runs.watching import poll
from retinue.system.threads import run_to_completion

routes = Routes("runs")
_BATCH = 64
_LAST_SEQ = 10**15


@routes.get("/runs/{run}/events")
def watch_run(
    ctx: RequestContext, run: Id, after: Annotated[int, Meta(ge=0, le=_LAST_SEQ)] = 0, follow: bool = True
) -> StreamingResponse:
    """Replay a run's events as server-sent events, and follow it until it has ended.

    Each one's id is its number, and its data is a line of `retinue watch --json`. A `Last-Event-ID` header
    takes the place of `after`. An ended run that has no more events answers 204.
    """
    found = ctx.holder.run(run)
    last = ctx.request.headers.get("last-event-id") or str(after)
    if not (last.isascii() and last.isdecimal() and len(last) <= len(str(_LAST_SEQ))):
        raise UsageError("bad_request", "`Last-Event-ID` is not the number of an event.")
    if found.state.ended and int(last) >= queries.last_seqs(ctx.app, [found.id])[found.id]:
        return StreamingResponse((), 204)
    return event_stream(ctx, _events(ctx, found, int(last), follows=follow))


def event_stream(ctx: RequestContext, content: AsyncIterator[bytes]) -> StreamingResponse:
    ctx.server.changes.require_room()
    return StreamingResponse(content, headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream")


async def _events(ctx: RequestContext, run: Run, after: int, *, follows: bool) -> AsyncIterator[bytes]:
    app = ctx.server.app
    with ctx.server.changes.subscribe(run.id) as changed, suppress(RetinueError):
        yield b"retry: 1000\n\n"
        while ctx.is_still_valid() and queries.exists(app, run.id):
            is_over = not follows or queries.has_ended(app, run.id)
            if batch := list(islice(queries.events(app, run.id, after), _BATCH)):
                after = batch[-1].seq
                yield b"".join(
                    b"id: %d\ndata: %b\n\n" % (e.seq, msgspec.json.encode(event_json(e))) for e in batch
                )
            if len(batch) == _BATCH:
                # Sending waits only for a slow reader, and other requests need their turn.
                await asyncio.sleep(0)
            elif is_over:
                return
            elif not await wait_for_signal(changed, limits.HEARTBEAT_SECONDS):
                yield b":\n\n"
                await run_to_completion(_poll, app, run)


def _poll(shared: AppContext, run: Run) -> None:
    """Poll the run through a new context, since this is not the event loop's thread."""
    with AppContext(shared.workspace, shared.environ) as app:
        poll(app, run)
