"""Running the command that prints an API's schema, in a sandbox that can write nothing and reach no host."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import TOO_LARGE
from retinue.config.repository import SourceCommand, check_argv, source_problem
from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError, UsageError
from retinue.core.output import OutputExcerpt
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.ports.sandbox import Sandbox, SandboxError, Sandboxes, SandboxProcess, SandboxRequest
from retinue.services.context.app import AppContext
from retinue.services.context.sandboxes import workspace_sandboxes

_CHUNK_BYTES = 256 * 1024


class _CommandError(Exception):
    """Raised with what went wrong, in words that follow `the command`."""


def run_outside_run(
    workspace: Workspace,
    environ: Mapping[str, str],
    name: str,
    source: SourceCommand,
    policy: Policy,
    *,
    is_for_agent: bool = False,
) -> bytes:
    """Return the output of an API's command, in a trusted workspace.

    Trust stands for an approval, unless an agent asks, which may have written the code that would run.
    """
    decision = policy.decide(command_effect("exec", source))
    if decision is Decision.DENY:
        raise UsageError("denied", source_problem(workspace, name, "the policy denies this command."))
    if decision is Decision.ASK and is_for_agent:
        problem = "an agent can have this command run only if the policy allows it without asking."
        raise UsageError("denied", source_problem(workspace, name, problem), "`--allow exec` does.")
    with AppContext(workspace, environ) as app:
        return asyncio.run(
            printed_schema(app, workspace_sandboxes(app, policy), workspace.root, name, source)
        )


def command_effect(tool: str, source: SourceCommand) -> Effect:
    return Effect(tool, f"run {source.command}", (Capability.EXEC,), argv=tuple(check_argv(source.command)))


async def printed_schema(
    app: AppContext, sandboxes: Sandboxes, root: Path, name: str, source: SourceCommand
) -> bytes:
    """Return the output of an API's command, or raise an error with its place and the end of its stderr."""
    sandbox = sandboxes.open(SandboxRequest(is_read_only=True))
    granted = app.config.grants(app.workspace).env
    variables = {each: app.environ[each] for each in granted if each in app.environ}
    errors = OutputExcerpt(2 * limits.COMPLAINT_BYTES)
    try:
        return app.secrets.hide_in_file(await _output(sandbox, source, variables, errors))
    except _CommandError as error:
        problem = f"the command {error}"
    if said := app.secrets.hide(errors.text()).strip():
        cut = "..." if len(said) > limits.QUOTED_CHARACTERS else ""
        problem += f" Its stderr ends: {cut}{said[-limits.QUOTED_CHARACTERS :]}"
    raise RetinueError("source_failed", source_problem(Workspace(root), name, problem))


async def _output(
    sandbox: Sandbox, source: SourceCommand, variables: Mapping[str, str], errors: OutputExcerpt
) -> bytes:
    argv = check_argv(source.command)
    try:
        async with asyncio.timeout(source.seconds), sandbox.spawn(argv, variables) as process:
            process.stdin.close()
            reading = asyncio.create_task(_keep_errors(process, errors))
            try:
                output = await _read_output(process)
                status = await process.wait()
                await reading
            finally:
                reading.cancel()
    except TimeoutError:
        raise _CommandError(f"took more than {source.seconds:g} seconds, which `seconds` sets.") from None
    except SandboxError as error:
        raise _CommandError(f"was not run: {error}") from None
    except OSError as error:
        raise _CommandError(f"cannot start `{argv[0]}` in the sandbox: {error.strerror}.") from None
    if status:
        raise _CommandError(f"ended with status {status}." if status > 0 else f"got signal {-status}.")
    if not output.strip():
        raise _CommandError("printed nothing. It must write the schema to standard output.")
    return output


async def _read_output(process: SandboxProcess) -> bytes:
    output = bytearray()
    while chunk := await process.stdout.read(_CHUNK_BYTES):
        output += chunk
        if len(output) > limits.DOCUMENT_BYTES:
            raise _CommandError(f"printed too much: {TOO_LARGE}.")
    return bytes(output)


async def _keep_errors(process: SandboxProcess, errors: OutputExcerpt) -> None:
    while chunk := await process.stderr.read(_CHUNK_BYTES):
        errors.add(chunk)
