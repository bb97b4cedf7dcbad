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

    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=Load)
    try:
        engine = _Engine(_locate(request, send), request, send)
    except ModelFailure as failure:
        return send(Failed(failure.kind, failure.message))
    except Exception as error:
        advice = "It must be a whole chat model that mistral.rs supports."
        return send(Failed("rejected", f"Cannot load {request.source}: {_cause(error)}. {advice}"))
    send(Ready())
    for line in sys.stdin.buffer:
        for event in engine.generate(msgspec.json.decode(line, type=CompletionRequest)):
            send(event)
    return None


def _locate(request: Load, send: Callable[[Event], None]) -> Path:
    # An exception, unlike the signal's default, lets the hub's client remove its partial file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        return download.locate(request.source, send)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _Engine:
    def __init__(self, folder: Path, request: Load, send: Callable[[Event], None]) -> None:
        self._name = request.source
        added = json.loads((folder / "tokenizer.json").read_bytes()).get("added_tokens", [])
        special = (re.escape(token["content"]) for token in added if token["special"])
        self._control_tokens = re.compile("|".join(special) or "(?!)")
        self._tag_rules = calls.tag_rules({token["content"]: token["id"] for token in added})
        self._runner: Any = quantize.load(folder, request, send)
        self._opening = self._runner.tokenize_text(calls.OPENING, False, None)[0]

    def generate(self, request: CompletionRequest) -> Iterator[Event]:
        sampling: dict[str, Any] = request.sampling
        chat_request = mistralrs.ChatCompletionRequest(
            [
                {"role": turn.role, "content": self._escape_control_tokens(turn.content)}
                for turn in request.messages
            ],
            "default",
            stream=True,
            max_tokens=request.max_tokens,
            grammar=request.grammar and request.grammar + self._tag_rules,
            grammar_type="lark" if request.grammar else None,
            logit_bias={self._opening: -request.call_penalty} if request.call_penalty else None,
            enable_thinking=False,
            **sampling,
        )
        try:
            for chunk in self._runner.send_chat_completion_request(chat_request):
                (choice,) = chunk.choices
                if choice.delta.content:
                    yield TextChunk(choice.delta.content)
                if choice.finish_reason in ("stop", "length"):
                    yield Done(_tokens(chunk.usage), cut_short=choice.finish_reason == "length")
                    return
            yield Failed("transient", f"{self._name} stopped in the middle of its reply.")
        except ValueError as error:
            yield self._failure(_cause(error))

    def _failure(self, cause: str) -> Event:
        if cause.startswith("Invalid grammar"):
            return BadGrammar(cause)
        if cause.startswith("Prompt sequence length"):
            window = self._runner.max_sequence_length()
            advice = "Start a new conversation, ask for less, or choose a larger model."
            return Failed("context", f"The request is over the {window:,} tokens of {self._name}. {advice}")
        return Failed("rejected", f"{self._name} could not reply: {cause}. It must be a chat model.")

    def _escape_control_tokens(self, text: str) -> str:
        """Break up control tokens, so that a file that mentions the end-of-turn token cannot end the turn."""
        return self._control_tokens.sub(lambda token: token[0][0] + _ZERO_WIDTH_SPACE + token[0][1:], text)


def _tokens(usage: Any) -> Tokens | None:
    if usage is None:
        return None
    details = usage.prompt_tokens_details
    return Tokens(usage.prompt_tokens, usage.completion_tokens, details.cached_tokens if details else 0)


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
