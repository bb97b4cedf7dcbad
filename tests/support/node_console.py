"""One real node process that stays open, so that each test can run a few lines against generated code."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.node import TIMEOUT, WITH_REQUIRE, node_environment, node_modules

_LOOP = """
import { createInterface } from "node:readline";
const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const [code, given] = JSON.parse(line);
  const names = { ...scope, ...given };
  let timer;
  const late = new Promise((_, reject) => (timer = setTimeout(reject, 30_000, new Error("It hangs."))));
  const run = async () => new AsyncFunction(...Object.keys(names), code)(...Object.values(names));
  const failed = (error) => ({ failure: String(error?.stack ?? error) });
  console.log(JSON.stringify(await Promise.race([run(), late]).then((value) => ({ value }), failed)));
  clearTimeout(timer);
}
process.exit();
"""


@contextmanager
def node_console(folder, prelude):
    """Gives `run(code, **values)`. The code is an async function's body, and sees the prelude's `scope`."""
    bundle, environment = folder / "console.mjs", node_environment()
    options = ["--bundle", "--loader=ts", "--format=esm", "--platform=node", f"--outfile={bundle}"]
    command = [node_modules() / ".bin" / "esbuild", "--log-level=error", WITH_REQUIRE, *options]
    script = (prelude + _LOOP).encode()
    subprocess.run(command, cwd=folder, env=environment, input=script, check=True, timeout=TIMEOUT)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", bundle], env=environment, **pipes) as process:

        def run(code, **values):
            print(json.dumps([code, values]), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert "failure" not in answer, answer["failure"]
            return answer.get("value")

        try:
            yield run
        finally:
            process.kill()
