"""A call of `generate`: produce the code, check each change, back up what it replaces, write, and report."""

import math
import os
from collections.abc import Iterator
from functools import partial

from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.runner.generation import Runner, Target
from retinue.codegen.runner.output import MANIFEST
from retinue.codegen.runner.outputs import Outputs, folder_at
from retinue.codegen.runner.ownership import OWNED, read_regular, with_plain_line_ends
from retinue.codegen.runner.places import public_name
from retinue.codegen.runner.report import Stamp
from retinue.config.repository import ApiSettings
from retinue.core.digests import digest
from retinue.core.errors import suggest
from retinue.core.permissions.effects import Capability, Effect, FileChange
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import GENERATE, Action, Output, ToolError
from retinue.core.runs.events import FileChanged
from retinue.services.codegen.tools.access import Access, combined_effect
from retinue.services.codegen.tools.summary import summarise
from retinue.services.context.telemetry import trace_generation
from retinue.system.threads import run_abandonable, run_to_completion
from retinue.tools.text import list_names
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.paths import is_private
from retinue.tools.workspace.protection import protected_among


def plan_generation(access: Access, name: str, *, check: bool) -> Action:
    apis = _chosen(access, name)
    capability = Capability.READ if check else Capability.WRITE
    access.granted = parts = [
        need
        for api in apis.values()
        for need in (*access.needs(api), *(access.effect(capability, folder) for folder in api.folders))
    ]
    routes = [f"{', '.join(api.folders)} from {public_name(api.location)}" for api in apis.values()]
    effect = combined_effect(GENERATE, f"{'check' if check else 'generate'} {list_names(routes)}", parts)

    async def perform() -> Output:
        outputs = []
        for api in apis.values():
            try:
                outputs.append(await _generate(access, api, check))
            except ToolError as error:
                outputs.append(Output(f"{api.output}: {error.message}", error.code))
        failure = next((each.error for each in outputs if each.error), None)
        notes = tuple(note for each in outputs for note in each.notes)
        return Output("\n\n".join(each.text for each in outputs), failure, notes=notes)

    return Action(effect, perform, lambda: "\n".join(part.summary for part in effect.parts))


def _chosen(access: Access, name: str) -> dict[str, ApiSettings]:
    if not access.apis:
        raise ToolError("no_api", "There is nothing to generate: retinue.toml has no [apis.NAME].")
    if name and name not in access.apis:
        raise ToolError("no_api", f"retinue.toml has no API {name!a}. {suggest(name, access.apis)}")
    apis = {name: access.apis[name]} if name else access.apis
    for each, api in apis.items():
        if api.needs_trust and not access.is_trusted:
            message = f"`{each}` is read from {api.needs_trust}, which needs the user to run `retinue trust`."
            raise ToolError("untrusted", message)
    return apis


async def _generate(access: Access, api: ApiSettings, check: bool) -> Output:
    app = access.journal.app
    traced = partial(trace_generation, app.environ)
    runner = Runner(trace_id=os.urandom(16).hex(), environ=app.environ, check=check, on_report=traced)
    stamp = Stamp.now(runner.trace_id, public_name(api.location), api.output, app.environ)
    # `trace` fetches and runs nothing, so it could not make the maps of such a schema later.
    fetches = any({Capability.NETWORK, Capability.EXEC} & {*need.capabilities} for need in access.granted)
    target, result, cached = await access.produce(api, fetch=True, maps=fetches and not check)
    output, capability = (
        os.path.relpath(target.output, access.root),
        Capability.READ if check else Capability.WRITE,
    )
    folders = [folder_at(target.output, prefix) for prefix in ("", *target.prefixes)]
    if any(access.effect(capability, folder) not in access.granted for folder in folders):
        raise ToolError("changed", "It now leads to another folder, so nothing was generated.")
    with access.as_tool_errors():
        changes = None
        if not check:
            _require_writable(access, output, [MANIFEST], records=True)
        if not check and not result.artifacts.manifest.aborted:
            outputs = await run_abandonable(lambda: _plan(access, runner, target, result.artifacts))
            changes = outputs.changes
            await _record_for_undo(access, output, outputs)
        report = await run_to_completion(lambda: runner.deliver(target, stamp, result, cached, changes))
    return await run_abandonable(lambda: summarise(access, api, report, check, app.config.formatters))


def _plan(access: Access, runner: Runner, target: Target, artifacts: Artifacts) -> Outputs:
    """Return the changes that writing would make, or raise if any is a conflict or is not allowed."""
    with runner.compare(target, artifacts) as outputs:
        outputs.refuse_conflicts(force=False)
    for prefix, folder in outputs.folders.items():
        name, changes = os.path.relpath(folder.root, access.root), folder.changes
        need = access.effect(Capability.WRITE, folder.root)
        if outputs.record(prefix) is None and access.policy.decide(need) is not Decision.ALLOW:
            message = f"Nothing was written, because the code in {name} would have to be removed."
            raise ToolError("denied", f"{message} Have the user run `retinue generate`.")
        _require_writable(access, name, [OWNED, *folder.copies], records=True)
        _require_writable(access, name, [*changes.added, *changes.changed, *changes.removed])
    return outputs


def _require_writable(access: Access, output: str, paths: list[str], *, records: bool = False) -> None:
    """Raise if any path may not be written.

    The folder was allowed as a whole, but rules can exclude parts.
    """
    names = [os.path.normpath(f"{output}/{path}") for path in paths]
    protected = set() if records else protected_among(names, access.context.root)
    refused = [
        name
        for name in names
        if name in protected
        or access.policy.rules_out(Effect(GENERATE, "", (Capability.WRITE,), name))
        or is_private(f"{access.root}/{name}", access.context)
    ]
    if refused:
        message = f"Nothing was written, because you may not write {list_names(refused)}."
        raise ToolError("denied", f"{message} Do not try it another way.")


async def _record_for_undo(access: Access, output: str, outputs: Outputs) -> None:
    """Record the changes before they are written, so that a crash midway can be undone too."""
    journal = access.journal
    deadline = Deadline(math.inf)
    facts = []
    for path, content in await run_abandonable(lambda: list(_contents(outputs))):
        name = os.path.normpath(f"{output}/{path}")
        previous = read_regular(f"{access.root}/{name}")
        before = backup = None
        if previous is not None:
            redacted = journal.app.secrets.hide_in_file(previous)
            before = digest(previous)
            backup = journal.app.ledger.store_artifact(redacted, journal.run.id)
        facts.append(
            FileChanged(FileChange(name, before, "" if content is None else digest(content)), backup)
        )
        await deadline.in_time()
    if facts:
        journal.record(*facts)


def _contents(outputs: Outputs) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file that will change, by its path from the output, with its new content if it has any."""
    for prefix, folder in outputs.folders.items():
        changes, record = folder.changes, outputs.record(prefix)
        yield from ((prefix + path, None) for path in changes.removed)
        yield from ((prefix + path, folder.files[path]) for path in changes.added + changes.changed)
        for path, content in {**folder.copies, OWNED: record.encoded() if record else None}.items():
            if with_plain_line_ends(read_regular(f"{folder.root}/{path}") or b"") != content:
                yield prefix + path, content
