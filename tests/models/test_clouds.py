"""Azure, Bedrock and Vertex, on loopback. No credential chain can reach a metadata service or a real host."""

import asyncio
import hmac
import json
import re
import struct
import sys
import time
from base64 import b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote
from zlib import crc32

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelFailure, ModelSettings
from retinue.core.runs.usage import Tokens
from retinue.models.clouds.event_stream import EventStream
from retinue.models.endpoint import endpoint_of, uses_login
from retinue.models.registry import open_model
from tests.support import sandboxed
from tests.support.loopback import serve_http
from tests.support.model_client import closing, request_of
from tests.support.model_replies import reply_to
from tests.support.model_requests import Received
from tests.support.model_server import say
from tests.support.model_steps import frame

CLAUDE = "us.anthropic.claude-sonnet-5-5-v1:0"
AWS_KEYS = {
    "AWS_ACCESS_KEY_ID": "AKIADUMMY",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    "AWS_REGION": "eu-west-1",
}


def aws_message(content, **headers):
    pairs = [(f":{name.replace('_', '-')}".encode(), value.encode()) for name, value in headers.items()]
    head = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in pairs)
    body = json.dumps(content).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + crc32(prelude).to_bytes(4) + head + body
    return message + crc32(message).to_bytes(4)


def aws_event(event):
    content = {"bytes": b64encode(json.dumps(event).encode()).decode(), "p": "abc"}
    return aws_message(content, event_type="chunk", content_type="application/json", message_type="event")


