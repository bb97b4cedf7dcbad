"""What `make run` does: serve the shop's API, generate from its schema, and have an agent call it.

It works on a fresh copy of the example in `.cache/shop`. Its one argument, if any, is the question.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

QUESTION = "How many of the teapot are in stock?"
COPY = Path(".cache/shop")
# The shell waits for the end of its input, which comes however this script ends.
UNTIL_WE_END = '"$@" & exec >&-; read -r _; kill $! 2>/dev/null; wait'


def show(command: str) -> None:
    print(f"\n$ {command}", flush=True)


def retinue(*arguments: str) -> None:
    show(shlex.join(["retinue", *arguments]))
    program = Path(sys.executable).with_name("retinue")
    with subprocess.Popen([program, *arguments], cwd=COPY, env=os.environ | {"RETINUE_TRUST": "1"}) as step:
        try:
            step.wait()
        except KeyboardInterrupt:  # it had the Ctrl-C too, and is cancelling its run
            step.wait()
            raise
    if step.returncode:
        sys.exit(step.returncode)


def tour(question: str) -> None:
    show(f"cp -R examples/shop {COPY} && cd {COPY}")
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(Path(__file__).with_name("shop"), COPY, ignore=shutil.ignore_patterns("shop_api"))

    serve = ["-m", "shop.server", "--port", "0"]
    show(f"python {shlex.join(serve)} &")
    argv = ["/bin/sh", "-c", UNTIL_WE_END, "sh", sys.executable, *serve]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, cwd=COPY, stdin=pipe, stdout=pipe, text=True, start_new_session=True
    ) as server:
        assert server.stdout
        url = server.stdout.readline().strip() or sys.exit("The shop's server did not start.")
        print(url)
        show(f'# In retinue.toml, set base_url = "{url}"')
        settings = COPY / "retinue.toml"
        settings.write_text(re.sub(r"(?m)^base_url = .*", f'base_url = "{url}"', settings.read_text()))
        show("export RETINUE_TRUST=1  # as `retinue trust`, but it saves nothing")
        retinue("generate")
        retinue("ask", "clerk", question, "--allow", "network", "--unattended")


if __name__ == "__main__":
    try:
        tour(" ".join(sys.argv[1:]).strip() or QUESTION)
    except KeyboardInterrupt:
        sys.exit(130)
