"""Which address, key and proxy are used. Only the loopback server is ever contacted."""

import pytest

from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelSettings
from retinue.models.endpoint import endpoint_of
from retinue.models.registry import open_model
from tests.support.model_client import answer
from tests.support.model_server import say

CREDENTIALS = ("authorization", "x-api-key")


def refusal(environ, model="openai:m", **settings):
    opened = open_model(ModelSettings(model, **settings), environ)
    with pytest.raises(UsageError) as raised:
        opened.check()
    return raised.value


def credentials(server):
    return {name: value for name, value in server.requests[-1].headers.items() if name in CREDENTIALS}


def test_each_vendor_gets_its_own_key_in_its_own_header(server):
    answer(server, "anthropic", say("Hi"))
    assert credentials(server) == {"x-api-key": "dummy-anthropic-key"}
    answer(
        server,
        "anthropic",
        say("Hi"),
        environ={"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_AUTH_TOKEN": "t"},
    )
    assert credentials(server) == {"authorization": "Bearer t"}
    answer(server, "openai", say("Hi"))
    assert credentials(server) == {"authorization": "Bearer dummy-openai-key"}


def test_an_alias_with_its_own_address_never_gets_the_vendors_key(server, wire):
    own = {"base_url": f"{server.url}/v1/?version=1", "environ": server.environ | {"MINE": "my-key"}}
    answer(server, wire, say("Hi"), **own)
    assert credentials(server) == {}
    assert server.requests[0].path.endswith("s?version=1")
    answer(server, wire, say("Hi"), api_key_env="MINE", **own)
    assert [value.removeprefix("Bearer ") for value in credentials(server).values()] == ["my-key"]


def test_only_a_vendors_own_server_or_a_named_variable_requires_a_key():
    assert str(refusal({"ANTHROPIC_API_KEY": ""}, "anthropic:m")) == (
        "There is no key for anthropic:m. Set ANTHROPIC_API_KEY."
    )
    assert refusal({}, base_url="http://127.0.0.1/v1", api_key_env="MINE").hint == "Set MINE."
    assert "api_key_env" in refusal({"OPENAI_API_KEY": "k"}, base_url="https://api.openai.com/v1").hint
    assert endpoint_of(ModelSettings("openai:m"), {"OPENAI_BASE_URL": "http://127.0.0.1/v1"}).key is None


@pytest.mark.parametrize(
    "key", ["sk-secret\n", " sk-secret", "sk-secret\r\nx: y", "sk-secret…", "sk-secret\udcff"]
)
def test_a_malformed_key_is_named_and_not_shown(key):
    error = refusal({"OPENAI_API_KEY": key})
    assert error.message.startswith("OPENAI_API_KEY holds ")
    assert "secret" not in str(error)


def test_a_key_in_place_of_its_variables_name_is_not_shown():
    assert "secret" not in str(refusal({}, api_key_env="gsk_secret"))


@pytest.mark.parametrize(
    "url",
    [
        "sk-secret",
        "ftp://secret",
        "http://",
        "http://h:secret",
        "http://[secret",
        "http://a secret",
        "http://a..secret",
        "http://u:secret@h",
    ],
)
def test_a_malformed_address_is_named_and_not_shown(url):
    error = refusal({"OPENAI_BASE_URL": url})
    assert (error.code, error.message.split()[0]) == ("bad_model_url", "OPENAI_BASE_URL")
    assert "secret" not in str(error)


def test_options_cannot_replace_the_conversation():
    assert "`tools`" in refusal({"OPENAI_API_KEY": "k"}, options={"tools": []}).message


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("[::1]", "http://[::1]:11434"),
        ("box.test", "http://box.test:11434"),
        ("https://box.test/ollama/", "https://box.test/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, url):
    assert endpoint_of(ModelSettings("ollama:m"), {"OLLAMA_HOST": host}).url.geturl() == url


@pytest.mark.parametrize(
    ("url", "exempt", "proxied"),
    [
        ("https://a.test", "", True),
        ("https://localhost:8000", "", False),
        ("https://[::1]:8000", "", False),
        ("https://a.test", "*", False),
        ("https://api.a.test", "b.test, .a.test", False),
        ("https://data.test", "a.test", True),
        ("https://a.test:8443", "a.test:8443", False),
        ("https://192.0.2.7", "192.0.2.0/24", False),
    ],
)
def test_no_proxy_exempts_hosts(url, exempt, proxied):
    environ = {"https_proxy": "proxy.test:3128", "NO_PROXY": exempt}
    assert bool(endpoint_of(ModelSettings("openai:m", base_url=url), environ).proxy) == proxied
