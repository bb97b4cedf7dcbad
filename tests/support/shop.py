"""The example shop: a copy to work in, and its real API on loopback."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/shop"


def copy_shop(folder):
    """Copy the example as a clone has it, so with nothing generated. The folder may exist."""
    leftovers = shutil.ignore_patterns("shop_api", "__pycache__", ".*_cache")
    shutil.copytree(EXAMPLE, folder, ignore=leftovers, dirs_exist_ok=True)
    return folder


@contextmanager
def serve_shop(folder):
    """Serve a copy's API on a free port, which becomes its `base_url`. Yields the URL."""
    command = [sys.executable, "-B", "-m", "shop.server", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env={}, text=True, **pipes) as server:
        try:
            url = server.stdout.readline().strip()
            assert url, "The shop's server did not start."
            settings = folder / "retinue.toml"
            settings.write_text(re.sub(r"(?m)^base_url = .*", f'base_url = "{url}"', settings.read_text()))
            yield url
        finally:
            server.kill()
