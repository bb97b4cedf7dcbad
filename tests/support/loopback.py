"""Serving an HTTP handler on a free port of loopback."""

from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from threading import Thread


@contextmanager
def serve_http(handler):
    """Yield a running server, and stop its thread however the block ends.

    A thread that is left behind spins on its closed descriptor, and then holds whichever socket reuses it.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
