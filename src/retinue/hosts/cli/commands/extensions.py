"""`retinue extensions`."""

from pathlib import Path

import click

from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.main import BUILT_IN
from retinue.hosts.cli.output import emit, emit_json, emit_removal, emit_table, json_option, tell
from retinue.hosts.cli.prompts import confirm_or_require
from retinue.services.admin.extensions.health import ExtensionStatus, extension_status, extension_statuses
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible_line


@listing_group
def extensions() -> None:
    """Add commands, skills, tools, hooks and providers."""


@extensions.command("list")
@json_option
def list_extensions(as_json: bool) -> None:
    """List the extensions, with what they add and what is wrong with them."""
    with AppContext(Path()) as app:
        found = extension_statuses(app)
    if as_json:
        emit_json(found)
    elif found:
        emit_table(["NAME", "VERSION", "STATE", "HOOKS", "BRINGS"], [_row(each) for each in found])
        for problem in (problem for each in found for problem in each.problems):
            tell(f"{problem.level}: {visible_line(problem.message)}\n{problem.hint}")
    else:
        tell("No extension is installed. Add one with `retinue extensions install FOLDER`.")


@extensions.command()
@click.argument("folder", type=click.Path(path_type=Path))
@json_option
def install(folder: Path, as_json: bool) -> None:
    """Copy an extension from a folder, and enable all but its hooks.

    It replaces one of the same name. None of its code is run.
    """
    from retinue.services.admin.extensions import installing

    with AppContext(Path()) as app:
        _report(
            extension_status(app, installing.install(app, folder, BUILT_IN).name), "installed and ", as_json
        )


@extensions.command()
@click.argument("name")
@click.option(
    "--hooks", is_flag=True, help="Enable its hooks too, for as long as its files stay as they are."
)
@click.option("--sha256", metavar="HASH", help="Enable its hooks without asking, if it has this hash.")
@json_option
def enable(name: str, hooks: bool, sha256: str | None, as_json: bool) -> int:
    """Enable an extension, or its hooks."""
    from retinue.services.admin.extensions import installing

    with AppContext(Path()) as app:
        if hooks and sha256 is None:
            candidate = installing.candidate(app, name)
            installing.require_hooks(candidate)
            for hook in candidate.manifest.hooks.values():
                variables = f", with {', '.join(hook.env)}" if hook.env else ""
                tell(visible_line(f"{hook.program} runs on {', '.join(hook.events)}{variables}"))
            tell("Hooks run with your rights, and are told about the runs of every workspace.")
            tell(f"SHA-256 {candidate.sha256}")
            sha256 = candidate.sha256
            if not confirm_or_require("Enable them?", f"--sha256 {sha256}"):
                tell("Nothing was enabled.")
                return 1
        installing.enable(app, name, sha256)
        _report(extension_status(app, name), "", as_json)
    return 0


@extensions.command()
@click.argument("name")
@click.option("--hooks", is_flag=True, help="Disable only its hooks.")
@json_option
def disable(name: str, hooks: bool, as_json: bool) -> None:
    """Disable an extension, and keep its files."""
    from retinue.services.admin.extensions import installing

    with AppContext(Path()) as app:
        installing.disable(app, name, only_hooks=hooks)
        _report(extension_status(app, name), "", as_json)


@extensions.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Delete Retinue's copy of an extension, and its data."""
    from retinue.services.admin.extensions import installing

    with AppContext(Path()) as app:
        installing.remove(app, name)
    emit_removal(name, "removed", f"`{name}` is removed.", as_json=as_json)


def _row(extension: ExtensionStatus) -> list[str]:
    version = extension.manifest.version if extension.manifest else ""
    return [extension.name, version, extension.state, extension.hooks, _contents(extension)]


def _contents(extension: ExtensionStatus) -> str:
    if not (manifest := extension.manifest):
        return ""
    parts = [*manifest.parts, *(("hook", name) for name in manifest.hooks)]
    names = [" ".join(part) for part in parts]
    if manifest.programs:
        names.append("programs")
    return ", ".join(names)


def _report(extension: ExtensionStatus, prefix: str, as_json: bool) -> None:
    if as_json:
        emit_json(extension)
        return
    emit(f"`{extension.name}` is {prefix}{extension.state}.")
    if extension.state != "enabled":
        return
    emit(f"It brings: {_contents(extension) or 'nothing'}.")
    if extension.hooks == "on":
        emit("Its hooks are on.")
    elif extension.hooks == "off":
        emit(f"Its hooks are off until you run `retinue extensions enable {extension.name} --hooks`.")
