"""Drafting a new run and committing it to the ledger."""

import os
from datetime import UTC, datetime

from retinue.core.digests import digest_of
from retinue.core.errors import ConflictError, UsageError
from retinue.core.limits import KEY_CHARACTERS
from retinue.core.runs.events import FilesReverted, RunCreated
from retinue.core.runs.run import Run, State, short
from retinue.ledger.claims import CLAIM_LOST, Claim
from retinue.services.context.app import AppContext
from retinue.services.runs.handover import creation_of, news_of_attempt, news_of_fallback
from retinue.services.runs.interface import Admission, RunDraft

_TITLE_CHARACTERS = 100


def draft_run(app: AppContext, admission: Admission, prompt: str, key: str | None) -> RunDraft:
    """Return a new run with the fields that all kinds share. Its kind adds the rest, then commits it."""
    request, spec = admission.request, admission.spec
    parent = request.parent.run if request.parent else None
    if key == "":
        raise UsageError("bad_usage", "The key is empty.", "Give one that names this request, or none.")
    if key and len(key) > KEY_CHARACTERS and not parent:
        raise UsageError("bad_usage", f"The key is longer than {KEY_CHARACTERS} characters.")
    earlier = request.continues
    identifier = os.urandom(8).hex()
    now = datetime.now(UTC)
    run = Run(
        id=identifier,
        kind=request.kind,
        agent=spec.definition.name,
        state=State.QUEUED,
        title=" ".join(prompt[: 4 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS],
        provider=spec.definition.settings.provider,
        model=spec.model,
        workspace=earlier.workspace if earlier else app.workspace.id,
        conversation=earlier.conversation if earlier else identifier,
        parent=parent.id if parent else None,
        root=parent.root if parent else identifier,
        key=app.secrets.hide(key) if key else None,
        queued=request.queue,
        definition=digest_of(spec.definition),
        created=now,
        updated=now,
    )
    return RunDraft(run, prompt)


def commit_run(app: AppContext, admission: Admission, run: Run, prompt: str) -> Claim | Run:
    """Write a new run to the ledger and return its claim, or return the earlier run with its key."""
    parent = admission.request.parent
    content = request_digest(admission, prompt)
    failed = _failed_attempt(app, admission, run, prompt)
    news = [_news_of_conversation(app, run), news_of_attempt(app.ledger, failed) if failed else ""]
    notice = " ".join(filter(None, news))
    try:
        return app.ledger.create(
            run,
            app.workspace.root,
            admission.spec,
            [RunCreated(prompt, notice, admission.spec.schema), *admission.notes],
            content,
            admission.artifacts,
            parent.claim if parent else None,
            retried=failed.id if failed else None,
        )
    except ConflictError as conflict:
        earlier = app.ledger.run_with_same_key(run)
        if earlier is None or conflict.code == CLAIM_LOST:
            raise
        if app.ledger.request_of(earlier.id) != content:
            message = f"The key `{run.key}` belongs to run {short(earlier.id)}, which asked something else."
            raise ConflictError("key_taken", message, "Use a new key for a new request.") from None
        return app.ledger.run(earlier.id)


def request_digest(admission: Admission, prompt: str) -> str:
    """Return the digest that a key stands for: all that the caller chose, and nothing from the settings.

    It is stored with the run, so a change here would make the keys of stored runs conflict.
    """
    request = admission.request
    flags = [request.model, sorted(set(request.allow)), request.budget, request.unattended, request.worktree]
    conversation = request.continues.conversation if request.continues else None
    chosen = [admission.spec.definition.name, prompt, conversation, flags]
    typed = [] if request.schema is None else [{"schema": dict(request.schema)}]
    fallback = [{"fallback": request.fallback}] if request.fallback else []
    return digest_of([*chosen, *sorted(set(request.apis)), *request.further_choices(), *typed, *fallback])


def require_same_workspace(app: AppContext, earlier: Run) -> None:
    """Refuse to continue a conversation from a workspace other than its own."""
    if earlier.workspace != app.workspace.id:
        root = app.reader.workspace_root(earlier.workspace)
        message = f"Run {short(earlier.id)} belongs to {root}."
        raise UsageError("other_workspace", message, "Continue it from there.")


def _failed_attempt(app: AppContext, admission: Admission, run: Run, prompt: str) -> Run | None:
    """Return the failed run whose key a new run takes over. Its flags may differ, as for a larger budget."""
    earlier = app.ledger.run_with_same_key(run) if admission.request.retries and not run.parent else None
    is_failed = earlier and earlier.state is State.FAILED and earlier.agent == run.agent
    return earlier if earlier and is_failed and creation_of(app.ledger, earlier.id).prompt == prompt else None


def _news_of_conversation(app: AppContext, run: Run) -> str:
    """Return what a fallback has done, and the user has undone, since the conversation's last run began."""
    if run.conversation == run.id:
        return ""
    history = sorted(app.ledger.conversation(run.conversation), key=lambda event: event.at)
    latest = run.conversation
    notices: list[str] = []
    for event in history:
        if isinstance(event.fact, RunCreated):
            latest, notices = event.run, []
        elif isinstance(event.fact, FilesReverted):
            notices.append(event.fact.notice)
    return " ".join(filter(None, [news_of_fallback(app.ledger, latest), *notices]))
