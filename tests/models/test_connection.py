import asyncio
import shutil
import socket
import ssl
import subprocess

import pytest

from retinue.core.ports.models import ModelFailure, ModelSettings
from retinue.models.registry import open_model
from retinue.models.remote import RemoteModel
from tests.support.model_client import answer, closing, complete, failure, request_of
from tests.support.model_server import ModelServer, error, hang, say
from tests.support.waiting import wait_until


def test_one_connection_serves_every_turn_and_outlives_an_error(server, wire):
    server.script = lambda request: error(429) if len(server.requests) == 2 else say("Hi")

    async def turns():
        async with closing(open_model(ModelSettings(f"{wire}:m"), server.environ)) as model:
            await model.complete(request_of(), print)
            with pytest.raises(ModelFailure):
                await model.complete(request_of(), print)
            await model.complete(request_of(), print)

    asyncio.run(turns())
    assert (len(server.requests), server.accepted) == (3, 1)
    wait_until(lambda: not server.clients)


@pytest.mark.parametrize("begun", [None, say("word " * 100)])
def test_cancelling_closes_the_stream_and_leaves_the_model_usable(server, wire, begun):
    server.script = [hang(begun)]
    shown = []

    async def cancel():
        async with closing(open_model(ModelSettings(f"{wire}:m"), server.environ)) as model:
            attempt = asyncio.create_task(model.complete(request_of(), shown.append))
            await asyncio.to_thread(wait_until, lambda: shown if begun else server.requests)
            attempt.cancel()
            with pytest.raises(asyncio.CancelledError):
                await attempt
            await asyncio.to_thread(wait_until, lambda: not server.clients)
            server.script = [say("Again")]
            return await model.complete(request_of(), print)

    assert asyncio.run(cancel()).reply.text == "Again"


@pytest.mark.parametrize("begun", [None, say("word " * 100)])
def test_a_stalled_server_is_worth_another_attempt(server, begun):
    server.script = [hang(begun)]

    async def stall():
        async with closing(
            RemoteModel(ModelSettings("openai:m"), server.environ, stall_seconds=0.1)
        ) as model:
            await model.complete(request_of(), print)

    with pytest.raises(ModelFailure, match=r"was silent for 0\.1 seconds") as raised:
        asyncio.run(stall())
    assert raised.value.kind == "transient"


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_server_that_is_not_there_is_unreachable(closed_port):
    with pytest.raises(ModelFailure) as raised:
        complete(None, "ollama", environ={"OLLAMA_HOST": closed_port})
    assert raised.value.kind == "unreachable"
    assert raised.value.message.startswith(f"Cannot connect to {closed_port}: ")
    assert raised.value.message.endswith("Start it with `ollama serve`, or correct OLLAMA_HOST.")


def test_a_redirect_is_not_followed(server):
    with ModelServer() as other:
        failed = failure(server, "openai", error(307, headers={"location": f"{other.url}/v1/responses"}))
    assert (failed.kind, other.accepted) == ("rejected", 0)
    assert "Set OPENAI_BASE_URL to the final address" in failed.message


def test_a_proxy_gets_the_request_and_its_own_password(server, closed_port):
    environ = {"HTTP_PROXY": server.url.replace("//", "//me:secret@"), "NO_PROXY": "intranet"}
    answer(server, "openai", say("Hi"), base_url=f"http://{closed_port}/v1", environ=environ)
    assert server.requests[0].path == f"http://{closed_port}/v1/responses"
    assert server.requests[0].headers["proxy-authorization"] == "Basic bWU6c2VjcmV0"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_is_checked_against_the_authorities_that_the_user_names(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ModelServer(tls=tls) as server:
        untrusted = failure(server, "openai", say("Hi"))
        assert (untrusted.kind, "SSL_CERT_FILE" in untrusted.message) == ("rejected", True)
        missing = server.environ | {"SSL_CERT_FILE": str(tmp_path / "none")}
        assert "Correct SSL_CERT_FILE" in failure(server, "openai", say("Hi"), environ=missing).message
        assert server.requests == []
        trusting = server.environ | {"SSL_CERT_FILE": str(certificate)}
        assert answer(server, "openai", say("Hi"), environ=trusting).reply.text == "Hi"
