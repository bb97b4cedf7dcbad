"""The `retinue` command. A subcommand's module is imported only when it is used."""

import gc
import io
import os
import sys
from importlib import import_module

import click

from retinue.core.errors import RetinueError, UsageError, suggest
from retinue.hosts.cli.output import report_error

_COMPLETE_VARIABLE = "_RETINUE_COMPLETE"
_MODULES = {
    "task": "task",
    "land": "land",
    "discard": "land",
    "compare": "land",
    "ask": "ask",
    "report": "report",
    "cost": "cost",
    "runs": "runs",
    "show": "show",
    "watch": "show",
    "cancel": "control",
    "resume": "control",
    "answer": "control",
    "steer": "control",
    "reconcile": "control",
    "undo": "undo",
    "rewind": "undo",
    "approvals": "approvals",
    "approve": "approvals",
    "deny": "approvals",
    "agents": "agents",
    "providers": "providers",
    "team": "team",
    "inbox": "inbox",
    "reply": "inbox",
    "decline": "inbox",
    "worker": "worker",
    "schedule": "schedule",
    "ledger": "ledger",
    "init": "init",
    "trust": "trust",
    "setup": "setup",
    "skills": "skills",
    "uninstall": "uninstall",
    "generate": "generate",
    "generators": "generators",
    "convert": "convert",
    "diff": "diff",
    "trace": "trace",
    "eject": "eject",
    "adopt": "eject",
    "sync": "sync",
    "serve": "serve",
    "tokens": "tokens",
    "mcp": "mcp",
    "acp": "acp",
    "extensions": "extensions",
    "api": "api",
    "doctor": "doctor",
    "upgrade": "upgrade",
    "completion": "completion",
}
BUILT_IN = frozenset({*_MODULES, "hook"})


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            raise UsageError("bad_usage", f"There is no command `{cmd_name}`.", suggest(cmd_name, _MODULES))
        command: click.Command = getattr(
            import_module(f"{__package__}.commands.{_MODULES[cmd_name]}"), cmd_name
        )
        if _COMPLETE_VARIABLE in os.environ or {"-h", "--help"}.intersection(sys.argv):
            _add_help(command, cmd_name, ctx)
        gc.freeze()
        gc.set_threshold(5000)  # The command will import more.
        gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from retinue.hosts.cli import external

        super().format_commands(ctx, formatter)
        external.describe(formatter, BUILT_IN)


def _add_help(command: click.Command, path: str, context: click.Context) -> None:
    """Add examples and completion to a command and its subcommands. Other calls skip this cost."""
    from retinue.hosts.cli.help.completion import add_completion
    from retinue.hosts.cli.help.examples import epilog_of

    command.epilog = epilog_of(path)
    add_completion(command, path)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if inner := command.get_command(context, name):
                _add_help(inner, f"{path} {name}", context)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="retinue", message="retinue %(version)s")
def retinue() -> None:
    """Run AI agents on your repository under one record, one policy and one budget.

    RUN and ID are any unique prefix of an id, or `last`.
    """


def main(command: click.Command = retinue) -> None:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    try:
        if arguments and arguments[0] not in BUILT_IN and not arguments[0].startswith("-"):
            from retinue.hosts.cli import external

            external.run(arguments[0], arguments[1:], _MODULES)
        code = command.main(arguments, "retinue", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        code = UsageError.exit_code
    except Exception as error:
        if os.environ.get("RETINUE_DEBUG"):
            raise
        failure = _as_failure(error, arguments)
        options = arguments[: arguments.index("--")] if "--" in arguments else arguments
        report_error(failure, as_json="--json" in options)
        code = failure.exit_code
    gc.freeze()  # Otherwise Python collects garbage once more as it exits.
    sys.exit(code)


def _as_failure(error: Exception, arguments: list[str]) -> RetinueError:
    match error:
        case RetinueError():
            return error
        case click.UsageError(ctx=context):
            command = " ".join(["retinue", *(word for word in arguments[:1] if word in _MODULES)])
            hint = f"See `{context.command_path if context else command} --help`."
            return UsageError("bad_usage", error.format_message(), hint)
        case click.Abort():
            return RetinueError("interrupted", "Interrupted.")
        case OSError():
            return RetinueError("os_error", f"{error.filename or 'The system refused'}: {error.strerror}.")
    hint = "This is a bug in Retinue. RETINUE_DEBUG=1 shows where."
    return RetinueError("internal_error", f"{type(error).__name__}: {error}", hint)
