"""What `make run` does: generate from the shop's schema, follow a change to it, and put agents to work.

It works on a fresh copy of the example in `.cache/shop`. The first part needs no model.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

QUESTION = "How many of the teapot are in stock?"
TASK = "Add a discount code SPRING for 20% off, with a test"
COPY = Path(".cache/shop")
PROGRAMS = Path(sys.executable).parent
# The shell waits for the end of its input, which comes however this script ends.
UNTIL_WE_END = '"$@" & exec >&-; read -r _; kill $! 2>/dev/null; wait'


def show(command: str) -> None:
    print(f"\n$ {command}", flush=True)


def run(*argv: str, expected: int = 0) -> None:
    show(shlex.join(argv))
    environ = os.environ | {"RETINUE_TRUST": "1", "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(argv, cwd=COPY, env=environ | {"GIT_PAGER": "cat"}) as step:
        try:
            step.wait()
        except KeyboardInterrupt:  # it had the Ctrl-C too, and is cancelling its run
            step.wait()
            raise
    if step.returncode != expected:
        sys.exit(step.returncode or 1)


def rewrite(name: str, pattern: str, replacement: str) -> None:
    (COPY / name).write_text(re.sub(pattern, replacement, (COPY / name).read_text()))


def generate_and_sync() -> None:
    show(f"cp -R examples/shop {COPY} && cd {COPY} && git init")
    shutil.rmtree(COPY, ignore_errors=True)
    leftovers = shutil.ignore_patterns("shop_api", "__pycache__", ".*_cache")
    shutil.copytree(Path(__file__).with_name("shop"), COPY, ignore=leftovers)
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=COPY, check=True)
    show("export RETINUE_TRUST=1  # as `retinue trust`, but it saves nothing")
    run("retinue", "generate")
    identity = ["-c", "user.name=Retinue", "-c", "user.email=retinue@localhost"]
    for arguments in (
        ["add", "--all"],
        [*identity, "commit", "--quiet", "--no-gpg-sign", "--message=The shop"],
    ):
        subprocess.run(["git", *arguments], cwd=COPY, check=True)
    show("# The API renames `price` to `unit_price`. A sync finds what that breaks.")
    for name in ("openapi.yaml", "shop/api.py"):
        rewrite(name, r'\bprice(?=[,:"])', "unit_price")
    run("retinue", "sync", "--allow", "exec", expected=1)
    run("git", "checkout", "--quiet", ".")


def ask_the_clerk(question: str) -> None:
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
        rewrite("retinue.toml", r"(?m)^base_url = .*", f'base_url = "{url}"')
        run("retinue", "ask", "clerk", question, "--allow", "network", "--unattended")


def put_agents_to_work(question: str, agent: str) -> None:
    model = os.environ.get("RETINUE_MODEL", "")
    is_hosted = bool(model) and not model.startswith("local:")
    if agent or is_hosted:
        run("retinue", "task", agent or "coder", TASK, "--land", "--unattended")
        run("git", "show", "--stat")
    if is_hosted or not agent:
        ask_the_clerk(question)
    if not (agent or is_hosted):
        print("\nThat model is too small to write code. For a real task: make run AGENT=claude")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="")
    parser.add_argument("--agent", default="", help="who does the task")
    parser.add_argument("--part", type=int, choices=(1, 2), help="do only this part")
    options = parser.parse_args()
    try:
        if options.part != 2:
            generate_and_sync()
        if options.part != 1:
            put_agents_to_work(options.question.strip() or QUESTION, options.agent)
    except KeyboardInterrupt:
        sys.exit(130)