class StandIn(BaseHTTPRequestHandler):
    """Every cloud's model API, and Google's token service."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        cloud, raw = self.server, self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/token":
            return self.send(200, json.dumps({"access_token": "google-token", "expires_in": 3600}).encode())
        wires = {"responses": "openai", "completions": "openai-chat"}
        wire = wires.get(self.path.rpartition("/")[2], "anthropic")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(wire, self.path, headers, raw, {"model": "m"} | json.loads(raw))
        cloud.requests.append(request)
        if refusal := cloud.refusal(request):
            return self.send(refusal[0], json.dumps(refusal[1]).encode())
        whole, events = reply_to(request, say("Hi"))
        if self.path.endswith("response-stream"):
            return self.send(200, cloud.edit(list(map(aws_event, events))))
        is_streamed = request.body.get("stream")
        return self.send(200, b"".join(map(frame, events)) if is_streamed else json.dumps(whole).encode())

    def send(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def cloud(tmp_path):
    with serve_http(StandIn) as server:
        url = server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.refusal, server.edit = [], lambda request: None, b"".join
        addresses = "AZURE_OPENAI_ENDPOINT ANTHROPIC_FOUNDRY_BASE_URL AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
        server.environ = dict.fromkeys([*addresses.split(), "GOOGLE_VERTEX_BASE_URL"], url) | {
            "HOME": str(tmp_path),
            "PATH": str(tmp_path),
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "GCE_METADATA_HOST": url.removeprefix("http://"),
            "GCE_METADATA_IP": url.removeprefix("http://"),
            "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
            "HTTPS_PROXY": url,  # It refuses to tunnel.
        }
        yield server


def ask(cloud, name, environ, *, times=1, between=lambda: None, **settings):
    """The last completion of one client, and the accounts that it named."""

    async def run():
        accounts = set()
        async with closing(open_model(ModelSettings(name, **settings), cloud.environ | environ)) as model:
            await model.start(print)
            for _ in range(times):
                completion = await model.complete(request_of(), lambda text: None)
                accounts.add(model.account)
                between()
        return completion, accounts

    return asyncio.run(run())


def failure(*arguments, **options):
    with pytest.raises(ModelFailure) as raised:
        ask(*arguments, **options)
    return raised.value


def credentials(request):
    return {name: value for name, value in request.headers.items() if re.search("key|authorization", name)}


def needs(module, extra):
    pytest.importorskip(module, reason=f"{module} is missing: install the `{extra}` extra")


BEARER = {"authorization": "Bearer k"}
BEDROCK = {"AWS_BEARER_TOKEN_BEDROCK": "k"}
VERTEX = {"CLOUDSDK_AUTH_ACCESS_TOKEN": "k", "GOOGLE_CLOUD_PROJECT": "p"}
PLACE = "/v1/projects/p/locations/global"


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("name", "environ", "path", "headers", "fields"),
    [
        ("azure:d", {"AZURE_OPENAI_API_KEY": "k"}, "/openai/v1/responses", {"api-key": "k"}, {"model": "d"}),
        ("azure:d", {"AZURE_OPENAI_AD_TOKEN": "k"}, "/openai/v1/responses", BEARER, {"model": "d"}),
        (
            "azure:claude-x",
            {"ANTHROPIC_FOUNDRY_API_KEY": "k", "ANTHROPIC_API_KEY": "other"},
            "/anthropic/v1/messages",
            {"api-key": "k", "x-api-key": "k"},
            {"model": "claude-x"},
        ),
        (
            "bedrock:arn:aws:bedrock:r:1:application-inference-profile/x",
            BEDROCK,
            "/model/arn:aws:bedrock:r:1:application-inference-profile%2Fx/invoke(-with-response-stream)?",
            BEARER,
            {"anthropic_version": "bedrock-2023-05-31"},
        ),
        ("bedrock:openai.x", BEDROCK, "/openai/v1/chat/completions", BEARER, {"model": "openai.x"}),
        (
            "vertex:claude-x@1",
            VERTEX,
            f"{PLACE}/publishers/anthropic/models/claude-x@1:(streamR|r)awPredict",
            BEARER,
            {"anthropic_version": "vertex-2023-10-16"},
        ),
        (
            "vertex:gemini-x",
            VERTEX,
            f"{PLACE}/endpoints/openapi/chat/completions",
            BEARER,
            {"model": "google/gemini-x"},
        ),
    ],
)
def test_a_request_has_the_clouds_path_key_and_fields(cloud, name, environ, path, headers, fields, stream):
    completion, _ = ask(cloud, name, environ, options={"stream": stream})
    [request] = cloud.requests
    body = json.loads(request.raw)
    assert (completion.reply.text, completion.tokens) == ("Hi", Tokens(100, 10))
    assert re.fullmatch(path, request.path)
    assert ("stream" in request.path or body.get("stream", False)) is stream
    assert credentials(request) == headers
    assert {name: body[name] for name in ("model", "anthropic_version") if name in body} == fields


@pytest.mark.parametrize(
    ("name", "environ", "url"),
    [
        ("azure:d", {"AZURE_OPENAI_ENDPOINT": "https://r.test/"}, "r.test/openai/v1"),
        ("azure:d", {"AZURE_OPENAI_ENDPOINT": "https://r.test/openai/v1/"}, "r.test/openai/v1"),
        (
            "azure:d",
            {"AZURE_OPENAI_ENDPOINT": "https://r.test/openai/responses?api-version=1"},
            "r.test/openai/v1",
        ),
        ("azure:claude-x", {"ANTHROPIC_FOUNDRY_RESOURCE": "r"}, "r.services.ai.azure.com/anthropic/v1"),
        (f"bedrock:{CLAUDE}", {"AWS_DEFAULT_REGION": "eu-west-1"}, "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("vertex:claude-x", VERTEX, f"aiplatform.googleapis.com{PLACE}/publishers/anthropic"),
        (
            "vertex:claude-x",
            VERTEX | {"CLOUD_ML_REGION": "eu", "ANTHROPIC_VERTEX_PROJECT_ID": "q"},
            "aiplatform.eu.rep.googleapis.com/v1/projects/q/locations/eu/publishers/anthropic",
        ),
        (
            "vertex:gemini-x",
            VERTEX | {"CLOUD_ML_REGION": "eu", "GOOGLE_CLOUD_LOCATION": "us-east5"},
            "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/endpoints/openapi",
        ),
    ],
)
def test_the_address_follows_from_the_clouds_usual_variables(name, environ, url):
    assert endpoint_of(ModelSettings(name), environ).url.geturl() == f"https://{url}"


@pytest.mark.parametrize(
    ("name", "environ", "words"),
    [
        ("azure:d", {}, "Set AZURE_OPENAI_ENDPOINT to"),
        ("azure:claude-x", {}, "Set ANTHROPIC_FOUNDRY_RESOURCE."),
        ("bedrock:m", BEDROCK, "There is no region for bedrock:m. Set AWS_REGION."),
        ("bedrock:m", {"AWS_REGION": "x.test/"}, "AWS_REGION is not the name of a region."),
        ("vertex:m", {"CLOUDSDK_AUTH_ACCESS_TOKEN": "k"}, "Set GOOGLE_CLOUD_PROJECT."),
    ],
)
def test_a_missing_or_malformed_setting_is_named(name, environ, words):
    with pytest.raises(UsageError) as raised:
        open_model(ModelSettings(name), environ).check()
    assert words in str(raised.value)


def test_a_login_without_its_library_names_the_key_and_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(UsageError, match=r"Set AWS_BEARER_TOKEN_BEDROCK, or add .*\.\[bedrock\]"):
        open_model(ModelSettings("bedrock:m"), {}).check()


def test_an_alias_gets_the_login_only_at_the_clouds_own_address(cloud):
    assert uses_login(ModelSettings("azure:d", base_url="https://r.openai.azure.com/"), {})
    for url in (
        "http://r.openai.azure.com",
        "https://r.openai.azure.com.test",
        "https://x.test/.openai.azure.com",
    ):
        assert not uses_login(ModelSettings("azure:d", base_url=url), {})
    ask(cloud, f"bedrock:{CLAUDE}", AWS_KEYS | BEDROCK, base_url=cloud.url)
    assert credentials(cloud.requests[0]) == {}


def signature_for(request, secret):
    """Signature Version 4, from AWS's description of it."""
    scope, names = re.search(
        r"Credential=\w+/(\S+), SignedHeaders=(\S+),", request.headers["authorization"]
    ).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", quote(request.path), "", headers, names, sha256(request.raw).hexdigest()])
    text = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, sha256(canonical.encode()).hexdigest()]
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), "\n".join(text)):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def test_an_aws_profile_gives_the_region_and_signs_and_replaced_keys_are_read_again(cloud, tmp_path):
    needs("botocore", "bedrock")
    (tmp_path / ".aws").mkdir()
    secrets = []

    def replace_keys():
        secrets.append(f"secret-{len(secrets)}")
        keys = f"aws_access_key_id = AKIADUMMY\naws_secret_access_key = {secrets[-1]}\naws_session_token = t"
        (tmp_path / ".aws/config").write_text(f"[profile work]\nregion = eu-north-1\n{keys}\n")

    def refusal(request):
        is_signed = request.headers["authorization"].endswith(signature_for(request, secrets[-1]))
        return None if is_signed else (403, {"message": "The security token is expired"})

    replace_keys()
    cloud.refusal = refusal
    _, accounts = ask(cloud, f"bedrock:{CLAUDE}", {"AWS_PROFILE": "work"}, times=2, between=replace_keys)
    assert (len(cloud.requests), len(accounts)) == (3, 1)
    assert "/eu-north-1/bedrock/aws4_request" in cloud.requests[-1].headers["authorization"]


