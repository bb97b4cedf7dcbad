"""The model's process: it downloads and loads the model, then answers one request at a time."""

import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mistralrs
import msgspec

from retinue.core.ports.models import ModelFailure
from retinue.core.runs.usage import Tokens
from retinue.models.local import calls, download, quantize
from retinue.models.local.wire import (
    BadGrammar,
    CompletionRequest,
    Done,
    Event,
    Failed,
    Load,
    Ready,
    TextChunk,
)

_ZERO_WIDTH_SPACE = "\u200b"


def main() -> None:
    # Whatever a library prints goes to the log, and only events reach the parent.
    events = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(event: Event) -> None:
        events.write(msgspec.json.encode(event) + b"\n")
        events.flush()

    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Load)
    try:
        engine = _Engine(_locate(order, send), order, send)
    except ModelFailure as failure:
        return send(Failed(failure.kind, failure.message))
    except Exception as error:
        advice = "It must be a whole chat model that mistral.rs supports."
        return send(Failed("rejected", f"Cannot load {order.source}: {_cause(error)}. {advice}"))
    send(Ready())
    for line in sys.stdin.buffer:
        for event in engine.generate(msgspec.json.decode(line, type=CompletionRequest)):
            send(event)
    return None


def _locate(order: Load, send: Callable[[Event], None]) -> Path:
    # An exception, unlike the signal's default, lets the hub's client remove its partial file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        return download.locate(order.source, send)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _Engine:
    def __init__(self, folder: Path, order: Load, send: Callable[[Event], None]) -> None:
        self._name = order.source
        self._control_tokens = _control_tokens(folder)
        self._runner: Any = quantize.load(folder, order, send)
        self._opening = self._runner.tokenize_text(calls.OPENING, False, None)[0]

    def generate(self, order: CompletionRequest) -> Iterator[Event]:
        sampling: dict[str, Any] = order.sampling
        request = mistralrs.ChatCompletionRequest(
            [{"role": turn.role, "content": self._defuse(turn.content)} for turn in order.messages],
            "default",
            stream=True,
            max_tokens=order.max_tokens,
            grammar=order.grammar,
            grammar_type=order.grammar and "lark",
            logit_bias={self._opening: -order.call_penalty} if order.call_penalty else None,
            enable_thinking=False,
            **sampling,
        )
        try:
            for chunk in self._runner.send_chat_completion_request(request):
                (choice,) = chunk.choices
                if choice.delta.content:
                    yield TextChunk(choice.delta.content)
                if choice.finish_reason in ("stop", "length"):
                    yield Done(_tokens(chunk.usage), cut_short=choice.finish_reason == "length")
                    return
            yield Failed("transient", f"{self._name} stopped in the middle of its reply.")
        except ValueError as error:
            yield self._refusal(_cause(error))

    def _refusal(self, cause: str) -> Event:
        if cause.startswith("Invalid grammar"):
            return BadGrammar(cause)
        if cause.startswith("Prompt sequence length"):
            window = self._runner.max_sequence_length()
            advice = "Start a new conversation, ask for less, or choose a larger model."
            return Failed("context", f"The request is over the {window:,} tokens of {self._name}. {advice}")
        return Failed("rejected", f"{self._name} could not reply: {cause}. It must be a chat model.")

    def _defuse(self, text: str) -> str:
        """A file that mentions a token such as the end of a turn must not end the turn."""
        return self._control_tokens.sub(lambda token: token[0][0] + _ZERO_WIDTH_SPACE + token[0][1:], text)


def _control_tokens(folder: Path) -> re.Pattern[str]:
    added = json.loads((folder / "tokenizer.json").read_bytes()).get("added_tokens", [])
    return re.compile("|".join(re.escape(token["content"]) for token in added if token["special"]) or "(?!)")


def _tokens(usage: Any) -> Tokens | None:
    if usage is None:
        return None
    details = usage.prompt_tokens_details
    return Tokens(usage.prompt_tokens, usage.completion_tokens, details.cached_tokens if details else 0)


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
