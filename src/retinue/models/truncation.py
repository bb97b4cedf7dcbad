"""Notices a server that drops part of a long prompt and answers all the same.

There is no tokenizer here, but a word takes at least one token, so words give a floor for the server's count.
"""

import re
from collections.abc import Iterable

from retinue.core.ports.models import Completion, ModelRequest
from retinue.core.runs.transcript import Message, Prompt
from retinue.models.limits import COUNT_TOLERANCE, SMALLEST_WINDOW

_WORD = re.compile(r"[^\W_]+")


class TruncationCheck:
    def __init__(self, *, counts_alike: bool) -> None:
        """`counts_alike` says that one server counts every request, so that its counts can be compared."""
        self._counts_alike = counts_alike
        self._messages: list[Message] = []
        self._words = 0
        self._baseline: tuple[int, int] | None = None
        """The words of an earlier request that this one extends, and how many of its tokens must remain."""
        self._reasoning = 0
        """The most tokens of reasoning in the last reply, which a chat template may drop later."""
        self.largest = 0
        """The longest prompt that the server is known to take, in tokens."""

    def least_tokens(self, request: ModelRequest, completion: Completion) -> int | None:
        """Return the least that the request holds if the server counted less, and otherwise None."""
        self._follow(request)
        tokens = completion.tokens
        # Some gateways leave the cached part out of the input.
        count = tokens.input + tokens.cache_read + tokens.cache_write if tokens else 0
        if not tokens or count < SMALLEST_WINDOW:
            return None
        self.largest = max(self.largest, tokens.input)
        least = self._words
        if self._baseline:
            words, kept = self._baseline
            least = max(least, kept + self._words - words)
        if count < least - COUNT_TOLERANCE:
            self._baseline = None
            return least
        # The baseline stays while little is added, so that many small losses add up.
        if self._counts_alike and (not self._baseline or count > least + COUNT_TOLERANCE):
            self._baseline = self._words, tokens.input - self._reasoning
        self._reasoning = tokens.output if completion.reply.echo else 0
        return None

    def forget(self) -> None:
        """Expect a lower count next time, since something has been left out on purpose."""
        self._baseline = None

    def _follow(self, request: ModelRequest) -> None:
        messages, known = list(request.messages), len(self._messages)
        if not known or messages[:known] != self._messages:
            known, self._words, self._baseline = 0, _words_in([request.system]), None
        for message in messages[known:]:
            self._words += _words_in(
                [message.text, *(call.arguments for call in getattr(message, "calls", ()))]
            )
            if isinstance(message, Prompt):  # Servers drop all reasoning from before a prompt.
                self._baseline = None
        self._messages = messages


def _words_in(texts: Iterable[str]) -> int:
    return sum(len(_WORD.findall(text)) for text in texts)