def test_a_refused_login_is_tried_once_and_its_token_is_not_shown(cloud):
    needs("botocore", "bedrock")
    cloud.refusal = lambda request: (403, {"message": f"Expected {request.headers['x-amz-security-token']}"})
    failed = failure(cloud, f"bedrock:{CLAUDE}", AWS_KEYS | {"AWS_SESSION_TOKEN": "session-token"})
    assert (failed.kind, len(cloud.requests)) == ("auth", 1)
    assert "Expected [key]. Check your login to AWS" in failed.message


@pytest.mark.parametrize(("lifetime", "tokens"), [(3600, 1), (30, 2)])
def test_an_entra_token_is_renewed_before_its_end_and_the_account_stays(cloud, tmp_path, lifetime, tokens):
    needs("azure.identity", "azure")
    answer = json.dumps({"accessToken": "token-$$", "expires_on": int(time.time()) + lifetime})
    script = answer.replace('"', '\\"')
    (tmp_path / "az").write_text(f'#!/bin/sh\necho "$@" >"$HOME/asked"\necho "{script}"\n')
    (tmp_path / "az").chmod(0o755)
    _, accounts = ask(cloud, "azure:d", {}, times=2)
    sent = {request.headers["authorization"] for request in cloud.requests}
    assert (len(sent), len(accounts)) == (tokens, 1)
    assert all(header.startswith("Bearer token-") for header in sent)
    assert "https://cognitiveservices.azure.com" in (tmp_path / "asked").read_text()


