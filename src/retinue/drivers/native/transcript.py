"""The messages of a conversation, read from its events."""

from collections.abc import Iterable

from msgspec.structs import replace

from retinue.core.errors import StorageError
from retinue.core.events import (
    CallFinished,
    Checkpoint,
    Event,
    ModelReplied,
    ModelRequested,
    RunCreated,
    Steered,
)
from retinue.core.transcript import Message, Prompt, Reply, ToolCall, ToolResult

CHECKPOINT_VERSION = 1


class Transcript:
    def __init__(self, history: Iterable[Event]) -> None:
        self.messages: list[Message] = []
        self.reply: Reply | None = None
        """This run's latest."""
        self.unanswered: list[ToolCall] = []
        self.context_tokens = 0
        """How much the latest request and its reply held, as far as the server said."""
        self._call_ids: set[str] = set()
        for event in history:
            match event.fact:
                case RunCreated(prompt) | Steered(prompt):
                    self.add_prompt(prompt)
                case ModelRequested(checkpoint):
                    self._verify(checkpoint)
                case ModelReplied() as replied:
                    self.add_reply(replied)
                # A command that calls back makes calls which are not the model's.
                case CallFinished(result) if any(call.id == result.call for call in self.unanswered):
                    self.add_result(result)

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(CHECKPOINT_VERSION, len(self.messages))

    def add_reply(self, replied: ModelReplied) -> None:
        self.reply = reply = replied.reply
        self.messages.append(reply)
        self.unanswered = list(reply.calls)
        self._call_ids.update(call.id for call in reply.calls)
        if replied.tokens:
            self.context_tokens = replied.tokens.input + replied.tokens.output

    def add_result(self, result: ToolResult) -> None:
        self.messages.append(result)
        self.unanswered = [call for call in self.unanswered if call.id != result.call]

    def with_unique_ids(self, reply: Reply) -> Reply:
        """Some servers leave ids out or repeat them, and recovery tells calls apart by id."""
        calls: dict[str, ToolCall] = {}
        for call in reply.calls:
            identifier, number = call.id, len(self._call_ids) + len(calls)
            while not identifier or identifier in self._call_ids or identifier in calls:
                number += 1
                identifier = f"call_{number}"
            calls[identifier] = replace(call, id=identifier)
        return replace(reply, calls=tuple(calls.values()))

    def add_prompt(self, prompt: str) -> None:
        for call in self.unanswered:
            self.add_result(ToolResult(call.id, "Not run: the run ended first.", "not_run"))
        self.messages.append(Prompt(prompt))
        self.reply = None

    def _verify(self, checkpoint: Checkpoint) -> None:
        if checkpoint.version > CHECKPOINT_VERSION:
            raise StorageError(
                "ledger_too_new", "A newer Retinue wrote this conversation.", "Upgrade Retinue."
            )
        if checkpoint.position != len(self.messages):
            raise StorageError("ledger_damaged", "The stored conversation does not match its checkpoints.")
