"""Committing a new run."""

import os
from datetime import UTC, datetime

from retinue.core.digests import digest_of
from retinue.core.errors import ConflictError, UsageError
from retinue.core.limits import KEY_CHARACTERS
from retinue.core.runs.events import RunCreated
from retinue.core.runs.run import Run, State, Worktree, short
from retinue.ledger.claims import CLAIM_LOST
from retinue.services.admission.review import Admission
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.context.journal import Journal
from retinue.services.context.texts import checked_text
from retinue.services.runs.execution.execute import ClaimedRun

_TITLE_CHARACTERS = 100


def submit(
    app: AppContext,
    admission: Admission,
    prompt: str,
    *,
    continues: Run | None = None,
    key: str | None = None,
    parent: Journal | None = None,
    queued: bool = False,
) -> ClaimedRun | Run:
    """New work. Or a run that this process does not execute: a member's, or the earlier one of its key."""
    prompt = checked_text(app, prompt)
    if parent is None:
        require_outsider(app, "start a run that is not its child")
    if key == "":
        raise UsageError("bad_usage", "The key is empty.", "Give one that names this request, or none.")
    if key and len(key) > KEY_CHARACTERS and not parent:
        raise UsageError("bad_usage", f"The key is longer than {KEY_CHARACTERS} characters.")
    if continues and not continues.url:
        app.require_here(continues)
    is_a_clone = continues and continues.url and continues.url == admission.url
    if continues and continues.workspace != app.workspace.id and not is_a_clone:
        root = app.reader.workspace_root(continues.workspace)
        raise UsageError(
            "other_workspace", f"Run {short(continues.id)} belongs to {root}.", "Continue it from there."
        )
    kin = parent.run if parent else continues
    spec, identifier, now = admission.spec, os.urandom(8).hex(), datetime.now(UTC)
    run = Run(
        id=identifier,
        agent=spec.definition.name,
        state=State.QUEUED,
        title=" ".join(prompt[: 4 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS],
        provider=spec.definition.settings.provider,
        model=spec.model,
        workspace=continues.workspace if continues else app.workspace.id,
        conversation=continues.conversation if continues else identifier,
        parent=parent.run.id if parent else None,
        root=parent.run.root if parent else identifier,
        key=key and app.secrets.hide(key),
        queued=queued,
        worktree=None if admission.member else _worktree(app, admission, identifier, kin),
        definition=digest_of(spec.definition),
        created=now,
        updated=now,
    )
    if member := admission.member:
        from retinue.services.team.addressing import addressed

        run = addressed(app, run, member)
    content, facts = content_of(admission, prompt, continues), [RunCreated(prompt), *admission.notes]
    try:
        claim = app.ledger.create(
            run,
            app.workspace.root,
            spec,
            facts,
            content,
            admission.artifacts,
            parent.claim if parent else None,
        )
    except ConflictError as conflict:
        earlier = app.ledger.rival_for_key(run)
        if earlier is None or conflict.code == CLAIM_LOST:
            raise
        if app.ledger.request_of(earlier.id) != content:
            message = f"The key `{run.key}` belongs to run {short(earlier.id)}, which asked something else."
            raise ConflictError("key_taken", message, "Use a new key for a new request.") from None
        return app.ledger.run(earlier.id)
    if member:
        from retinue.services.team.delivery.scheduling import try_deliver

        claim.release()
        try_deliver(app, member.id)
        return app.ledger.run(run.id)
    return ClaimedRun(claim, admission.driver, new=True)


def enqueue(
    app: AppContext,
    admission: Admission,
    prompt: str,
    *,
    continues: Run | None = None,
    key: str | None = None,
) -> Run:
    """Commit a run for a worker to take."""
    work = submit(app, admission, prompt, continues=continues, key=key, queued=True)
    if isinstance(work, Run):
        return work
    with work.claim:
        return app.ledger.run(work.claim.run)


def content_of(admission: Admission, prompt: str, continues: Run | None) -> str:
    """A digest of what a key stands for: all that the caller chose, and nothing that settings may change."""
    asked = admission.request
    flags = asked and [asked.model, sorted(set(asked.allow)), asked.budget, asked.unattended, asked.worktree]
    chosen = [admission.spec.definition.name, prompt, continues and continues.conversation, flags]
    return digest_of([*chosen, *sorted(set(asked.apis if asked else ()))])


def _worktree(app: AppContext, admission: Admission, run: str, kin: Run | None) -> Worktree | None:
    """A conversation stays where it began, and a child works where its parent does."""
    is_wanted = admission.request and admission.request.worktree
    if kin and is_wanted and not kin.worktree:
        raise UsageError(
            "bad_usage", f"Run {short(kin.id)} has no worktree, so neither can its continuation."
        )
    if kin or not (is_wanted or admission.url):
        return kin.worktree if kin else None
    from retinue.services.context.worktrees import plan_worktree

    return plan_worktree(app, run, admission.url)
