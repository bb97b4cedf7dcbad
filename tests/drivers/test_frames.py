"""Whatever a program sends gives a clear failure, or things that the ledger can hold."""

import asyncio
import json
import re
import time
from datetime import datetime
from functools import partial

import msgspec
import pytest
from hypothesis import given, settings

from retinue.core.errors import UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.binding import Binding
from retinue.core.ports.turns import ContinueRequest, DispatchRequest, ProviderFailure, Spent, ToolUse
from retinue.core.runs.run import Stop
from retinue.drivers.external.limits import FRAME_BYTES, STRAY_LINES
from retinue.drivers.opencode.settings import with_settings
from tests.drivers.frames import SESSIONS, Listener, play, turn_of
from tests.drivers.mutations import mutated


def check_turn(provider, frames):
    listener = Listener()
    try:
        binding, answer, _ = asyncio.run(play(provider, frames, listener))
        texts = [binding.reveal(provider), answer]
    except ProviderFailure as failure:
        texts = [failure.message]
    except Stop as stop:
        texts = [stop.detail]
    assert all(isinstance(text, str) and text.encode(errors="ignore").decode() == text for text in texts)
    for heard in listener.heard:
        assert msgspec.json.decode(msgspec.json.encode(heard), type=type(heard)) == heard
    spent = [each for each in listener.heard if isinstance(each, Spent)]
    assert 0 <= sum(each.tokens.input + each.tokens.output for each in spent if each.tokens) < 2**60
    assert 0 <= round(sum(each.cost or 0 for each in spent), 6) < 2**60


@pytest.mark.parametrize("provider", SESSIONS)
def test_odd_values_give_a_clear_failure_or_what_can_be_stored(provider):
    assert asyncio.run(play(provider, turn_of(provider), Listener()))[1] == "Done."

    @settings(max_examples=60)
    @given(mutated(turn_of(provider)))
    def check(frames):
        check_turn(provider, frames)

    check()


def outcome(provider, frames, **request):
    try:
        _, answer, sent = asyncio.run(play(provider, frames, Listener(), **request))
    except ProviderFailure as failure:
        return failure.code, None
    return answer, sent


@pytest.mark.parametrize("provider", ["claude", "other"])
def test_half_a_surrogate_pair_does_not_lose_a_message(provider):
    frames = json.loads(json.dumps(turn_of(provider)).replace("Done.", r"Done \ud83d"))
    assert outcome(provider, frames)[0] == "Done \ufffd"


@pytest.mark.parametrize("count", ["-5", "1.5", '"5"', "1" + "0" * 30])
@pytest.mark.parametrize("provider", ["claude", "codex", "gemini"])
def test_a_count_that_cannot_be_one_is_garbage(provider, count):
    frames = json.loads(re.sub(r'(?<=okens": )5', count, json.dumps(turn_of(provider))))
    assert outcome(provider, frames)[0] == "garbage"


def test_a_call_with_an_id_that_is_no_text_never_reaches_the_gate():
    listener, frames = Listener(), json.loads(json.dumps(turn_of("claude")).replace('"c"', "7"))
    with pytest.raises(ProviderFailure, match="cannot be read"):
        asyncio.run(play("claude", frames, listener))
    assert not any(isinstance(each, ToolUse) for each in listener.heard)


def test_a_second_greeting_is_ignored():
    frames = turn_of("claude")
    assert outcome("claude", [frames[0], *frames])[0] == "Done."


@pytest.mark.parametrize(("listed", "expected"), [(63, "played"), (64, "Done.")])
def test_a_full_list_of_covered_messages_may_leave_ours_out(listed, expected):
    frames = turn_of("claude")
    frames[-1]["user_message_uuids"] = [str(number) for number in range(listed)]
    assert outcome("claude", frames)[0] == expected


def test_arguments_that_cannot_be_read_do_not_end_a_turn_of_codex():
    listener, frames = Listener(), turn_of("codex")
    frames[8]["hook"] |= {"tool_name": "view_image", "tool_input": {"path": 7}}
    assert asyncio.run(play("codex", frames, listener))[1] == "Done."
    assert not any(isinstance(each, ToolUse) for each in listener.heard)


