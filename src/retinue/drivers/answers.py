"""Typed answers: finding the JSON in an answer, checking it, and asking again when it does not fit."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec

from retinue.core.limits import ANSWER_BRACKETS, ANSWER_RETRIES
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.turns import ProviderFailure
from retinue.core.runs.events import AnswerRejected
from retinue.core.runs.run import Reason, Stop

_NOT_ASKED_AGAIN = "The agent cannot continue a conversation, and asking afresh would repeat its work."
_ERRORS_SHOWN = 5
_ERROR_CHARACTERS = 300
_SCALAR_LINE = r'^[ \t]*(?P<scalar>"(?:[^"\\\n]|\\.)*+"|-?\d[\d.eE+-]*+|true|false|null)[ \t\r]*$'
_TOKEN = re.compile(rf"{_SCALAR_LINE}|(?P<opening>[{{\[])|[}}\]]", re.MULTILINE)
_SURELY_JSON = re.compile(r'\{\s*"|\[\s*["{\[]')
# A subscript, a task list's box and a link's text
_SURELY_PROSE = re.compile(r"(?<=[\w\])])\[|\[ \] |\[\d+\]\(")


class UnfitAnswer(Exception):
    """An answer holds no JSON value that fits the schema. The message says why, in whole sentences."""


async def typed_answer(ctx: RunContext, ask: Callable[[], Awaitable[str]], *, can_ask_again: bool) -> str:
    """Return the JSON text of the first answer that fits the run's schema.

    `ask` continues the run from its history, where each rejection is the agent's next prompt.
    """
    assert ctx.spec.schema
    validator = jsonschema_rs.validator_for(json.loads(ctx.spec.schema), validate_formats=True, offline=True)
    facts = (event.fact for event in ctx.history() if event.run == ctx.run)
    problems = [fact.problem for fact in facts if isinstance(fact, AnswerRejected)]
    while True:
        try:
            return fitting_json(await ask(), validator)
        except UnfitAnswer as unfit:
            problem = ctx.hide_secrets(str(unfit))
        except Stop as stop:
            failure = stop.__cause__
            # An ACP agent says only when it is started again that it cannot load its session.
            if problems and isinstance(failure, ProviderFailure) and failure.code == "unsupported":
                raise Stop(Reason.ANSWER_INVALID, f"{problems[-1]} {_NOT_ASKED_AGAIN}") from stop
            if stop.reason not in (Reason.ANSWER_EMPTY, Reason.ANSWER_TRUNCATED):
                stop.output = None  # Callers parse the output, so it is never anything but the JSON.
                raise
            problem = stop.detail or ""
        if not can_ask_again:
            raise Stop(Reason.ANSWER_INVALID, f"{problem} {_NOT_ASKED_AGAIN}")
        problems.append(problem)
        if len(problems) > ANSWER_RETRIES:
            raise Stop(Reason.ANSWER_INVALID, f"None of {len(problems)} answers fit. The last: {problem}")
        ctx.record(AnswerRejected(problem))


def fitting_json(answer: str, validator: jsonschema_rs.Validator) -> str:
    """Return the answer's JSON value on one line, with its numbers and strings as they were written."""
    try:
        text = _only_value(answer)
        json.loads(text, object_pairs_hook=_refuse_repeated_keys)
        # Unlike `json`, msgspec refuses NaN, a number that overflows and half of a surrogate pair.
        errors = list(islice(validator.iter_errors(msgspec.json.decode(text)), _ERRORS_SHOWN))
    except (ValueError, RecursionError) as error:
        raise UnfitAnswer(f"The answer's JSON is cut short or malformed ({error}).") from None
    if errors:
        raise UnfitAnswer(f"The answer does not fit the schema: {'; '.join(map(_describe, errors))}.")
    return msgspec.json.format(text, indent=-1)


def _only_value(answer: str) -> str:
    answer = answer.removeprefix("\ufeff")
    spans = list(_values(answer))
    # Beside a plain answer, a `[1]` or a `{}` within a sentence is part of that sentence.
    plain = [span for span in spans if _is_plain(answer, *span)]
    values = {answer[start:end] for start, end in plain or spans}
    if not values:
        raise UnfitAnswer("The answer holds no JSON value.")
    if len(values) > 1:
        raise UnfitAnswer(f"The answer holds {len(values)} JSON values, and must hold only one.")
    return values.pop()


def _values(answer: str) -> Iterator[tuple[int, int]]:
    """Yield where each JSON value starts and ends. What lies within other brackets is only a fragment."""
    decoder = json.JSONDecoder()
    position = depth = 0
    for _ in range(ANSWER_BRACKETS):
        token = _TOKEN.search(answer, position)
        if not token:
            if depth:
                raise ValueError("a bracket is never closed")
            return
        start, position = token.start(), token.end()
        if token["scalar"]:
            if not depth:
                yield token.span("scalar")
        elif not token["opening"]:
            depth = max(0, depth - 1)
        elif depth or _SURELY_PROSE.match(answer, start):
            depth += 1
        else:
            try:
                _, position = decoder.raw_decode(answer, start)
            except json.JSONDecodeError:
                if _SURELY_JSON.match(answer, start):
                    raise
                depth += 1
            else:
                yield start, position
    raise UnfitAnswer("The answer holds too much besides one JSON value.")


def _is_plain(answer: str, start: int, end: int) -> bool:
    """Return whether a value has its lines to itself, or holds a string, as brackets in prose seldom do."""
    before, after = answer[answer.rfind("\n", 0, start) + 1 : start], answer[end:].partition("\n")[0]
    return '"' in answer[start:end] or not (before + after).strip()


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise UnfitAnswer(f"The answer has the key {key[:_ERROR_CHARACTERS]!r} twice in one object.")
        seen.add(key)


def _describe(error: jsonschema_rs.ValidationError) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    # A message starts with the value, which may be long.
    return f"${place[:_ERROR_CHARACTERS]}: {error.message[-_ERROR_CHARACTERS:]}"
