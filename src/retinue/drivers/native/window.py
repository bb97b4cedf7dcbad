"""The part of a conversation that is sent to the model: all of it while it fits, and else its newest part."""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.json import encode
from msgspec.structs import replace

from retinue.core.runs.events import ContextCut
from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolResult

# There is no tokenizer here, so sizes are bytes of JSON. These rates are tokens per byte.
_DEFAULT_RATE, _MIN_RATE, _DENSE_RATE = 1 / 3, 1 / 4, 1 / 2
_FRAMING_BYTES = 100
_SHORTEST_RESULT = 200
# A cut leaves half the room free, so that many requests in a row start alike and hit the provider's cache.
_KEPT_SHARE, _NOTE_SHARE = 0.5, 0.15


def size_of(value: object) -> int:
    """Return the size of a message, tool or prompt in bytes of JSON, with an allowance for framing."""
    return len(encode(value)) + _FRAMING_BYTES * (1 + len(getattr(value, "calls", ())))


class ContextWindow:
    """The messages to send. Those that are cut are dropped, so memory stays flat in a long run."""

    def __init__(self, fixed_bytes: int) -> None:
        """`fixed_bytes` is the size of the system prompt and the tools."""
        self._fixed = fixed_bytes
        self._head: list[Message] = []
        """The objective, if it was cut from `_recent`, and the note about the cut."""
        self._recent: list[Message] = []
        self._objective = Prompt("")
        self._bytes = fixed_bytes
        self._unmeasured = 0
        """The bytes of calls and results that no server has counted yet: they may be as dense as hex."""
        self._rate = _DEFAULT_RATE
        self.calls_left_out: Counter[str] = Counter()
        self.refused_above: int | None = None
        """The limit in tokens that was set after the model's server refused a longer request."""

    @property
    def messages(self) -> list[Message]:
        return [*self._head, *self._recent]

    @property
    def tokens(self) -> int:
        return round(self._bytes * self._rate + self._unmeasured * max(0, _DENSE_RATE - self._rate))

    @property
    def least_tokens(self) -> int:
        """The tokens that no cut can remove."""
        return round((self._fixed + size_of(self._objective)) * self._rate)

    def add(self, message: Message, *, is_objective: bool = False) -> None:
        self._recent.append(message)
        size = size_of(message)
        self._bytes += size
        if isinstance(message, ToolResult) or _calls_in([message]):
            self._unmeasured += size
        if is_objective and isinstance(message, Prompt):
            self._objective = message

    def measure(self, input_tokens: int | None) -> None:
        """Calibrate the estimate with the server's count for the current messages."""
        self._unmeasured = 0
        if input_tokens:
            self._rate = min(1, max(_MIN_RATE, input_tokens / self._bytes))

    def plan_cut(self, limit: int, note: Callable[[Counter[str], int], str]) -> ContextCut | None:
        """Return a cut to well under `limit` tokens, if there is one. `note` is given a size in bytes."""
        room = (limit - self.least_tokens) / max(self._rate, _DENSE_RATE if self._unmeasured else 0)
        if room < 2 * _FRAMING_BYTES + _SHORTEST_RESULT:
            return None
        starts = list(self._cut_points())
        kept, used, longest = len(self._recent), 0, None
        for start in reversed(starts):
            used += sum(size_of(each) for each in self._recent[start:kept] if each is not self._objective)
            if used > room * _KEPT_SHARE:
                break
            kept = start
        if kept == len(self._recent) and starts:
            longest = _longest_that_fits(self._recent[starts[-1] :], room * (1 - 2 * _NOTE_SHARE))
            kept = starts[-1] if longest else kept
        text = note(self.calls_left_out + _calls_in(self._recent[:kept]), int(room * _NOTE_SHARE))
        return ContextCut(kept, text, longest, limit)

    def apply(self, cut: ContextCut) -> None:
        self.calls_left_out += _calls_in(self._recent[: cut.dropped])
        self._recent = [_shortened(each, cut.longest_result) for each in self._recent[cut.dropped :]]
        is_kept = any(each is self._objective for each in self._recent)
        self._head = [*([] if is_kept else [self._objective]), Prompt(cut.note)]
        self._bytes = self._fixed + sum(map(size_of, self.messages))
        self._unmeasured = min(self._unmeasured, sum(map(size_of, self._recent)))
        if cut.refused:
            self.refused_above = cut.limit

    def _cut_points(self) -> Iterator[int]:
        """Yield the indices where a cut may fall, which is never between a call and its result."""
        return (index for index, each in enumerate(self._recent) if not isinstance(each, ToolResult))


def _calls_in(messages: list[Message]) -> Counter[str]:
    return Counter(call.name for each in messages if isinstance(each, ModelReply) for call in each.calls)


def _longest_that_fits(exchange: list[Message], room: float) -> int | None:
    """Return how many characters each result may keep for the exchange to fit, or None."""
    longest = max([_SHORTEST_RESULT, *(len(each.text) for each in exchange)])
    while sum(size_of(_shortened(each, longest)) for each in exchange) > room:
        longest = longest * 3 // 4
        if longest < _SHORTEST_RESULT:
            return None
    return longest


def _shortened(message: Message, longest: int | None) -> Message:
    if longest is None or not isinstance(message, ToolResult) or len(message.text) <= longest:
        return message
    gap = "\n[The middle is left out to fit the context. Ask for less at a time.]\n"
    return replace(message, text=message.text[: longest // 2] + gap + message.text[-longest // 2 :])
