"""A sync as a kind of run."""

import asyncio
import os
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path

from retinue.codegen.runner.places import is_url
from retinue.config.repository import RepositoryConfig
from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.permissions.rules import parse_rule
from retinue.core.ports.readiness import readiness_blockers
from retinue.services.admission.request import RunRequest
from retinue.services.codegen.generation import run_no_command, workspace_targets
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.git import Git
from retinue.services.context.sandboxes import workspace_sandboxes
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.workflow import WorkflowKind
from retinue.services.sync.committing import require_committable
from retinue.services.sync.generated.protected_files import ProtectedFiles
from retinue.services.sync.spec import ApiPaths, SyncRequest, SyncSettings
from retinue.services.sync.workflow import SyncWorkflow


class SyncKind(WorkflowKind[SyncSettings]):
    settings_type = SyncSettings

    def plan(self, app: AppContext, request: RunRequest) -> SyncSettings:
        assert isinstance(request, SyncRequest)
        require_outside_run(app, "start a sync")
        root, options = app.workspace.root, request.options
        workspace_targets(root, app.environ, run_no_command, maps=False, options={})
        if options.commit:
            require_committable(Git(root, app.environ))
        config = RepositoryConfig.load(app.workspace)
        paths = tuple(
            ApiPaths(api.location, api.output, tuple(filterfalse(is_url, api.overlays)))
            for api in config.apis.values()
        )
        if options.report and os.path.exists(options.report):
            _require_unprotected(root, options.report, paths)
        return SyncSettings(
            options=options,
            apis=tuple(request.apis),
            checks={name: app.secrets.hide(command) for name, command in config.checks.items()},
            paths=tuple(
                ApiPaths(app.secrets.hide(each.source), each.output, each.overlays) for each in paths
            ),
            apis_digest=digest_of(config.apis),
        )

    def agent_of(self, settings: SyncSettings) -> str | None:
        return settings.options.agent

    def check_agent(self, app: AppContext, agent: Admission) -> None:
        _require_write_access(agent.request.agent, agent.spec.policy, unattended=agent.request.unattended)
        profile = app.providers[agent.spec.definition.settings.provider]
        if profile.is_external:  # Only starting it shows that it is signed in, and recent enough.
            evidence = asyncio.run(
                agent.require_driver("a sync").examine(app.workspace.root, workspace_sandboxes(app))
            )
            for blocker in readiness_blockers(profile.id, evidence):
                raise UsageError("provider_unavailable", blocker.detail, blocker.hint)

    async def perform(self, app: AppContext, settings: SyncSettings, ctx: LiveRunContext) -> str:
        return await SyncWorkflow(app, ctx, settings).run()


def report_path(given: str) -> str:
    """Validate the file for `--report`, and return its absolute path for any process that resumes the run."""
    path = Path(os.path.realpath(given))
    folder = next(each for each in path.parents if os.path.lexists(each))
    if not given.isprintable():
        problem = "its name is not plain text"
    elif given.endswith(os.sep) or (os.path.exists(given or os.curdir) and not os.path.isfile(given)):
        problem = "that is not a file"
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        problem = f"{folder} is not a folder that you can write to"
    else:
        return str(path)
    hint = "Name a file. `--markdown` and `--json` print the report."
    raise UsageError("bad_usage", f"The report cannot go to {given!a}: {problem}.", hint)


def _require_unprotected(root: Path, report: str, api_paths: Sequence[ApiPaths]) -> None:
    """Raise if the report would overwrite a protected file."""
    path = os.path.relpath(report, root)
    if path in ProtectedFiles.find(root, api_paths):
        message = f"The report cannot go to {path}: code is generated from that file, or into it."
        raise UsageError("bad_usage", message, "Name another file.")


def _require_write_access(agent: str, policy: Policy, *, unattended: bool) -> None:
    decision = policy.decisions[Capability.WRITE]
    if decision is Decision.DENY:
        message = f"The policy denies `write` to `{agent}`, so it cannot fix anything."
        raise UsageError("denied", message, "Name another agent, or leave out --fix.")
    has_rule = any(parse_rule(rule).subject in (Capability.WRITE, "tool") for rule in policy.allow)
    if decision is Decision.ASK and unattended and not has_rule:
        message = f"With --unattended, nobody can approve the edits of `{agent}`."
        raise UsageError("denied", message, "Add `--allow write`, or leave out --fix.")
