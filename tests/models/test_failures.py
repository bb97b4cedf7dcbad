import json
import math
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.ports.models import ModelSettings
from retinue.models.endpoint import endpoint_of
from retinue.models.failures import Refusal
from retinue.models.limits import RETRY_AFTER_SECONDS
from tests.drivers.mutations import mutated
from tests.support.model_client import failure
from tests.support.model_server import error, events, hang, raw


@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [
        *((error(status), "transient", f"HTTP {status}") for status in (408, 409, 500, 503, 529)),
        (error(429), "quota", "HTTP 429"),
        (events({"error": {"code": "rate_limit_exceeded"}}), "quota", "rate limit"),
        (error(429, "Request too large for m on tokens per min (TPM): Limit 30000"), "context", "too long"),
        (error(429, "Tokens per minute: reduce the length of your prompts"), "quota", "Try again"),
        (
            error(429, "You exceeded your current quota", code="insufficient_quota"),
            "credit",
            "no credit",
        ),
        (error(400, "Your credit balance is too low"), "credit", "no credit"),
        (error(400, "prompt is too long: 210000 tokens > 200000 maximum"), "context", "210000"),
        (error(400, "Too much", code="context_length_exceeded"), "context", "too long"),
        (error(500, "the request exceeds the available context size"), "context", "too long"),
        (error(400, headers={"x-should-retry": "true"}), "transient", "HTTP 400"),
        (events({"error": {"code": "data_residency_mismatch"}}), "rejected", "refused the request"),
        (error(413), "context", "too long"),
        (error(401, "invalid x-api-key"), "auth", "_API_KEY"),
        (error(400, "API key not valid. Please pass a valid API key."), "auth", "_API_KEY"),
        (error(404, "model: m"), "rejected", "does not know the model `m`"),
        (error(400, "No", code="model_not_found"), "rejected", "does not know the model `m`"),
        (error(400, "temperature: out of range"), "rejected", "temperature: out of range"),
        (raw("404 page not found", status=404), "rejected", "usually ends in /v1"),
        (raw("<html><title>Bad Gateway</title>", status=502), "transient", "HTML page titled Bad Gateway"),
        (raw('[{"error": {"code": 400, "message": "In a list"}}]', status=400), "rejected", ": In a list."),
        (raw('{"error": "Plain"}', status=400), "rejected", ": Plain."),
        (raw(status=400), "rejected", "refused the request (HTTP 400). Check"),
    ],
)
def test_a_refusal_says_whether_to_try_again_and_why(server, wire, step, kind, words):
    failed = failure(server, wire, step)
    assert failed.kind == kind
    assert words in failed.message
    assert failed.message.startswith(server.url.removeprefix("http://"))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"Retry-After": "7"}, 7),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"x-should-retry": "false"}, math.inf),
        ({"retry-after": "18000", "x-should-retry": "false"}, 18000),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0.5s"}, 360.5),
        ({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "6m0s"}, None),
        ({"anthropic-ratelimit-unified-status": "allowed", "anthropic-ratelimit-unified-reset": "9e9"}, None),
        ({"retry-after": "inf"}, RETRY_AFTER_SECONDS),
        *(({"retry-after": odd}, None) for odd in ("soon", "-1", "nan")),
    ],
)
def test_retry_after_is_read_in_each_form(server, headers, seconds):
    assert failure(server, "openai", error(429, headers=headers)).retry_after == seconds


def test_retry_after_may_be_a_date(server):
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert failure(server, "openai", error(503, headers=headers)).retry_after == pytest.approx(3600, abs=120)


@pytest.mark.parametrize(
    "named",
    [
        lambda at: ({"anthropic-ratelimit-unified-reset": at}, {}),
        lambda at: ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": at * 1000}, {}),
        lambda at: (
            {
                "anthropic-ratelimit-tokens-remaining": 0,
                "anthropic-ratelimit-tokens-reset": datetime.fromtimestamp(at, UTC).isoformat(),
            },
            {},
        ),
        lambda at: ({}, {"type": "usage_limit_reached", "resets_at": at}),
        lambda _: ({}, {"details": [{"violations": []}, {"retryDelay": "3600s"}]}),
        lambda _: ({}, {"message": "Rate limit reached. Please try again in 59m59.9s."}),
    ],
)
def test_each_vendors_way_to_name_a_reset_is_read(server, named):
    headers, fields = named(int(time.time()) + 3600)
    step = raw(json.dumps({"error": {"message": "Slow down"} | fields}), status=429, headers=headers)
    failed = failure(server, "openai", step)
    assert (failed.kind, failed.retry_after) == ("quota", pytest.approx(3600, abs=120))


@pytest.mark.parametrize("text", ["Corrupted thought signature.", "Invalid `signature` in `thinking` block"])
def test_a_signature_that_no_longer_holds_is_recognised(text):
    assert Refusal({"error": {"message": text}}, 400).concerns_echo


def test_a_key_that_the_server_repeats_is_not_shown(server):
    failed = failure(server, "openai", error(401, "Incorrect API key provided: dummy-openai-key."))
    assert failed.message.endswith("provided: [key]. Check OPENAI_API_KEY and what it may use.")


def test_a_server_that_wants_a_key_and_got_none_says_how_to_give_one(server):
    assert "Set api_key_env" in failure(server, "openai", error(401), base_url=f"{server.url}/v1").message


def test_an_endless_error_is_cut_short(server):
    failed = failure(server, "openai", hang(raw("x" * 1_000_000, status=500)))
    assert (failed.kind, len(failed.message) < 700) == ("transient", True)


ERROR = {"error": {"type": "t", "code": 400, "message": "m", "detail": "d", "metadata": {"raw": "r"}}}


@given(mutated([ERROR]), st.sampled_from([None, 400, 429, 500]))
def test_an_error_with_odd_values_is_still_one_short_printable_line(body, status):
    endpoint = endpoint_of(ModelSettings("ollama:m"), {})
    message = Refusal(json.dumps(body).encode(), status).failure(endpoint).message
    assert message.isprintable() and len(message) < 800


def test_a_server_that_wants_no_further_try_gets_none_and_the_run_can_be_resumed(project):
    project.server.script = [error(503, "Not now", headers={"x-should-retry": "false"})]
    run = project.json("ask", "scout", "Go.", code=4)
    assert (run["reason"], len(project.server.requests)) == ("interrupted", 1)
    assert run["detail"].endswith("Not now. Try again later.")