def test_googles_default_credentials_give_the_token_and_the_project(cloud, tmp_path):
    needs("google.auth", "vertex")
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {
        "type": "service_account",
        "project_id": "p",
        "client_email": "dummy@example.test",
        "private_key": rsa.generate_private_key(65537, 2048).private_bytes(*form).decode(),
    }
    file = tmp_path / "account.json"
    environ = {"GOOGLE_APPLICATION_CREDENTIALS": str(file), "GOOGLE_CLOUD_QUOTA_PROJECT": "billed"}
    file.write_text(json.dumps(account | {"token_uri": f"{cloud.url}/token"}))
    ask(cloud, "vertex:claude-x", environ)
    [request] = cloud.requests
    assert request.path.startswith(PLACE)
    assert request.headers["authorization"] == "Bearer google-token"
    assert request.headers["x-goog-user-project"] == "billed"

    file.write_text(json.dumps(account | {"token_uri": f"{cloud.url.replace('http', 'https')}/token"}))
    assert failure(cloud, "vertex:claude-x", environ).kind == "unreachable"


@pytest.mark.parametrize(
    ("kind", "module", "command"),
    [
        ("azure", "azure.identity", "az login"),
        ("bedrock", "botocore", "aws "),
        ("vertex", "google.auth", "gcloud "),
    ],
)
def test_no_login_at_all_says_how_to_sign_in(cloud, kind, module, command):
    needs(module, kind)
    failed = failure(cloud, f"{kind}:m", {})
    assert (failed.kind, cloud.requests) == ("auth", [])
    assert re.fullmatch(rf"Cannot sign in to .*, or run `{command}.*`\.", failed.message)


THROTTLED = aws_message(
    {"message": "Slow down"}, exception_type="throttlingException", message_type="exception"
)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda messages: messages[0] + THROTTLED, "(HTTP 429): Slow down"),
        (lambda messages: b"".join(messages)[:-9], "stopped before its end"),
        (lambda messages: b"".join(messages).replace(b"abc", b"abd"), "an event is damaged"),
        (lambda messages: b"<html>Please sign in</html>", "it is not an event stream"),
    ],
)
def test_a_bedrock_stream_that_fails_is_never_an_answer(cloud, edit, words):
    cloud.edit = edit
    assert words in failure(cloud, f"bedrock:{CLAUDE}", BEDROCK).message


@given(st.lists(st.text(), max_size=4), st.integers(1, 200))
def test_an_event_stream_is_read_in_chunks_of_any_size(texts, size):
    content, stream = b"".join(map(aws_event, texts)), EventStream()
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    assert [json.loads(payload) for chunk in chunks for payload in stream.feed(chunk)] == texts


def test_a_clouds_secrets_reach_neither_a_command_nor_the_model(project):
    names = [
        "AWS_SECRET_ACCESS_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "AZURE_CLIENT_SECRET",
    ]
    project.environ |= {name: f"dummy-value-{number}" for number, name in enumerate(names)}
    project.write("notes", " ".join(project.environ[name] for name in names))
    opened = project.home / "opened"
    project.write(opened / "account.json", "dummy-value-in-a-file")
    project.write(opened / "other", "plain text")
    project.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(opened / "account.json")
    project.configure(f'readable = ["{opened}"]')
    project.run("trust")

    [result] = sandboxed.ask(project, f"env | tr a-z A-Z; cat notes {opened}/*")
    assert "plain text" in result and "[hidden: AWS_SECRET_ACCESS_KEY]" in result
    assert "dummy-value" not in result.lower()
