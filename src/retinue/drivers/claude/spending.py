"""Claude Code's usage. Each request is charged as it ends, and the turn's total makes up the difference."""

from collections.abc import Callable, Sequence

from retinue.core.models import Price, cost_of
from retinue.core.turns import Spent
from retinue.core.usage import Tokens
from retinue.system.jsonrpc import Message

_NONE = Tokens(0, 0)


class Spending:
    def __init__(self, prices: Callable[[str], Sequence[Price]]) -> None:
        self._prices = prices
        self._tokens = _NONE
        self._cost = 0.0

    def of_request(self, model: str, usage: Message, stop_reason: str | None = None) -> Spent:
        """The total follows the last one at once, so that one needs no price list."""
        read, written = (usage.get(f"cache_{name}_input_tokens") or 0 for name in ("read", "creation"))
        tokens = Tokens(
            (usage.get("input_tokens") or 0) + read + written, usage.get("output_tokens") or 0, read, written
        )
        cost = (
            0.0 if stop_reason == "end_turn" else cost_of(tokens, self._prices(f"anthropic:{model}")) or 0.0
        )
        self._tokens, self._cost = self._tokens + tokens, self._cost + cost
        return Spent(tokens, cost, asks_again=stop_reason in ("tool_use", "max_tokens"))

    def of_result(self, result: Message) -> Spent | None:
        """It adds side requests and subagents, and has the real prices."""
        total, cost = _NONE, 0.0
        for usage in (result.get("model_usage_since_last_result") or {}).values():
            read, written = usage["cacheReadInputTokens"], usage["cacheCreationInputTokens"]
            total += Tokens(usage["inputTokens"] + read + written, usage["outputTokens"], read, written)
            cost += usage["costUSD"]
        # A request that was cut off is missing from the total, and was spent all the same.
        rest = Spent(total.beyond(self._tokens), round(cost - self._cost, 9) if cost else 0.0, turns=0)
        self._tokens, self._cost = _NONE, 0.0
        return rest if rest.cost or rest.tokens != _NONE else None
