"""Telling an agent what was done before it, in runs that it cannot see."""

from collections import deque
from collections.abc import Iterable, Iterator

from retinue.core.limits import HANDED_CALLS, HANDED_CHARACTERS, NOTED_CHARACTERS, NOTED_PROMPTS
from retinue.core.permissions.effects import QUESTIONS, SEND, SERVER_START, Effect
from retinue.core.runs.events import (
    ApprovalRequested,
    CallFinished,
    CallStarted,
    Event,
    ModelReplied,
    RunCreated,
    SteerRequested,
)
from retinue.core.runs.run import Run
from retinue.ledger.reader import LedgerReader
from retinue.services.context.journal import FALLBACK_STEP, STEP

# All of them together must leave room in a prompt.
_TOLD_CHARACTERS = 2000


def fallbacks_of(ledger: LedgerReader, run: str) -> list[Run]:
    """Return the children that a run has handed its work to, oldest first."""
    key = f"{run}/{STEP}{FALLBACK_STEP}"
    return [child for child in ledger.children(run) if (child.key or "").startswith(key)]


def brief_for_fallback(ledger: LedgerReader, run: Run, instructions: str) -> str:
    """Return the prompt with which another agent takes a conversation over."""
    runs = list(dict.fromkeys(event.run for event in ledger.conversation(run.conversation)))
    created = creation_of(ledger, run.id)
    parts = [created.prompt, f"[{created.notice}]" if created.notice else ""]
    if instructions:
        parts.append(
            f"[Note from the runtime] You stand in for an agent with these instructions:\n{instructions}"
        )
    earlier = [creation_of(ledger, each).prompt[:HANDED_CHARACTERS] for each in runs if each != run.id]
    asked = [f"It was asked earlier: {prompt}" for prompt in earlier[:1] + earlier[1:][-NOTED_PROMPTS:]]
    if record := "\n".join([*asked, *_record_of(ledger, runs)]):
        parts.append(
            "[Note from the runtime] Another agent has worked here, and cannot go on. Its changes are in the"
            f" files. Go on from there, and repeat nothing that is done.\n\n{record}"
        )
    return "\n\n".join(filter(None, parts))


def news_of_fallback(ledger: LedgerReader, run: str) -> str:
    """Return what a run's own agent has missed, if another has stood in for it."""
    if not (record := _record_of(ledger, [child.id for child in fallbacks_of(ledger, run)])):
        return ""
    asked = f"It was asked: {creation_of(ledger, run).prompt[:HANDED_CHARACTERS]}"
    return "\n".join(
        ["Another agent has stood in for you, and its changes are in the files.", asked, *record]
    )


def news_of_attempt(ledger: LedgerReader, failed: Run) -> str:
    """Return what a failed run has done and was told, for the run that tries its request again."""
    inherited = creation_of(ledger, failed.id).notice[-HANDED_CHARACTERS:]
    if not (record := _record_of(ledger, [failed.id])):
        return inherited
    files = "Its changes to files are not here" if failed.worktree else "Its changes are in the files"
    news = [inherited, f"An earlier attempt has failed. {files}. Repeat none of its other effects.", *record]
    return "\n".join(filter(None, news))


def creation_of(ledger: LedgerReader, run: str) -> RunCreated:
    created = next(ledger.events(run)).fact
    assert isinstance(created, RunCreated)
    return created


def _record_of(ledger: LedgerReader, runs: Iterable[str]) -> list[str]:
    """Return the latest of what the user and the agents said in these trees, and the calls with effects."""
    told: deque[str] = deque(maxlen=HANDED_CALLS)
    said: deque[str] = deque(maxlen=NOTED_PROMPTS)
    calls: deque[str] = deque(maxlen=HANDED_CALLS)
    effects: dict[tuple[str, str], Effect] = {}
    for event in sorted(_events_below(ledger, runs), key=lambda event: event.at):
        match event.fact:
            case SteerRequested(text):
                told.append(f"The user said: {text[:_TOLD_CHARACTERS]}")
            case ModelReplied(reply) if reply.text.strip():
                said.append(f"The agent said: {reply.text[:NOTED_CHARACTERS]}")
            case ApprovalRequested(approval):
                effects[event.run, approval.call] = approval.effect
            case CallStarted(call, effect) if not call.startswith((f"{SEND}:", SERVER_START, STEP)):
                effects[event.run, call] = effect
            case CallFinished(result) if made := effects.pop((event.run, result.call), None):
                summary = made.summary[:NOTED_CHARACTERS]
                if made.tool in QUESTIONS or result.error == "denied":
                    told.append(f"The user was asked about `{summary}`: {result.text[:_TOLD_CHARACTERS]}")
                elif not made.harmless:
                    calls.append(f"- {summary} ({result.error or 'done'})")
    return [*told, *said, *(["Its latest calls:", *calls] if calls else [])]


def _events_below(ledger: LedgerReader, runs: Iterable[str]) -> Iterator[Event]:
    for run in runs:
        yield from ledger.events(run)
        yield from _events_below(ledger, [child.id for child in ledger.children(run)])
