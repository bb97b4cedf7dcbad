"""Turns the bytes of a successful response, in chunks of any size, into a completion."""

from collections.abc import Callable

from retinue.core.ports.models import Completion, ModelFailure
from retinue.models.draft import ReplyBuilder
from retinue.models.endpoint import Endpoint
from retinue.models.failures import Refusal, excerpt, quoted
from retinue.models.json_text import decode
from retinue.models.wire import WireFormat


class ResponseParser:
    """Parses one response. It raises `Refusal` for the server's own error, and `ModelFailure` for others."""

    def __init__(self, wire: WireFormat, endpoint: Endpoint, on_text: Callable[[str], None]) -> None:
        self._texts: list[str] = []
        self.draft = ReplyBuilder(self._texts.append)
        self._on_text = on_text
        self._endpoint = endpoint
        self._reader = wire.reader(self.draft)
        self._payloads = wire.framing()
        self._ended = False

    def feed(self, chunk: bytes) -> bool:
        """Parse a chunk, and return whether the stream's last event has arrived."""
        try:
            for payload in self._payloads.feed(chunk):
                self._parse(payload)
        except ValueError as error:
            raise self._unusable(error) from None
        finally:
            self._emit_text()
        return self._ended

    def completion(self, source: str) -> Completion:
        """Return the completion, with `source` as the one that can read its echo."""
        try:
            if not self._ended and (rest := self._payloads.rest()) and not self._is_truncated(rest):
                self._parse(rest)
            if self.draft.finish is None:
                message = f"The reply from {self._endpoint.server} stopped before its end. Try again later."
                raise ModelFailure("transient", message)
            self._reader.close()
            return self.draft.completion(source)
        except ValueError as error:
            raise self._unusable(error) from None
        finally:
            self._emit_text()

    def _parse(self, payload: bytes) -> None:
        if self._ended:
            return
        if payload == b"[DONE]":
            self._reader.done()
            self._ended = True
            return
        try:
            value = decode(payload)
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise ValueError(f"it is not a JSON object: {excerpt(payload)}")
        if value.get("error"):
            raise Refusal(value)
        if self._payloads.streamed:
            self._ended = self._reader.event(value)
        else:
            self._reader.whole(value)

    def _is_truncated(self, rest: bytes) -> bool:
        """Return whether the end of the response is JSON that was truncated."""
        if rest == b"[DONE]" or not (self._payloads.streamed or rest.startswith(b"{")):
            return False
        try:
            decode(rest)
        except ValueError:
            return True
        return False

    def _emit_text(self) -> None:
        """Pass new text to the listener. This is outside the parsing, so its errors are not the server's."""
        if self._texts:
            text = "".join(self._texts)
            self._texts.clear()
            self._on_text(text)

    def _unusable(self, error: ValueError) -> ModelFailure:
        endpoint = self._endpoint
        return ModelFailure(
            "rejected",
            f"The reply from {endpoint.server} cannot be used: {quoted(str(error), endpoint).rstrip('.')}. "
            f"Check that {endpoint.url_setting} leads to the API of {endpoint.model}.",
        )
