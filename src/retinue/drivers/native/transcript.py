"""A conversation as the loop knows it, read from its events."""

from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from retinue.core.errors import StorageError
from retinue.core.limits import NOTED_PROMPTS
from retinue.core.permissions.effects import QUESTIONS, SEND, SERVER_START
from retinue.core.runs.events import (
    AnswerRejected,
    CallFinished,
    Checkpoint,
    ContextCut,
    Event,
    Fact,
    LoopWarned,
    ModelReplied,
    ModelRequested,
    RestoreReconciled,
    RunCreated,
    Steered,
)
from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolCall, ToolResult
from retinue.drivers.native.repetition import LoopDetector
from retinue.drivers.native.window import ContextWindow

CHECKPOINT_VERSION = 1


class Transcript:
    def __init__(self, history: Iterable[Event], window: ContextWindow) -> None:
        self.window = window
        self.loop_detector = LoopDetector()
        self.reply: ModelReply | None = None
        """The model's latest reply in this run."""
        self.unanswered: list[ToolCall] = []
        self.user_messages: deque[str] = deque(maxlen=NOTED_PROMPTS)
        """The user's latest messages, apart from the objective."""
        self._objective: str | None = None
        self._notices: list[str] = []
        """What the model is told as soon as all its calls have their results."""
        self._length = 0
        self._call_ids: set[str] = set()
        for event in history:
            self.apply(event.fact)

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(CHECKPOINT_VERSION, self._length)

    def apply(self, fact: Fact) -> None:
        match fact:
            case RunCreated(prompt) as created:
                if self._objective:
                    self.user_messages.append(self._objective)
                self._objective, self.loop_detector = prompt, LoopDetector()
                self._add_prompt(created.text, is_objective=True)
            case Steered(text):
                self.user_messages.append(text)
                self.loop_detector = LoopDetector()
                self._add_prompt(text)
            case LoopWarned(text):
                self.loop_detector.note_warning()
                self._add_prompt(text)
            case AnswerRejected() as rejected:
                self._add_prompt(rejected.text)
            case ModelRequested(checkpoint):
                self._verify(checkpoint)
            case ModelReplied(reply, tokens):
                self.window.measure(tokens.input if tokens else None)
                self.reply, self.unanswered = reply, list(reply.calls)
                self._call_ids.update(call.id for call in reply.calls)
                self._add(reply)
            case CallFinished(result):
                self._add_result(result)
            case ContextCut():
                self.window.apply(fact)
            case RestoreReconciled(text):
                self.user_messages.append(text)
                self._notices.append(text)
        while self._notices and not self.unanswered:
            self._add_prompt(self._notices.pop(0))

    def with_unique_ids(self, reply: ModelReply) -> ModelReply:
        """Give each call a unique id, which recovery needs. Some servers omit or repeat ids."""
        calls: dict[str, ToolCall] = {}
        for call in reply.calls:
            # Some ids are reserved for Retinue's own effects.
            identifier = "" if call.id.startswith((f"{SEND}:", SERVER_START)) else call.id
            number = len(self._call_ids) + len(calls)
            while not identifier or identifier in self._call_ids or identifier in calls:
                number += 1
                identifier = f"call_{number}"
            calls[identifier] = replace(call, id=identifier)
        return replace(reply, calls=tuple(calls.values()))

    def _add(self, message: Message, *, is_objective: bool = False) -> None:
        self._length += 1
        self.window.add(message, is_objective=is_objective)

    def _add_result(self, result: ToolResult) -> None:
        """Add the result if the model made the call. A command that calls back makes calls too."""
        if call := next((call for call in self.unanswered if call.id == result.call), None):
            self.unanswered = [other for other in self.unanswered if other is not call]
            self.loop_detector.add(call, result)
            self._add(result)
            if call.name in QUESTIONS and not result.error:
                self.user_messages.append(result.text)

    def _add_prompt(self, prompt: str, *, is_objective: bool = False) -> None:
        for call in self.unanswered:
            self._add(ToolResult(call.id, "Not run: the run ended first.", "not_run"))
        self.reply, self.unanswered = None, []
        self._add(Prompt(prompt), is_objective=is_objective)

    def _verify(self, checkpoint: Checkpoint) -> None:
        if checkpoint.version > CHECKPOINT_VERSION:
            raise StorageError(
                "ledger_too_new", "A newer Retinue wrote this conversation.", "Upgrade Retinue."
            )
        if checkpoint.position != self._length:
            raise StorageError("ledger_damaged", "The stored conversation does not match its checkpoints.")
