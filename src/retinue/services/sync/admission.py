"""Admitting a sync. Whatever can be refused is refused here, before anything is regenerated."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from retinue.config.repository import RepositoryConfig
from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.permissions.policy import Decision, Policy, SandboxSettings
from retinue.core.permissions.rules import parse_rule
from retinue.core.ports.readiness import reduce_readiness
from retinue.core.runs.events import Fact
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.authority import Authority
from retinue.services.admission.review import Admission, RunRequest, admit
from retinue.services.codegen.generation import workspace_targets
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.context.trust import is_trusted
from retinue.services.sync.committing import require_committable
from retinue.services.sync.driver import SyncDriver
from retinue.services.sync.git import Git
from retinue.services.sync.protected_files import ProtectedFiles
from retinue.services.sync.spec import SYNC, ApiPaths, SyncOptions, SyncSettings


def admit_sync(app: AppContext, wishes: SyncOptions, request: RunRequest) -> Admission:
    """`request` holds the flags that `ask` has too."""
    require_outsider(app, "start a sync")
    root, trusted = app.workspace.root, is_trusted(app, app.workspace)
    workspace_targets(root, app.environ, maps=False, options={})
    if wishes.commit:
        require_committable(Git(root, app.environ))
    definition = AgentDefinition(SYNC, FrontMatter(provider=DIRECT), "")
    notes: list[Fact] = []
    authority = Authority(app, definition, None, notes, trusted=trusted)
    policy = authority.policy(request.allow)
    config = RepositoryConfig.load(app.workspace)
    places = tuple(ApiPaths(api.source, api.output) for api in config.apis.values())
    if wishes.report and os.path.exists(wishes.report):
        _require_dispensable(root, wishes.report, places)
    fixer = _admit_fixer(app, replace(request, agent=wishes.agent), policy) if wishes.agent else None
    order = SyncSettings(
        wishes=wishes,
        apis=tuple(request.apis),
        checks=config.checks,
        places=places,
        settings=digest_of(config.apis),
    )
    driver = SyncDriver(app, fixer.driver if fixer else None)
    spec = RunSpec(
        definition=definition,
        model=driver.model,
        instructions=app.secrets.hide(order.instructions),
        tools=driver.tools,
        policy=policy,
        variables=app.config.grants(app.workspace).env if trusted else (),
        budget=authority.budget(request.budget, from_repository=False),
        unattended=request.unattended,
        delegates=(wishes.agent,) if wishes.agent else (),
        confinement=app.config.confinement(app.workspace) if trusted else SandboxSettings(),
    )
    app.make_state_folder()
    return Admission(spec, driver, tuple(notes), request)


def report_place(given: str) -> str:
    """The file for `--report`, as any process that carries the run on can find it."""
    path = Path(os.path.realpath(given))
    folder = next(each for each in path.parents if os.path.lexists(each))
    if not given.isprintable():
        fault = "its name is not plain text"
    elif given.endswith(os.sep) or (os.path.exists(given or os.curdir) and not os.path.isfile(given)):
        fault = "that is not a file"
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        fault = f"{folder} is no folder that you may write in"
    else:
        return str(path)
    hint = "Name a file. `--markdown` and `--json` print the report."
    raise UsageError("bad_usage", f"The report cannot go to {given!a}: {fault}.", hint)


def _require_dispensable(root: Path, report: str, places: Sequence[ApiPaths]) -> None:
    if (path := os.path.relpath(report, root)) in ProtectedFiles.find(root, places):
        message = f"The report cannot go to {path}: code is generated from that file, or into it."
        raise UsageError("bad_usage", message, "Name another file.")


def _require_writing(agent: str, policy: Policy, *, unattended: bool) -> None:
    decision = policy.decisions[Capability.WRITE]
    if decision is Decision.DENY:
        message = f"The policy denies `write` to `{agent}`, so it cannot mend anything."
        raise UsageError("denied", message, "Name another agent, or leave out --fix.")
    has_rule = any(parse_rule(rule).subject in (Capability.WRITE, "tool") for rule in policy.allow)
    if decision is Decision.ASK and unattended and not has_rule:
        message = f"With --unattended, nobody can approve the edits of `{agent}`."
        raise UsageError("denied", message, "Add `--allow write`, or leave out --fix.")


def _admit_fixer(app: AppContext, request: RunRequest, policy: Policy) -> Admission:
    if request.agent == SYNC:
        raise UsageError("bad_usage", f"A sync cannot ask an agent that is called `{SYNC}`.", "Rename it.")
    fixer = admit(app, request).unless_member("a sync")
    asking = policy.decide(Effect(DELEGATE, "", (Capability.DELEGATE,)))
    if asking is Decision.DENY or (asking is Decision.ASK and request.unattended):
        message = f"The policy does not allow `delegate`, so `{request.agent}` cannot be asked."
        raise UsageError("denied", message, "Allow it, or leave out --fix.")
    _require_writing(request.agent, fixer.spec.policy, unattended=request.unattended)
    profile = app.providers[fixer.spec.definition.settings.provider]
    if profile.command:  # only starting it shows that it is signed in, and recent enough
        for blocker in reduce_readiness(profile.id, asyncio.run(fixer.driver.examine(app.workspace.root))):
            raise UsageError("provider_unavailable", blocker.detail, blocker.hint)
    return fixer
