"""Keys stay outside the sandbox, and a login stays in step with the user's own."""

import asyncio
import json
import shlex
import sys
from contextlib import closing

import httpx2
import pytest

from retinue.core.ports.models import Price
from retinue.core.runs.usage import Tokens
from retinue.drivers.external.gateway import ModelGateway
from retinue.drivers.external.metering import Meter
from tests.support.agents import PROVIDERS, install, turns
from tests.support.model_server import ModelServer, error, hang, say
from tests.support.sandboxed import ask
from tests.support.waiting import wait_until

KEYS = {
    "claude": ("x-api-key", "dummy-anthropic-key"),
    "codex": ("authorization", "Bearer dummy-openai-key"),
    "gemini": ("x-goog-api-key", "dummy-gemini-key"),
    "opencode": ("authorization", "Bearer dummy-opencode-key"),
}
SPEND = """
import os, sys, urllib.request as web
sys.tracebacklimit = 0
url, key = os.environ["ANTHROPIC_BASE_URL"] + sys.argv[1], os.environ.get("ANTHROPIC_API_KEY", "")
web.urlopen(web.Request(url, b"{}", {"x-api-key": key}))
"""


def whole_ledger(project):
    return b"".join(file.read_bytes() for file in project.state.glob("ledger.db*")).decode("latin-1")


class Accountant:
    """Lets every request through, and keeps the tokens of each."""

    def __init__(self):
        self.charged = {}

    async def admit(self, meter, upstream, *, has_key):
        return lambda: self.charged.setdefault(meter, meter.finish())


def open_gateway():
    gateway = ModelGateway({}, str)
    gateway.accountant = Accountant()
    return gateway


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_vendor_gets_the_key_and_the_run_gets_each_requests_usage(project, provider):
    install(project, provider)
    ask(project, "ls", agent=provider)
    header, key = KEYS[provider]
    assert {request.headers[header] for request in project.server.requests} == {key}
    metered = [event["tokens"] for event in project.events(type="usage_reported")]
    counts = [(each["input"], each["output"]) for each in metered if each["input"]]  # A cost may follow.
    assert counts == [(100, 10)] * len(project.server.requests)
    files = (path for path in project.state.rglob("*") if path.is_file())
    assert [path for path in files if key.split()[-1].encode() in path.read_bytes()] == []


def test_a_command_can_spend_the_key_on_nothing_but_the_model(project):
    install(project, "claude")
    paths = ("/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/organizations/api_keys")
    project.write("spend.py", SPEND)
    line = "; ".join(shlex.join([sys.executable, "spend.py", path]) for path in paths)
    assert ask(project, line, agent="claude")[0].count("403") == len(paths)


def test_a_reply_is_passed_on_as_it_streams_and_ends_when_the_program_hangs_up():
    async def read_the_start(url):
        serving = asyncio.create_task(gateway.serve())
        request = {
            "model": "m",
            "max_tokens": 9,
            "stream": True,
            "messages": [{"role": "user", "content": "?"}],
        }
        client = httpx2.AsyncClient(
            trust_env=False, headers={"anthropic-version": "2023-06-01", "x-api-key": "k"}
        )
        async with client, client.stream("POST", f"{url}/v1/messages", json=request) as response:
            assert "message_start" in await anext(response.aiter_lines())
        await asyncio.to_thread(wait_until, lambda: recorded and not server.clients)
        serving.cancel()

    gateway = open_gateway()
    recorded = gateway.accountant.charged
    with ModelServer([hang(say("A slow answer."))]) as server, closing(gateway):
        asyncio.run(read_the_start(gateway.route(server.url)))
    assert [tokens.input for tokens in recorded.values()] == [100]


def test_a_model_that_cannot_be_reached_is_named(project):
    install(project, "codex")
    settings = project.home / ".codex/config.toml"
    unusable = settings.read_text().replace("http://", "https://")
    settings.write_text(
        unusable.replace("wire_api", "request_max_retries = 0\nstream_max_retries = 0\nwire_api")
    )
    assert "Retinue cannot reach 127.0.0.1" in project.json("ask", "codex", "Go.", code=4)["detail"]


def test_codex_with_a_stored_key_and_its_own_provider(project):
    install(project, "codex")
    project.write(
        project.home / ".codex/config.toml",
        f'model = "gpt-5"\nopenai_base_url = "{project.server.url}/v1"\n[features]\nplugins = false\n',
    )
    login = project.write(project.home / ".codex/auth.json", '{"OPENAI_API_KEY": "dummy-stored-key"}')
    assert "dummy-" not in ask(project, "cat $CODEX_HOME/auth.json", agent="codex")[0]
    assert turns(project)[-1].headers["authorization"] == "Bearer dummy-stored-key"
    assert login.read_text() == '{"OPENAI_API_KEY": "dummy-stored-key"}'


def test_claude_codes_key_helper_runs_outside(project):
    install(project, "claude")
    del project.environ["ANTHROPIC_API_KEY"]
    project.write(project.home / ".secrets/key", "dummy-helper-key\n")
    project.write(project.home / ".claude/settings.json", '{"apiKeyHelper": "cat ~/.secrets/key"}')
    assert "dummy-" not in ask(project, "env; cat ~/.secrets/key", agent="claude")[0]
    assert turns(project)[-1].headers["x-api-key"] == "dummy-helper-key"


