"""Reads a Chat Completions reply, in the many variants that servers send."""

from typing import Annotated, Any

from msgspec import Meta, Struct, convert

from retinue.core.runs.transcript import Finish
from retinue.core.runs.usage import Tokens
from retinue.models.amounts import Count, Dollars
from retinue.models.draft import Part, ReplyBuilder
from retinue.models.failures import Refusal
from retinue.models.json_text import as_text, is_object
from retinue.models.wire import InputDetails

NO_REASONING = " "
"""What goes back to a server that requires reasoning, where there was none."""

_TICKS_PER_DOLLAR = 10**10
_CALL_FIELDS = ("index", "id", "type", "function")
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Content(Struct):
    text: str | None = None


class _Delta(Struct):
    content: str | list[_Content] | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    extra_content: dict[str, Any] | None = None


class _Choice(Struct):
    index: int | None = None
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(Struct):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: InputDetails | None = None
    cost_in_usd_ticks: Annotated[int, Meta(ge=0, le=2**62)] | None = None  # xAI


class _Upstream(Struct):
    upstream_inference_cost: Dollars | None = None


class _Bill(Struct):
    """What OpenRouter adds to the usage. Other servers use these names with other units and shapes."""

    cost: Dollars | None = None
    is_byok: bool | None = None
    cost_details: _Upstream | None = None

    @property
    def total(self) -> float | None:
        """The cost in dollars. With the user's own key for the provider, `cost` is only OpenRouter's fee."""
        if not self.is_byok:
            return self.cost
        upstream = self.cost_details.upstream_inference_cost if self.cost_details else None
        return None if upstream is None else upstream + (self.cost or 0)


class _Chunk(Struct):
    service_tier: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class ChatReader:
    def __init__(self, draft: ReplyBuilder, limit: int | None, *, is_openrouter: bool) -> None:
        self._is_openrouter = is_openrouter
        self._draft = draft
        self._limit = limit
        # Every reply has a place for these two, whether or not the server fills them.
        self._extras, self._text = Part("opaque"), Part("text")
        draft.parts += [self._extras, self._text]
        self._reasoning = {"reasoning": Part("opaque"), "reasoning_content": Part("opaque")}
        self._details: list[Part] = []
        self._calls: dict[int | None, Part] = {}
        self._refused = self._has_reasoning_field = False

    def event(self, event: dict[str, Any]) -> bool:
        chunk = convert(event, _Chunk)
        if chunk.usage:
            self._count(chunk.usage)
            if self._is_openrouter:
                self._draft.cost = convert(event["usage"], _Bill).total
        self._draft.service_tier = chunk.service_tier or self._draft.service_tier
        for choice in chunk.choices or ():
            if choice.error or choice.finish_reason in ("error", "abort", "insufficient_system_resource"):
                raise Refusal(choice.error or f"it ended with `{choice.finish_reason}`")
            if choice.index:
                continue
            if delta := choice.delta or choice.message:
                self._add_delta(delta, whole=choice.delta is None)
            if choice.finish_reason:
                self._draft.finish = _FINISHES.get(choice.finish_reason, self._draft.finish or "done")
        return False  # Usage may follow the finish reason.

    def whole(self, body: dict[str, Any]) -> None:
        if not body.get("choices"):
            raise ValueError("it has no `choices`")
        self.event(body)
        self._draft.finish = self._draft.finish or "done"

    def done(self) -> None:
        """Accept `[DONE]` as the end unless the last part is empty. Some servers give no finish reason."""
        if self._draft.parts[-1].pieces:
            self._draft.finish = self._draft.finish or "done"

    def close(self) -> None:
        draft, fields = self._draft, self._extras.fields
        if self._details:
            del self._reasoning["reasoning"]  # OpenRouter sends the same words in both.
            fields["reasoning_details"] = [
                part.fields | ({part.name: part.text} if part.pieces else {}) for part in self._details
            ]
        fields |= {name: part.text for name, part in self._reasoning.items() if part.pieces}
        if self._has_reasoning_field and self._calls:  # A server that sends it empty may still require it.
            fields.setdefault("reasoning_content", NO_REASONING)
        if self._refused:
            draft.finish = "refusal"
        elif self._limit and draft.tokens and draft.tokens.output == self._limit:
            draft.finish = "length"  # vLLM reports a truncated call as complete.

    def _add_delta(self, delta: _Delta, *, whole: bool) -> None:
        for name, part in self._reasoning.items():
            self._draft.extend(part, getattr(delta, name))
        self._has_reasoning_field |= delta.reasoning_content is not None
        for detail in delta.reasoning_details or ():
            self._add_reasoning(detail)
        if delta.extra_content:
            self._extras.fields["extra_content"] = delta.extra_content
        content = delta.content
        if isinstance(content, list):
            content = "".join(each.text or "" for each in content)
        self._draft.extend(self._text, content or delta.refusal)
        self._refused |= bool(delta.refusal)
        for fields in delta.tool_calls or ():
            if whole:
                self._calls.clear()
            self._add_call(fields)

    def _add_reasoning(self, detail: dict[str, Any]) -> None:
        """Add a piece of reasoning to its block. OpenRouter streams pieces, but wants whole blocks back."""
        key = next((key for key in ("text", "summary") if detail.get("type") == f"reasoning.{key}"), "")
        last = self._details[-1] if self._details else Part("opaque")
        same = key and last.name == key and last.fields.get("index") == detail.get("index")
        if not same or (last.fields.get("signature") and detail.get(key)):
            last = Part("opaque", dict(detail), name=key)
            self._details.append(last)
        last.fields |= {name: value for name, value in detail.items() if value}
        self._draft.extend(last, convert(detail.get(key) or "", str))

    def _add_call(self, fields: dict[str, Any]) -> None:
        call = convert(fields, _Call)
        function = call.function or _Function()
        part = self._calls.get(call.index)
        if part is None or _starts_another(part, call.id, function):
            part = self._draft.begin(Part("call"))
        self._calls[call.index] = self._calls[None] = part
        part.id, part.name = part.id or call.id or "", part.name or function.name or ""
        part.fields |= {name: value for name, value in fields.items() if value and name not in _CALL_FIELDS}
        self._draft.extend(part, as_text(function.arguments))

    def _count(self, usage: _Usage) -> None:
        if usage.cost_in_usd_ticks:
            self._draft.cost = usage.cost_in_usd_ticks / _TICKS_PER_DOLLAR
        if usage.prompt_tokens and usage.completion_tokens is not None:
            # Gemini and xAI count reasoning, which is billed as output, only in the total.
            output = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
            details = usage.prompt_tokens_details or InputDetails()
            cached = (details.cached_tokens or 0, details.cache_write_tokens or 0)
            self._draft.tokens = Tokens(usage.prompt_tokens, output, *cached)


def _starts_another(part: Part, id: str | None, function: _Function) -> bool:
    """Return whether a delta starts a new call instead of continuing `part`.

    The index does not tell: some servers give every call the index 0, and Gemini gives none. Either may
    also leave out or repeat ids.
    """
    new_id = bool(id and part.id and id != part.id)
    if function.name and part.name and (new_id or function.name != part.name):
        return True
    # Some servers put the name or a fresh id in every piece, so these count only after a finished call.
    finished = bool(part.pieces) and part.pieces[-1].rstrip().endswith("}")
    return finished and (new_id or bool(function.name and function.arguments)) and is_object(part.text)
