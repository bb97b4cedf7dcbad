"""Anthropic's Messages API as Bedrock and Vertex serve it, with the model in the path."""

from typing import Any
from urllib.parse import quote

from retinue.models.anthropic import Messages
from retinue.models.clouds.event_stream import EventStream

_HEADERS = {"accept": "application/json"}  # The API's version is in the body.


class BedrockMessages(Messages):
    headers = _HEADERS

    def __init__(self, model: str, max_output_tokens: int | None, *, streamed: bool) -> None:
        super().__init__(max_output_tokens)
        self.path = f"/model/{quote(model, safe=':')}/invoke{'-with-response-stream' if streamed else ''}"
        if streamed:
            self.framing = EventStream

    def arranged(self, fields: dict[str, Any]) -> dict[str, Any]:
        del fields["model"], fields["stream"]
        return {"anthropic_version": "bedrock-2023-05-31"} | fields


class VertexMessages(Messages):
    headers = _HEADERS

    def __init__(self, model: str, max_output_tokens: int | None, *, streamed: bool) -> None:
        super().__init__(max_output_tokens)
        self.path = f"/models/{quote(model, safe='@')}:{'streamRawPredict' if streamed else 'rawPredict'}"

    def arranged(self, fields: dict[str, Any]) -> dict[str, Any]:
        del fields["model"]
        return {"anthropic_version": "vertex-2023-10-16"} | fields
