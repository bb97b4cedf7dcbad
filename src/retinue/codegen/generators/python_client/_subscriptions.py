"""Subscriptions by GraphQL over SSE, with a connection for each."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx2

from ..python_http.runtime.bodies import essence
from ..python_http.runtime.sequences import Framing
from ._calls import Call
from ._errors import InvalidResponseError, outcome
from ._streams import AsyncStream, Reader, Stream

_EVENT_STREAM = "text/event-stream"
_FRAMING = Framing("events", json_events=["*"], empty_event="complete")


class Subscription:
    """The stream support of an operation that is a subscription."""

    def prepare(self, call: Call, is_dict: bool) -> None:
        call.accept = _EVENT_STREAM

    def is_stream(self, call: Call, response: httpx2.Response) -> bool:
        return essence(response.headers.get("content-type", "")) == _EVENT_STREAM

    async def result(self, call: Call, response: httpx2.Response) -> Any:
        if not self.is_stream(call, response):
            call.operation.graphql_answer(response)
            message = f"{outcome(call.operation.name, response)} with a whole body, not a stream."
            raise InvalidResponseError(message, response)
        if "timeout" not in call.options:  # Events may be any time apart.
            response.request.extensions.get("timeout", {})["read"] = None
        reader = _Results(call, response)
        return AsyncStream(reader) if call.settings.sender.transport.is_async else Stream(reader)


class _Results(Reader):
    """Turns the events of a subscription into typed results."""

    def __init__(self, call: Call, response: httpx2.Response) -> None:
        super().__init__(call, response)
        self._is_strict = call.is_strict
        self._decoder = _FRAMING.decoder(_EVENT_STREAM, call.settings.sender.most_bytes)
        self._decoder.parse = call.operation.bodies_of(response)[0].parse

    def read(self, chunk: bytes | None) -> Iterator[Any]:
        operation, response = self._operation, self.response
        try:
            for event in self._last_events() if chunk is None else self._decoder.feed(chunk):
                name, answer = event.get("event", "next"), event["data"]
                if name == "complete":
                    self.is_done = True
                    return
                if name == "error":
                    raise self._error(answer)
                if name == "next" and answer != "":
                    operation.raise_graphql_errors(response, answer)
                    yield operation.graphql_result(response, answer, strict=self._is_strict)[1]
        except (ValueError, LookupError) as error:
            raise operation.invalid(response, error) from error
        if chunk is None:
            message = f"The connection ended before the subscription {operation.name} did."
            raise httpx2.RemoteProtocolError(message, request=response.request)

    def _last_events(self) -> list[Any]:
        with suppress(ValueError):  # It was cut within an event.
            return list(self._decoder.finish())
        return []
