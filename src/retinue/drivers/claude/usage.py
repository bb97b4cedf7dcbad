"""Claude Code's usage. Each request is charged as it ends, and the turn's total makes up the difference."""

from collections.abc import Callable, Sequence

from retinue.core.ports.models import Price, cost_of
from retinue.core.ports.turns import Spent
from retinue.core.runs.usage import Tokens
from retinue.models.amounts import count_of, dollars_of
from retinue.system.jsonrpc import Message

_ZERO = Tokens(0, 0)
_REQUEST_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTAL_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def _tokens(usage: Message, names: Sequence[str]) -> Tokens:
    fresh, output, read, written = (count_of(usage.get(name)) for name in names)
    return Tokens(fresh + read + written, output, read, written)


class UsageTracker:
    def __init__(self, prices: Callable[[str], Sequence[Price]]) -> None:
        self._prices = prices
        self._tokens = _ZERO
        self._cost = 0.0

    def add_request(self, model: str, usage: Message, stop_reason: str | None = None) -> Spent:
        """Return one request's usage. The last one is not priced, since the turn's total follows at once."""
        tokens = _tokens(usage, _REQUEST_COUNTS)
        cost = (
            0.0 if stop_reason == "end_turn" else cost_of(tokens, self._prices(f"anthropic:{model}")) or 0.0
        )
        self._tokens, self._cost = self._tokens + tokens, self._cost + cost
        return Spent(tokens, cost, asks_again=stop_reason in ("tool_use", "max_tokens"))

    def finish_turn(self, result: Message) -> Spent | None:
        """Return what the turn's total adds: side requests, subagents and the real prices."""
        total, cost = _ZERO, 0.0
        for usage in (result.get("model_usage_since_last_result") or {}).values():
            total += _tokens(usage, _TOTAL_COUNTS)
            cost += dollars_of(usage["costUSD"])
        # A request that was cut off is missing from the total, but still counts.
        remainder = Spent(total.beyond(self._tokens), round(cost - self._cost, 9) if cost else 0.0, turns=0)
        self._tokens, self._cost = _ZERO, 0.0
        return remainder if remainder.cost or remainder.tokens != _ZERO else None