@pytest.mark.parametrize(
    ("cause", "code"),
    [
        ("flexUnavailable", "unavailable"),
        ("policyCapacityUnavailable", "unavailable"),
        ("projectSpendLimitExceeded", "no_credit"),
        ("usageLimitExceeded", "quota"),
        ("badRequest", "rejected"),
    ],
)
def test_codexs_errors_are_told_apart(cause, code):
    frames = turn_of("codex")
    frames[-1]["params"]["turn"] = {"status": "failed", "error": {"message": "No.", "codexErrorInfo": cause}}
    assert outcome("codex", frames)[0] == code


def failure_of(provider, frames):
    with pytest.raises(ProviderFailure) as raised:
        asyncio.run(play(provider, frames, Listener()))
    return raised.value


@pytest.mark.parametrize(("seconds", "code"), [(60, "played"), (61, "quota")])
def test_a_retry_that_is_far_off_ends_the_turn_at_once(seconds, code):
    frames = turn_of("claude")[:3]
    frames[-1] |= {"error_status": 429, "retry_delay_ms": seconds * 1000}
    failure = failure_of("claude", frames)
    assert failure.code == code
    assert code == "played" or failure.resets_at == pytest.approx(time.time() + seconds, abs=30)


def test_codex_is_not_left_to_wait_for_a_reset_that_it_does_not_name(monkeypatch):
    monkeypatch.setattr("tests.drivers.frames.DispatchRequest", partial(DispatchRequest, patience=0))
    frames = turn_of("codex")[:6]
    frames[-1]["params"]["error"]["codexErrorInfo"] = {"responseStreamDisconnected": {"httpStatusCode": 429}}
    assert failure_of("codex", frames).code == "quota"


@pytest.mark.parametrize(
    ("said", "moment"), [("Jan 9th, 2031 12:05 AM", (9, 0, 6)), ("Jan 22nd, 2031 12:59 PM", (22, 13, 0))]
)
def test_without_a_snapshot_codexs_reset_is_read_from_its_message(said, moment):
    frames, message = turn_of("codex"), f"You have hit your usage limit. Try again at {said}."
    error = {"message": message, "codexErrorInfo": "usageLimitExceeded"}
    frames[-1]["params"]["turn"] = {"status": "failed", "error": error}
    assert failure_of("codex", frames).resets_at == datetime(2031, 1, *moment).timestamp()


def test_an_agent_of_another_version_of_acp_is_not_given_the_prompt():
    frames = turn_of("other")
    frames[0]["result"]["protocolVersion"] = 2
    assert outcome("other", frames)[0] == "unsupported"


def test_an_acp_error_of_the_wrong_shape_is_garbage():
    assert outcome("other", [{"id": 0, "error": "No."}, *turn_of("other")])[0] == "garbage"


def test_an_acp_agent_that_can_only_resume_a_session_is_continued(tmp_path):
    frames = turn_of("other")
    request = ContinueRequest(
        root=tmp_path, folder=tmp_path, policy=DEFAULT_POLICY, binding=Binding("other", "s")
    )
    assert outcome("other", frames, request=request)[0] == "unsupported"
    frames[0]["result"]["agentCapabilities"] = {"sessionCapabilities": {"resume": {}}}
    answer, sent = outcome("other", frames, request=request)
    assert (answer, sent[1]["method"], sent[1]["params"]["sessionId"]) == ("Done.", "session/resume", "s")


@pytest.mark.parametrize("theirs", ["{", "[]", '{"agent": 7}'])
def test_settings_for_opencode_that_cannot_be_joined_are_named(theirs):
    with pytest.raises(UsageError, match="OPENCODE_CONFIG_CONTENT cannot be read"):
        with_settings({"OPENCODE_CONFIG_CONTENT": theirs}, {"agent": {}})


@pytest.mark.parametrize(("beyond", "strays", "long"), [(0, "Done.", "Done."), (1, "garbage", "flood")])
def test_stray_lines_and_a_long_message_are_taken_up_to_their_limits(beyond, strays, long):
    assert outcome("claude", [b"noise"] * (STRAY_LINES + beyond) + turn_of("claude"))[0] == strays
    assert outcome("claude", [b"{}".ljust(FRAME_BYTES + beyond), *turn_of("claude")])[0] == long
