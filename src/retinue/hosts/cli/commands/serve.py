"""`retinue serve`."""

from urllib.parse import urlsplit

import click

from retinue.core.errors import UsageError, extra_missing
from retinue.core.limits import DEFAULT_CONCURRENCY, MOST_CONCURRENCY
from retinue.hosts.cli.commands.worker import raise_file_limit, report_run
from retinue.hosts.cli.output import emit_result, json_option, tell
from retinue.hosts.http.limits import JOB_SECONDS, REQUESTS, STREAMS

DEFAULT_PORT = 7341


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    metavar="N",
    help=f"Default: {DEFAULT_PORT}. 0 picks a free port.",
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.")
@click.option(
    "--origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="Another address of this server, such as a proxy's. Repeatable.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, MOST_CONCURRENCY),
    default=DEFAULT_CONCURRENCY,
    metavar="N",
    help=f"Runs at a time. Default: {DEFAULT_CONCURRENCY}.",
)
@click.option(
    "--rate",
    type=click.IntRange(1, 10**6),
    default=REQUESTS,
    metavar="N",
    help="Requests a second for each token.",
)
@click.option(
    "--job-seconds",
    type=click.IntRange(1, 3600),
    default=JOB_SECONDS,
    metavar="N",
    help="The time limit of one generation.",
)
@json_option
def serve(
    port: int,
    host: str,
    origins: tuple[str, ...],
    concurrency: int,
    rate: int,
    job_seconds: int,
    as_json: bool,
) -> None:
    """Serve the console, the HTTP API and MCP, and execute queued runs.

    It prints a link that signs a browser in. SIGTERM or Ctrl-C lets its runs finish, and a second one puts
    them back in the queue.
    """
    public_origins = list(map(_origin, origins))
    try:
        from retinue.hosts.http import server
    except ModuleNotFoundError as error:
        raise extra_missing("server", "The server", error) from None

    def on_ready(address: str, link: str) -> None:
        tell(f"Serving on {address}. Sign in with this link, and keep it to yourself:")
        emit_result({"url": address, "sign_in": link}, link, as_json=as_json)
        if host not in ("127.0.0.1", "localhost", "::1"):
            tell("warning: it speaks plain HTTP. Beyond this machine, put a proxy with TLS in front of it.")

    raise_file_limit(concurrency, extra=4 * STREAMS)
    options = server.ServerOptions(
        host=host,
        port=port,
        origins=public_origins,
        concurrency=concurrency,
        rate=rate,
        job_seconds=job_seconds,
    )
    server.serve(options, on_ready, report_run, tell)


def _origin(address: str) -> str:
    """Return the address as a browser spells it in an `Origin` header."""
    try:
        parts = urlsplit(address.lower())
        default_port = {"http": 80, "https": 443}[parts.scheme]
        if parts.hostname and not (parts.path.strip("/") or parts.username or parts.query):
            netloc = parts.netloc.removesuffix(f":{default_port}") if parts.port else parts.netloc
            return f"{parts.scheme}://{netloc}"
    except (KeyError, ValueError):
        pass
    raise UsageError(
        "bad_usage", f"`{address}` is not an origin.", "Give one such as https://retinue.example.com."
    )
