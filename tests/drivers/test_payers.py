"""Whether a program pays with its login or with a key."""

import json

import pytest

from retinue.core.errors import UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.turns import DispatchRequest
from retinue.core.settings.providers import ProviderSettings
from retinue.drivers.claude.setup import ClaudeSetup
from retinue.drivers.codex.setup import CodexSetup
from retinue.drivers.external.gateway import ModelGateway
from retinue.drivers.gemini.setup import GeminiSetup
from retinue.drivers.opencode.setup import OpencodeSetup
from retinue.drivers.registry import profiles
from tests.support.agents import install, script, turns
from tests.support.logins import sign_in, stand_in_for_vendors
from tests.support.model_server import say

SETUPS = {"claude": ClaudeSetup, "codex": CodexSetup, "gemini": GeminiSetup, "opencode": OpencodeSetup}
KEYS = {"claude": "dummy-anthropic-key", "codex": "dummy-openai-key"}


def paid_with(project, provider):
    """Ask, and return the host and the credential of the request."""
    project.server.script = script(say("Done."))
    project.run("ask", provider, "Go.")
    headers = turns(project)[-1].headers
    (sent,) = filter(None, map(headers.get, ("x-api-key", "authorization")))
    return headers["host"].partition(":")[0], sent.removeprefix("Bearer ")


def prepared(project, provider, *, auth=None, trusted=False):
    profile = profiles({provider: ProviderSettings(auth=auth)})[provider]
    request = DispatchRequest(
        root=project.root, folder=project.home / "private", policy=DEFAULT_POLICY, trusted=trusted
    )
    gateway = ModelGateway({}, str)
    setup = SETUPS[provider](profile, request, project.environ, gateway, lambda _: None)
    try:
        setup.prepare()
    finally:
        gateway.close()
    return setup


@pytest.mark.parametrize("confine", ["true", "false"])
@pytest.mark.parametrize("provider", KEYS)
def test_a_login_pays_though_a_key_is_set_unless_the_user_chooses_the_key(project, provider, confine):
    install(project, provider)
    token = sign_in(project, provider)
    project.configure(table := f"[providers.{provider}]\nconfine = {confine}\n")
    assert paid_with(project, provider)[1] == token
    assert project.json("providers", provider)[0]["payer"] == "login"
    project.configure(f'{table}auth = "key"')
    assert paid_with(project, provider)[1] == KEYS[provider]


def test_a_login_never_goes_to_a_server_that_is_set_for_a_key(project):
    install(project, "claude")
    token = sign_in(project, "claude")
    project.environ["ANTHROPIC_BASE_URL"] = project.server.url
    assert paid_with(project, "claude") == ("127.0.0.1", KEYS["claude"])
    for confine in ("true", "false"):
        project.configure(f'[providers.claude]\nauth = "login"\nconfine = {confine}')
        assert paid_with(project, "claude") == ("api.anthropic.com", token)


def test_a_key_keeps_what_its_organization_was_last_known_to_deny(project):
    install(project, "claude")
    stand_in_for_vendors(project)
    del project.environ["ANTHROPIC_BASE_URL"]
    project.write(project.home / ".claude/remote-settings.json", '{"permissions": {"deny": ["WebFetch"]}}')
    assert paid_with(project, "claude") == ("api.anthropic.com", KEYS["claude"])
    offered = {tool["name"] for tool in json.loads(turns(project)[-1].raw)["tools"]}
    assert "Read" in offered and "WebFetch" not in offered


def test_a_login_never_goes_to_a_server_that_a_trusted_repository_sets(project):
    sign_in(project, "claude")
    project.write(".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://models.example"}}')
    assert prepared(project, "claude").payer == "login"
    assert prepared(project, "claude", trusted=True).payer == "key"
    with pytest.raises(UsageError, match="a key or a server"):
        prepared(project, "claude", trusted=True, auth="login")


@pytest.mark.parametrize(("name", "confine"), [("CODEX_API_KEY", "true"), ("OPENAI_API_KEY", "false")])
def test_codex_needs_only_a_key_in_the_environment(project, name, confine):
    install(project, "codex")
    stand_in_for_vendors(project)
    project.write(project.home / ".codex/config.toml", "[features]\nplugins = false\n")
    del project.environ["OPENAI_API_KEY"], project.environ["OPENAI_BASE_URL"]
    project.environ[name] = "dummy-only-key"
    project.configure(f"[providers.codex]\nconfine = {confine}")
    assert paid_with(project, "codex") == ("api.openai.com", "dummy-only-key")


@pytest.mark.parametrize("provider", KEYS)
def test_a_logins_identity_is_its_account_and_outlasts_a_refresh(project, provider):
    identities = []
    for account, token in (("first", "1"), ("first", "2"), ("second", "2")):
        sign_in(project, provider, account, token)
        identities.append(prepared(project, provider).identity)
    assert identities[0] == identities[1] != identities[2]


@pytest.mark.parametrize("provider", SETUPS)
def test_a_way_to_pay_that_is_chosen_and_missing_is_refused(project, provider):
    with pytest.raises(UsageError, match="finds no login"):
        prepared(project, provider, auth="login")


def test_gemini_pays_as_its_settings_say_unless_the_user_chooses(project):
    project.environ["GEMINI_API_KEY"] = "dummy-gemini-key"
    project.write(project.home / ".gemini/oauth_creds.json", '{"access_token": "made-up-access-1"}')
    project.write(project.home / ".gemini/google_accounts.json", '{"active": "a@example.invalid"}')
    for own, auth, payer, method in (
        ("oauth-personal", None, "login", "oauth-personal"),
        ("oauth-personal", "key", "key", "gemini-api-key"),
        ("gemini-api-key", None, "key", "gemini-api-key"),
        ("gemini-api-key", "login", "login", "oauth-personal"),
    ):
        settings = {"security": {"auth": {"selectedType": own}}}
        project.write(project.home / ".gemini/settings.json", json.dumps(settings))
        setup = prepared(project, "gemini", auth=auth)
        private = json.loads((setup.folder / ".gemini/settings.json").read_text())
        assert (setup.payer, private["security"]["auth"]["selectedType"]) == (payer, method)
        assert (setup.identity == "a@example.invalid") == (payer == "login")


def test_opencode_pays_as_its_models_provider_does(project):
    logins = {"openai": {"type": "oauth", "access": "made-up-access-1", "accountId": "first"}}
    project.write(project.home / ".local/share/opencode/auth.json", json.dumps(logins))
    local = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": project.server.url}}
    for model, auth, payer in (
        ("openai/m", None, "login"),
        ("openai/m", "key", "key"),
        ("anthropic/m", None, "key"),
        ("local/m", None, "free"),
    ):
        settings = {"model": model, "provider": {"local": local}}
        project.write(project.home / ".config/opencode/opencode.json", json.dumps(settings))
        setup = prepared(project, "opencode", auth=auth)
        assert (setup.payer, "chatgpt.com" in setup.hosts) == (payer, auth is None)


def test_codex_on_a_server_that_is_sent_no_key_is_free(project):
    server = f'[model_providers.own]\nbase_url = "{project.server.url}"\n'
    for line, payer in (("", "free"), ('env_key = "OPENAI_API_KEY"', "key")):
        project.write(project.home / ".codex/config.toml", f'model_provider = "own"\n{server}{line}')
        assert prepared(project, "codex").payer == payer
