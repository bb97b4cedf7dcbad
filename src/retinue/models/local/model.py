"""`local:HUB_ID_OR_FOLDER`: a model that runs on this machine, with no key and no server."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec

import msgspec
from msgspec.structs import replace

from retinue.core.errors import UsageError, how_to_add
from retinue.core.ports.models import Completion, ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.transcript import ModelReply, ToolResult, ToolSpec
from retinue.core.runs.usage import Account, Tokens
from retinue.models.kinds import split_model
from retinue.models.local import calls, editing, limits, menu, prompt, repetition
from retinue.models.local.child import Child
from retinue.models.local.options import LocalModelOptions
from retinue.models.local.progress import DownloadBar
from retinue.models.local.wire import (
    BadGrammar,
    CompletionRequest,
    Done,
    DownloadProgress,
    Load,
    Notice,
    Ready,
    TextChunk,
)
from retinue.system.folders import Folders


class LocalModel:
    """A model that runs in a child process from `start` to `close`.

    A cancellation kills the process, and the next use starts another.
    """

    reported: Tokens | None = None
    """Always None, since the process counts tokens only when a reply ends."""
    received: int | None = None
    account = Account("free")

    def __init__(self, settings: ModelSettings, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._environ = environ
        self._source = split_model(settings.model)[1]
        self._child: Child | None = None
        self._supervision = AsyncExitStack()
        self._lock = asyncio.Lock()

    def check(self) -> None:
        LocalModelOptions.of(self._settings)
        if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
            raise UsageError(
                "extra_missing",
                f"{self._settings.model} needs Retinue's `local` extra, which is not installed.",
                how_to_add("local"),
            )

    def preview(self, request: ModelRequest) -> bytes:
        return msgspec.json.encode(self._completion_request(request, *self._first_try(request), typed=True))

    async def start(self, notify: Callable[[str], None]) -> None:
        async with self._loaded(notify):
            pass

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        tools, nudge = self._first_try(request)
        typed, thought = True, ""
        spent: list[Tokens | None] = []
        async with self._loaded(lambda _: None) as child:
            if editing.is_editor(request) and editing.has_just_read(request):
                reply, end = await _generate(child, self._thought_request(request), on_text)
                assert isinstance(end, Done)
                thought = reply.text
                spent.append(end.tokens)
            while True:
                asked = self._completion_request(request, tools, nudge, thought, typed=typed)
                reply, end = await _generate(child, asked, on_text)
                if isinstance(end, BadGrammar):
                    if not typed:
                        raise ModelFailure("rejected", f"{self._source} cannot use its tools: {end.message}.")
                    typed = False
                    continue
                spent.append(end.tokens)
                if editing.is_editor(request) and reply.calls:
                    reply = editing.unwrapped(reply)
                    if reply.calls:
                        reply = replace(reply, text=thought)
                    elif reply.text:
                        on_text(f"\n\n{reply.text}" if thought else reply.text)
                if not (reply.calls and repetition.repeats(reply.calls[0], request.messages)):
                    return Completion(reply, _total(spent))
                # A grammar cannot exclude one call, so its tool is removed. A second repeat removes them all.
                tools = [] if nudge else [tool for tool in tools if tool.name != reply.calls[0].name]
                nudge = prompt.NO_REPEAT if tools else prompt.ANSWER_NOW

    async def close(self) -> None:
        self._child = None
        await self._supervision.aclose()

    def _first_try(self, request: ModelRequest) -> tuple[list[ToolSpec], str]:
        """Return the tools and the extra instruction for the first attempt at a request."""
        tools = menu.allowed(request, LocalModelOptions.of(self._settings))
        circling = repetition.circling_tool(request.messages)
        if repetition.keeps_failing(request.messages) or (circling and not editing.is_editor(request)):
            return [], prompt.ANSWER_NOW
        return [tool for tool in tools if tool.name != circling], ""

    def _thought_request(self, request: ModelRequest) -> CompletionRequest:
        """Ask for prose, in which a small model finds a fault that it misses inside a call's arguments."""
        return replace(
            self._completion_request(request, [], "", typed=True), max_tokens=limits.THOUGHT_TOKENS
        )

    def _completion_request(
        self, request: ModelRequest, tools: Sequence[ToolSpec], nudge: str, thought: str = "", *, typed: bool
    ) -> CompletionRequest:
        options = LocalModelOptions.of(self._settings)
        has_result = any(isinstance(last, ToolResult) and not last.error for last in request.messages[-1:])
        is_editor = editing.is_editor(request)
        return CompletionRequest(
            prompt.turns(request, options, nudge, thought),
            calls.grammar(tools, typed=typed, must_call=is_editor) if request.tools else None,
            self._settings.max_output_tokens or limits.OUTPUT_TOKENS,
            options.sampling(),
            options.call_penalty if has_result and not is_editor else 0.0,
        )

    @asynccontextmanager
    async def _loaded(self, notify: Callable[[str], None]) -> AsyncIterator[Child]:
        async with self._lock:
            try:
                if not (self._child and self._child.alive):
                    await self.close()
                    self._child = await self._launch(notify)
                yield self._child
            except BaseException:
                # The library cannot be interrupted while it reads a prompt.
                await self.close()
                raise

    async def _launch(self, notify: Callable[[str], None]) -> Child:
        options = LocalModelOptions.of(self._settings)
        try:
            child = await self._supervision.enter_async_context(Child.running(self._source, self._environ))
        except OSError as error:
            message = f"Cannot start a process for {self._source}: {error.strerror}."
            raise ModelFailure("rejected", message) from None
        cache = Folders.find(self._environ).cache / "models"
        child.send(Load(self._source, options.quantization, options.seed, str(cache)))
        bar = DownloadBar(sys.stderr)
        try:
            while not isinstance(event := await child.receive(), Ready):
                if isinstance(event, DownloadProgress):
                    bar.show(event.done, event.total)
                elif isinstance(event, Notice):
                    bar.clear()
                    notify(event.text)
        finally:
            bar.clear()
        return child


async def _generate(
    child: Child, request: CompletionRequest, on_text: Callable[[str], None]
) -> tuple[ModelReply, Done | BadGrammar]:
    child.send(request)
    output = ""
    while isinstance(event := await child.receive(), TextChunk):
        output += event.text
        if not (request.grammar and calls.may_become_call(output)):
            on_text(event.text)
    assert isinstance(event, Done | BadGrammar)
    cut_short = isinstance(event, Done) and event.cut_short
    if request.grammar and calls.is_call(output):
        return calls.read_call(output), event
    if request.grammar and calls.may_become_call(output):
        on_text(output)
    return ModelReply(output, finish="length" if cut_short else "done"), event


def _total(spent: Sequence[Tokens | None]) -> Tokens | None:
    known = [tokens for tokens in spent if tokens]
    return sum(known, Tokens(0, 0)) if len(known) == len(spent) else None
