import json
import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price

from retinue.core.ports.models import ModelSettings, Price, cost_of
from retinue.core.runs.usage import Tokens
from retinue.models.prices import prices_of
from tests.support.model_server import events

SONNET = ModelSettings("anthropic:claude-sonnet-4-5")
COUNTS = {"prompt_tokens": 1000, "completion_tokens": 100}


def test_a_price_in_the_settings_wins_and_a_model_on_this_machine_is_free(tmp_path):
    assert prices_of(ModelSettings("ollama:m", price=Price(1, 2)), tmp_path) == (Price(1, 2),)
    for name in ("ollama:m", "local:m"):
        assert prices_of(ModelSettings(name), tmp_path) == (Price(0, 0),)


@pytest.mark.parametrize("size", [1000, 200_000, 200_001, 300_000])
@pytest.mark.parametrize(
    ("name", "vendor"),
    [(SONNET.model, "anthropic"), ("openai-chat:gpt-5.5", "openai"), ("gemini:gemini-2.5-pro", "google")],
)
def test_costs_agree_with_the_library_in_every_tier(prices, name, vendor, size):
    usage = Usage(input_tokens=size, output_tokens=50, cache_read_tokens=400, cache_write_tokens=100)
    expected = calc_price(usage, name.partition(":")[2], provider_id=vendor).total_price
    cost = cost_of(Tokens(size, 50, 400, 100), prices_of(ModelSettings(name), prices.parent))
    assert cost == pytest.approx(float(expected))


def test_a_known_address_decides_whose_prices_apply(tmp_path):
    hosted = ModelSettings("openai-chat:llama-3.1-8b-instant", base_url="https://api.groq.com/openai/v1")
    assert (
        prices_of(hosted, tmp_path) == prices_of(ModelSettings("groq:llama-3.1-8b-instant"), tmp_path) != ()
    )
    assert prices_of(ModelSettings(hosted.model), tmp_path) == ()


def test_a_gateway_gets_the_makers_price_for_a_model_that_only_its_maker_can_serve(prices):
    def price(name):
        return prices_of(ModelSettings(name), prices.parent)

    assert price("openai-chat:anthropic/claude-opus-5-6") == price("anthropic:claude-opus-5-6") != ()
    assert price("anthropic:gpt-5.5") == price("openai:gpt-5.5") != ()
    assert price("openai-chat:deepseek-chat") == () != price("deepseek:deepseek-chat")


@pytest.mark.parametrize(
    ("name", "options", "factor"),
    [
        ("openai:gpt-5.5", {"service_tier": "priority"}, 2.5),
        ("openai:gpt-5.5", {"service_tier": "flex"}, 0.5),
        ("openai:gpt-5.5", {"service_tier": "auto"}, 1),
        ("openai:gpt-5.5", {"service_tier": "ultrafast"}, None),
        ("anthropic:claude-opus-5-6", {"speed": "fast"}, 2),
    ],
)
def test_a_faster_or_slower_service_has_its_own_rates_or_unknown_ones(prices, name, options, factor):
    standard, chosen = (
        cost_of(Tokens(1000, 100), prices_of(ModelSettings(name, options=each), prices.parent))
        for each in ({}, options)
    )
    assert chosen == (factor and pytest.approx(standard * factor))


def test_the_tier_that_served_a_request_overrules_the_one_that_was_asked_for(prices):
    plain = ModelSettings("openai:gpt-5.5")
    urgent = ModelSettings(plain.model, options={"service_tier": "priority"})
    assert prices_of(urgent, prices.parent, served_at="default") == prices_of(plain, prices.parent)
    assert prices_of(plain, prices.parent, served_at="priority") == prices_of(urgent, prices.parent)


@pytest.mark.parametrize(
    ("name", "environ", "maker", "factor"),
    [
        ("azure:gpt-5.5", {}, "openai", 1),
        ("bedrock:global.anthropic.claude-opus-5-6", {}, "anthropic", 1),
        (
            "bedrock:arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-5-6",
            {},
            "anthropic",
            1.1,
        ),
        ("vertex:claude-opus-5-6", {}, "anthropic", 1),
        ("vertex:claude-opus-5-6", {"CLOUD_ML_REGION": "us-east5"}, "anthropic", 1.1),
    ],
)
def test_a_cloud_charges_the_makers_price_and_more_for_one_region(prices, name, environ, maker, factor):
    tokens = Tokens(1000, 100, 300, 200)
    own = ModelSettings("openai:gpt-5.5" if maker == "openai" else "anthropic:claude-opus-5-6")
    expected = factor * cost_of(tokens, prices_of(own, prices.parent))
    assert cost_of(tokens, prices_of(ModelSettings(name), prices.parent, environ)) == pytest.approx(expected)


def test_a_second_look_up_imports_nothing_slow_even_for_an_unknown_model(tmp_path):
    known, unknown = prices_of(SONNET, tmp_path), prices_of(ModelSettings("openai:unheard-of"), tmp_path)
    program = f"""
import pathlib, sys
from retinue.models.prices import ModelSettings, prices_of
names = ({SONNET.model!r}, "openai:unheard-of")
print([prices_of(ModelSettings(name), pathlib.Path(sys.argv[1])) for name in names])
print("genai_prices" in sys.modules or "importlib.metadata" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert output == f"{[known, unknown]}\nFalse\n"


@pytest.mark.parametrize("change", [{"library": "an older one"}, {"until": 1.0}, {"prices": "damaged"}])
def test_an_outdated_or_damaged_answer_is_looked_up_again(tmp_path, change):
    expected = prices_of(SONNET, tmp_path)
    [kept] = tmp_path.glob("prices/*")
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"prices": []} | change))
    assert prices_of(SONNET, tmp_path) == expected != ()


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert prices_of(SONNET, tmp_path / "file") == prices_of(SONNET, tmp_path)


def test_a_look_up_that_takes_too_long_gives_an_unknown_price_and_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("retinue.models.prices.PRICE_LIST_SECONDS", 0)
    assert (prices_of(SONNET, tmp_path), list(tmp_path.iterdir())) == ((), [])


@pytest.mark.parametrize(
    ("model", "reply", "cost"),
    [
        ("openai-chat:gpt-5.5", {"service_tier": "priority", "usage": COUNTS}, 0.02),
        ("routed", {"usage": COUNTS | {"cost": 1}}, 1),
    ],
)
def test_a_run_is_charged_at_the_tier_or_the_cost_that_the_reply_names(project, model, reply, cost):
    project.configure(f'[models.routed]\nmodel = "openrouter:a/b"\nbase_url = "{project.server.url}/v1"')
    choice = {"delta": {"content": "Hi"}, "finish_reason": "stop"}
    project.server.script = [events({"choices": [choice], **reply})]
    assert project.json("ask", "scout", "Go.", "--model", model)["usage"]["cost"] == pytest.approx(cost)
