"""Serves the shop's API on this machine alone. The first line that it prints is its URL."""

from argparse import ArgumentParser
from contextlib import suppress
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

from .api import Shop


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


def main() -> None:
    parser = ArgumentParser(prog="shop.server", description="Serve the shop's API.")
    parser.add_argument("--port", type=int, default=8642, help="0 picks a free one")
    port = parser.parse_args().port
    try:
        server = make_server("127.0.0.1", port, Shop(), Server)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port}: {error}. Try --port 0.")
    with server, suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
