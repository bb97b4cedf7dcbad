"""Committing a new run."""

import os
import re
from datetime import UTC, datetime

from retinue.core.digests import digest_of
from retinue.core.errors import ConflictError, UsageError
from retinue.core.events import RunCreated
from retinue.core.limits import PROMPT_BYTES
from retinue.core.runs import Run, State, short
from retinue.services.admission import Admission
from retinue.services.callers import require_outsider
from retinue.services.execution import Work
from retinue.services.site import Site

_TITLE_CHARACTERS = 100


def submit(
    site: Site,
    admission: Admission,
    prompt: str,
    *,
    continues: Run | None = None,
    key: str | None = None,
    parent: Run | None = None,
) -> Work | Run:
    """New work, or the run that an earlier submission with the same key and content made."""
    prompt = checked_prompt(site, prompt)
    if parent is None:
        require_outsider(site, "start a run that is not its child")
    if key == "":
        raise UsageError("bad_usage", "The key is empty.", "Give one that names this request, or none.")
    if continues and continues.workspace != site.workspace.id:
        root = site.workspace_of(continues).root
        raise UsageError(
            "other_workspace", f"Run {short(continues.id)} belongs to {root}.", "Continue it from there."
        )
    mandate, identifier, now = admission.mandate, os.urandom(8).hex(), datetime.now(UTC)
    run = Run(
        id=identifier,
        agent=mandate.definition.name,
        state=State.QUEUED,
        title=" ".join(prompt[: 4 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS],
        provider=mandate.definition.settings.provider,
        model=mandate.model,
        workspace=site.workspace.id,
        conversation=continues.conversation if continues else identifier,
        parent=parent.id if parent else None,
        root=parent.root if parent else identifier,
        key=key and site.secrets.hide(key),
        definition=digest_of(mandate.definition),
        created=now,
        updated=now,
    )
    try:
        claim = site.ledger.create(run, site.workspace.root, mandate, [RunCreated(prompt), *admission.notes])
    except ConflictError:
        earlier = site.ledger.run_with_key(run.workspace, run.key) if run.key is not None else None
        if earlier is None:
            raise
        if not _same_request(site, earlier, run, prompt):
            message = f"The key `{run.key}` belongs to run {short(earlier.id)}, which asked something else."
            raise ConflictError("key_taken", message, "Use a new key for a new request.") from None
        return earlier
    return Work(claim, admission.driver, new=True)


def checked_prompt(site: Site, prompt: str) -> str:
    if not prompt.strip():
        raise UsageError("bad_prompt", "The prompt is empty.", "Say what the agent should do.")
    if len(prompt.encode(errors="replace")) > PROMPT_BYTES:
        message = f"The prompt is larger than {PROMPT_BYTES:,} bytes."
        raise UsageError("bad_prompt", message, "Put it in a file, and ask the agent to read that.")
    if re.search("[\0\ud800-\udfff]", prompt):
        raise UsageError(
            "bad_prompt", "The prompt is not UTF-8 text.", "Convert it, or name its file instead."
        )
    return site.secrets.hide(prompt)


def _same_request(site: Site, earlier: Run, run: Run, prompt: str) -> bool:
    def continued(run: Run) -> str | None:
        return None if run.conversation == run.id else run.conversation

    same_prompt = next(site.ledger.events(earlier.id)).fact == RunCreated(prompt)
    return same_prompt and (earlier.agent, earlier.model, continued(earlier)) == (
        run.agent,
        run.model,
        continued(run),
    )
