"""Servers that drop the start of a long prompt without saying so."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.ports.models import Completion, ModelRequest
from retinue.core.runs.transcript import Echo, ModelReply, Prompt, ToolResult
from retinue.core.runs.usage import Tokens
from retinue.models.truncation import TruncationCheck
from tests.support.model_client import answer, failure
from tests.support.model_server import say, turn

LONG = Prompt("word " * 9000)


def test_a_count_that_cannot_cover_the_prompt_is_a_failure(server, wire):
    failed = failure(server, wire, say("Hi", usage=(4096, 1)), LONG)
    assert (failed.kind, failed.window) == ("context", 4096)
    assert "it read 4,096 tokens of at least 9,002" in failed.message


@pytest.mark.parametrize(
    ("step", "prompt", "settings"),
    [
        (say("Hi", usage=(9100, 1)), LONG, {}),
        (say("Hi", usage=(1, 1)), LONG, {}),
        (say("Hi", usage=None), LONG, {}),
        (turn("Hi", usage=(2000, 1), cached=7100), LONG, {}),
        (say("Hi", usage=(2000, 1)), Prompt(" " * 90_000 + "=" * 90_000), {}),
        (say("Hi", usage=(4096, 1)), LONG, {"context_window": 20_000}),
    ],
)
def test_a_count_that_proves_nothing_is_accepted(server, step, prompt, settings):
    assert answer(server, "openai-chat", step, prompt, **settings).reply.text == "Hi"


def first_alarm(steps, window, *, keeps_reasoning=True):
    """The true size at which a conversation is first found to be truncated. A word is two tokens."""
    check, messages, size, earlier, last = TruncationCheck(counts_alike=True), [Prompt("Go.")], 2000, 0, 0
    for words, reasoning, is_prompt in steps:
        reply = ModelReply(echo=Echo("m", []) if reasoning else None)
        whole = size + last + earlier * keeps_reasoning
        completion = Completion(reply, Tokens(min(whole, window), reasoning + 1))
        if check.least_tokens(ModelRequest("", [], messages), completion):
            return whole
        messages += [reply, Prompt("a " * words) if is_prompt else ToolResult("1", "a " * words)]
        size += 2 * words
        earlier, last = (0, 0) if is_prompt else (earlier + last, reasoning)
    return None


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 9000), st.booleans())), st.booleans())
def test_a_server_that_drops_only_reasoning_raises_no_alarm(steps, keeps_reasoning):
    assert first_alarm(steps, 10**9, keeps_reasoning=keeps_reasoning) is None


@pytest.mark.parametrize("words", [20, 300, 1000])
def test_a_count_that_stops_growing_is_noticed_soon(words):
    assert 32_000 < first_alarm([(words, 0, False)] * 1000, 32_000) < 32_000 + max(1200, 4 * words)


def test_a_run_keeps_to_the_window_of_a_server_that_truncates_and_uses_no_blind_reply(project):
    for number in range(16):
        project.write(f"{number}", f"note {number}\n" + "ab " * 1200)

    def reply(request):
        if (size := len(request.raw) // 3) > 9000:
            return say("What was the task?", usage=(7000, 10))
        step = int(re.search(r"note (\d+)", request.results[-1])[1]) + 1 if request.results else 0
        calls = [("read", {"path": str(step)})] if step < 16 else []
        return turn("" if calls else "Done.", calls, usage=(size, 10))

    project.server.script = reply
    assert project.json("ask", "scout", "Read.")["output"] == "Done."
    assert sum(len(request.raw) // 3 > 9000 for request in project.server.requests) == 1