def test_a_login_works_stays_out_of_the_record_and_its_refresh_is_passed_on_and_nothing_else(project):
    install(project, "claude")
    del project.environ["ANTHROPIC_API_KEY"]
    tokens = {"accessToken": "made-up-access-1", "refreshToken": "made-up-refresh-1"}
    login = tokens | {"expiresAt": 4102444800000, "scopes": ["user:inference"]}
    real = project.write(project.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    refreshed = login | {"accessToken": "made-up-access-2", "refreshToken": "made-up-refresh-2"}
    project.write(
        "new.json", json.dumps({"claudeAiOauth": refreshed | {"subscriptionType": "x"}, "planted": "x"})
    )
    copy = "$CLAUDE_CONFIG_DIR/.credentials.json"
    ask(project, f"cat {copy}; cp new.json {copy}.new; mv {copy}.new {copy}", agent="claude")
    assert turns(project)[0].headers["authorization"] == "Bearer made-up-access-1"
    assert json.loads(real.read_text()) == {"claudeAiOauth": refreshed}
    assert "made-up-" not in whole_ledger(project)


def test_a_key_in_an_agents_file_never_reaches_the_ledger(project):
    keys = ["sk-ant-api03-" + "Zx9_" * 12, "9f" * 16, "dummy-openai-key"]
    text = "Use {}, or `Bearer {}`, or {}. See commit 0123456789abcdef0123.".format(*keys)
    project.write(project.state / "agents/keyed.md", text)
    project.server.script = [say("Done.")]
    project.run("ask", "keyed", "Go.")
    files = (path for path in project.state.rglob("*") if path.is_file() and path.suffix != ".md")
    content = b"".join(path.read_bytes() for path in files)
    assert [key for key in keys if key.encode() in content] == [] and b"0123456789abcdef0123" in content


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_usage_is_read_however_a_stream_is_cut(size):
    start = {"message": {"model": "m", "usage": {"input_tokens": 9, "cache_read_input_tokens": 2}}}
    events = [start, {"delta": {"text": '"usage": 5'}}, {"usage": {"input_tokens": 0, "output_tokens": 5}}]
    stream = "".join(f"event: x\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events).encode()
    meter = Meter("/v1/messages", b"{}")
    meter.is_stream = True
    for at in range(0, len(stream), size):
        meter.feed(stream[at : at + size])
    assert (meter.finish(), meter.served_by) == (Tokens(11, 5, cache_read=2), "m")


def test_searches_and_an_hour_of_caching_are_billed_on_top_of_the_tokens():
    extras = {"server_tool_use": {"web_search_requests": 3}}
    extras |= {"cache_creation": {"ephemeral_1h_input_tokens": 1_000_000}}
    meter = Meter("/v1/messages", b"{}")
    meter.feed(json.dumps({"usage": {"input_tokens": 1, "output_tokens": 1, **extras}}).encode())
    meter.finish()
    assert meter.surcharge(Price(4, 20, 0.4, 5)) == pytest.approx(0.03 + 3)


def test_a_key_goes_only_where_keys_go_and_an_error_that_quotes_it_is_masked():
    async def post(url):
        serving = asyncio.create_task(gateway.serve())
        headers = {"x-api-key": stand_in, "anthropic-beta": stand_in, "anthropic-version": "2023-06-01"}
        request = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "?"}]}
        async with httpx2.AsyncClient(trust_env=False, headers=headers) as client:
            response = await client.post(f"{url}/v1/messages?key={stand_in}&other={stand_in}", json=request)
        serving.cancel()
        return response.text

    gateway = open_gateway()
    stand_in = gateway.placeholder("dummy-real-key")
    with ModelServer([error(401, "dummy-real-key is wrong")]) as server, closing(gateway):
        assert f"{stand_in} is wrong" in asyncio.run(post(gateway.route(server.url, "dummy-real-key")))
    (sent,) = server.requests
    assert (sent.headers["x-api-key"], sent.headers["anthropic-beta"]) == ("dummy-real-key", stand_in)
    assert sent.path == f"/v1/messages?key=dummy-real-key&other={stand_in}"


def test_an_empty_reply_that_a_crash_left_in_a_conversation_is_not_sent_on():
    async def post(url):
        serving = asyncio.create_task(gateway.serve())
        said = [("user", "Go."), ("assistant", ""), ("user", "Go on.")]
        request = {"model": "m", "messages": [{"role": role, "content": text} for role, text in said]}
        async with httpx2.AsyncClient(trust_env=False) as client:
            response = await client.post(f"{url}/v1/chat/completions", json=request)
        serving.cancel()
        return response.status_code

    with ModelServer([say("Done.")]) as server, closing(gateway := open_gateway()):
        assert asyncio.run(post(gateway.route(server.url))) == 200
    assert server.requests[0].prompts == ["Go.", "Go on."]


def test_other_keys_in_claude_codes_settings_stay_outside_unless_they_are_named(project):
    install(project, "claude")
    own = {"OTHER_API_KEY": "kept-1", "FORGE": "ghp_" + "kept2" * 7, "SHOP_TOKEN": "named", "REGION": "north"}
    project.write(project.home / ".claude/settings.json", json.dumps({"env": own}))
    project.configure('[providers.claude]\nenv = ["SHOP_TOKEN"]')
    (printed,) = ask(project, "echo $OTHER_API_KEY $FORGE $SHOP_TOKEN $REGION", agent="claude")
    assert printed.strip() == "named north"
