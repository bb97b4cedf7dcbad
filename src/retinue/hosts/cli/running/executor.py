"""The executor for a command that had already claimed its run when it found that it needs one."""

import signal
from pathlib import Path

import click
from msgspec.structs import replace

from retinue.hosts.cli.main import main
from retinue.hosts.cli.output import json_option
from retinue.hosts.cli.running.daemonize import RELAYED_SIGNALS, Command
from retinue.hosts.cli.running.foreground import run_foreground
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.process import defer_signals, inherit


@click.command()
@click.option("--run")
@click.option("--epoch", type=int)
@click.option("--lock", type=int)
@click.option("--new", is_flag=True)
@json_option
def _execute(run: str, epoch: int, lock: int, new: bool, as_json: bool) -> int:
    Command()
    defer_signals()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED_SIGNALS)
    with AppContext(Path()) as app:
        return run_foreground(app, replace(inherit(app, run, epoch, lock), new=new), as_json=as_json)


if __name__ == "__main__":
    main(_execute)
