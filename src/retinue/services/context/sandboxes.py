"""Describing a workspace, or a run in it, to the sandbox."""

import os
from functools import cache

from msgspec.structs import replace

from retinue.config.workspace import Workspace
from retinue.core.permissions.policy import DEFAULT_POLICY, Policy
from retinue.core.runs.run import Run
from retinue.sandbox.run import RunSandboxes
from retinue.sandbox.scope import SandboxScope
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.context.trust import is_trusted


def workspace_sandboxes(app: AppContext, policy: Policy = DEFAULT_POLICY) -> RunSandboxes:
    """Return sandboxes that belong to no run, as when `doctor` starts a program."""
    scope, settings = _scope(app, app.workspace), app.config.confinement(app.workspace)
    return RunSandboxes(
        replace(
            scope,
            settings=settings if scope.is_trusted() else settings.without_grants(),
            policy=lambda: policy,
        )
    )


def run_scope(journal: Journal) -> SandboxScope:
    spec = journal.spec
    return replace(
        scope_of(journal.app, journal.run),
        settings=spec.confinement,
        variables=spec.variables,
        policy=lambda: journal.policy,
        record=journal.record,
    )


def scope_of(app: AppContext, run: Run) -> SandboxScope:
    """Return where a run works, without what it may do there."""
    workspace, conversation = app.workspace_of(run), app.folders.conversation(run.conversation)
    scope = replace(_scope(app, workspace), run=run.id, root=app.folder_of(run), folder=conversation)
    if not (worktree := run.worktree):
        return scope
    folder = (app.folders.state / worktree.path).resolve()
    repository = app.clone_of(worktree.url) if worktree.url else workspace.root
    return replace(
        scope, worktree=folder, repository=repository, private_git=app.folders.conversation(folder.name)
    )


def _scope(app: AppContext, workspace: Workspace) -> SandboxScope:
    folders = app.folders
    return SandboxScope(
        run=os.urandom(8).hex(),
        root=workspace.root,
        workspace=workspace.url or str(workspace.root),
        environ=app.environ,
        private=tuple({folder.resolve() for folder in (folders.config, folders.state, folders.cache)}),
        is_trusted=cache(lambda: is_trusted(app, workspace)),
        secrets=app.secrets,
    )
