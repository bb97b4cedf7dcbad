"""Drives Retinue's HTTP models against a `ModelServer`."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from retinue.core.ports.models import ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.transcript import Prompt, ToolResult, ToolSpec
from retinue.models.registry import open_model
from tests.support.model_server import say

READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
GO = Prompt("Go.")


def request_of(*messages):
    return ModelRequest("Be brief.", [READ], messages or [GO])


def results_for(reply):
    return [ToolResult(call.id, f"result of {call.name}") for call in reply.calls]


def complete(server, kind, *messages, name="m", on_text=lambda text: None, environ=None, **settings):
    """One request from a fresh client."""

    async def once():
        variables = server.environ if environ is None else environ
        async with closing(open_model(ModelSettings(f"{kind}:{name}", **settings), variables)) as model:
            return await model.complete(request_of(*messages), on_text)

    return asyncio.run(once())


def answer(server, kind, step, *messages, **arguments):
    """What the client makes of `step`."""
    server.script = lambda request: step
    return complete(server, kind, *messages, **arguments)


def failure(server, kind, step, *messages, **arguments):
    with pytest.raises(ModelFailure) as raised:
        answer(server, kind, step, *messages, **arguments)
    return raised.value


def sent_back(server, kind, reply, **arguments):
    """The body of the request that follows `reply`, which the server must accept."""
    answer(server, kind, say("Done."), GO, reply, *(results_for(reply) or [GO]), **arguments)
    return server.requests[-1].body


@asynccontextmanager
async def closing(model):
    try:
        yield model
    finally:
        await model.close()
