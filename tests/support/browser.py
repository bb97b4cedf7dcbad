"""Real Chromium on a page that is served from loopback, and msw in Node."""

import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler
from tempfile import TemporaryDirectory

import pytest

from tests.support.loopback import serve_http
from tests.support.node import TIMEOUT, node_environment, node_modules, run_typescript
from tests.support.tiers import slow_step

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Test</title>
<link rel="icon" href="data:,"><main id="root"></main><script type="module" src="/page.js"></script>"""
_REQUIRE = 'import { createRequire } from "node:module"; globalThis.require = createRequire(import.meta.url);'


def run_with_msw(folder, script, stdin=""):
    """In Node, msw has dependencies that call `require`, which a bundled module lacks."""
    (folder / "require.mjs").write_text(_REQUIRE)
    return run_typescript(folder, f'import "./require.mjs";\n{script}', stdin)


def _run(command):
    done = subprocess.run(command, env=node_environment(), capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, (done.stdout + done.stderr)[:6000]


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def site(entry):
    """The address of a page that runs this module, beside msw's service worker."""
    with TemporaryDirectory() as folder:
        options = ["--bundle", "--format=esm", "--jsx=automatic", "--log-level=error"]
        _run([node_modules() / ".bin" / "esbuild", entry, *options, f"--outfile={folder}/page.js"])
        shutil.copy(node_modules() / "msw" / "lib" / "mockServiceWorker.js", folder)
        with open(f"{folder}/index.html", "w") as page:
            page.write(_PAGE)
        with serve_http(partial(_Files, directory=folder)) as server:
            yield f"http://127.0.0.1:{server.server_port}"


@contextmanager
def chromium():
    """A browser with a fresh profile. Skips the test where there is none."""
    slow_step("chromium")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)  # a busy machine needs more than the usual 5 s
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        try:
            yield browser
        finally:
            browser.close()
