"""`retinue api`."""

import sys
from pathlib import Path

import click

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import API_REQUEST_BYTES
from retinue.hosts import local_api
from retinue.hosts.cli.output import emit_json, error_json
from retinue.services.context.app import AppContext


@click.command()
def api() -> int:
    """Answer one JSON request on standard input, for extensions and scripts."""
    try:
        if not sys.stdin or sys.stdin.isatty():
            raise UsageError("bad_request", "There is no request.", "Pipe one in. See `retinue api --help`.")
        content = sys.stdin.buffer.read(API_REQUEST_BYTES + 1)
        if len(content) > API_REQUEST_BYTES:
            raise UsageError("bad_request", f"The request is larger than {API_REQUEST_BYTES:,} bytes.")
        with AppContext(Path()) as app:
            outcome, code = {"result": local_api.answer(app, content)}, 0
    except RetinueError as error:
        outcome, code = error_json(error), error.exit_code
    emit_json({"version": local_api.VERSION, **outcome})
    return code
