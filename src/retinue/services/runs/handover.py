"""Telling an agent what was done before it, in a conversation that it cannot see."""

from collections import deque
from collections.abc import Iterable

from retinue.core.limits import HANDED_CALLS, HANDED_CHARACTERS, NOTED_CHARACTERS, NOTED_PROMPTS
from retinue.core.permissions.effects import SEND, SERVER_START
from retinue.core.runs.events import CallFinished, CallStarted, Event, ModelReplied, RunCreated, Steered
from retinue.services.context.journal import FALLBACK_STEP, STEP

_FALLBACK = STEP + FALLBACK_STEP


def brief_for_fallback(events: Iterable[Event]) -> str:
    """Return the prompt with which another agent takes a conversation over."""
    events = list(events)
    start = max(index for index, event in enumerate(events) if isinstance(event.fact, RunCreated))
    created = events[start].fact
    assert isinstance(created, RunCreated)
    if not (record := _record_of([*events[:start], *events[start + 1 :]])):
        return created.prompt
    return (
        f"{created.prompt}\n\n[Note from the runtime] Another agent has worked here, and cannot go on."
        f" Its changes are in the files. Go on from there, and repeat nothing that is done.\n\n{record}"
    )


def news_of_fallback(events: Iterable[Event]) -> str:
    """Return what an agent has missed, if another has finished its conversation's last run."""
    prompt = news = ""
    for event in events:
        match event.fact:
            case RunCreated(prompt):
                news = ""
            case CallFinished(result) if result.call.startswith(_FALLBACK):
                news = (
                    "Another agent has stood in for you, and its changes are in the files."
                    f" It was asked:\n{prompt[:HANDED_CHARACTERS]}"
                    f"\nIt answered:\n{result.text[:HANDED_CHARACTERS]}"
                )
    return news


def news_of_attempt(events: Iterable[Event], *, has_same_files: bool) -> str:
    """Return what a failed run has done, for the run that tries its request again."""
    if not (record := _record_of(event for event in events if not isinstance(event.fact, RunCreated))):
        return ""
    files = "Its changes are in the files" if has_same_files else "Its changes to files are not here"
    return f"An earlier attempt has failed. {files}. Repeat none of its other effects.\n{record}"


def _record_of(events: Iterable[Event]) -> str:
    """Return the latest of what was said, and of the calls that had effects."""
    said: deque[str] = deque(maxlen=NOTED_PROMPTS)
    first: list[str] = []
    calls: deque[str] = deque(maxlen=HANDED_CALLS)
    started: dict[str, str] = {}
    for event in events:
        match event.fact:
            case RunCreated(text) | Steered(text):
                (said if first else first).append(f"The user said: {text[:HANDED_CHARACTERS]}")
            case ModelReplied(reply) if reply.text.strip():
                said.append(f"The agent said: {reply.text[:NOTED_CHARACTERS]}")
            case CallFinished(result) if result.call.startswith(_FALLBACK):
                said.append(f"The agent said: {result.text[:NOTED_CHARACTERS]}")
            case CallStarted(call, effect) if not (
                effect.harmless or call.startswith((f"{SEND}:", SERVER_START, STEP))
            ):
                started[call] = effect.summary
            case CallFinished(result) if result.call in started:
                calls.append(f"- {started.pop(result.call)[:NOTED_CHARACTERS]} ({result.error or 'done'})")
    return "\n".join([*first, *said, *(["Its latest calls:", *calls] if calls else [])])
