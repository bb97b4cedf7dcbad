"""Reaching Temporal, and tidying up after runs."""

import asyncio
import os
import shutil
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import hpack
import pytest

from tests.support.daemons import free_port
from tests.support.model_server import call, say
from tests.support.waiting import wait_until

_HTTP2_PREFACE_BYTES, _HEADERS_FRAME = 24, 1


def certificate(folder, name):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=DNS:{name}"
    flags = ["-addext", "basicConstraints=CA:FALSE", "-out", files[0], "-keyout", files[1]]
    subprocess.run([*command.split(), *flags], check=True, capture_output=True)
    return map(str, files)


@contextmanager
def behind_tls(port, tls):
    """The development server has no TLS. Yields the address of a front, and what each client has sent."""
    loop, streams = asyncio.new_event_loop(), []

    async def copy(reader, writer, kept):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                kept += chunk
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        streams.append(sent := bytearray())
        await asyncio.gather(copy(reader, requests, sent), copy(answers, writer, bytearray()))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=tls))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", streams
    finally:
        loop.call_soon_threadsafe(server.close)


def first_headers(stream):
    frames = bytes(stream[_HTTP2_PREFACE_BYTES:])
    while frames[3] != _HEADERS_FRAME:
        frames = frames[9 + int.from_bytes(frames[:3]) :]
    return dict(hpack.Decoder().decode(frames[9 : 9 + int.from_bytes(frames[:3])]))


def finding(host):
    return next(each for each in host.json("doctor", code=None) if each["area"] == "cluster")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_worker_uses_tls_its_certificate_and_its_key(cluster, project, temporal, tmp_path):
    (ca, server_key), (cert, key) = certificate(tmp_path, "temporal.test"), certificate(tmp_path, "worker")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(ca, server_key)
    tls.set_alpn_protocols(["h2"])
    project.server.script = [say("Done.")]
    with behind_tls(temporal.port, tls) as (address, streams):
        secure = {"temporal": address, "tls_name": "temporal.test", "tls_cert": cert, "tls_key": key}
        assert "certificate" in finding(cluster.host(**secure))["message"].lower()
        assert not streams
        worker = cluster.host(**secure, tls_ca=ca)
        worker.environ["TEMPORAL_API_KEY"] = "key-of-the-cluster\n"
        worker.work()
        assert cluster.settled(cluster.queue("scout", "Look.")).output == "Done."
        worker.kill()
    assert first_headers(streams[0])["authorization"] == "Bearer key-of-the-cluster"


def test_a_wrong_setting_is_named(cluster, temporal):
    assert finding(cluster.host())["level"] == "ok"
    for settings, cause in [
        ({"namespace": "nowhere"}, "Namespace nowhere is not found"),
        ({"temporal": f"127.0.0.1:{free_port()}"}, "refused"),
        ({"temporal": f"http://{temporal.address}"}, "HOST:PORT"),
        ({"tls_name": "temporal.test"}, f"Cannot use Temporal at {temporal.address}"),
        ({"tls_ca": "/none.pem"}, "Cannot read /none.pem"),
        ({"providers": ["codx"]}, "`codex`"),
    ]:
        done = cluster.host(**settings).run("worker", "--until-empty", code=None)
        assert done.returncode in (1, 2) and cause in done.stderr, done.stderr


def test_a_worker_removes_old_checkouts_and_keeps_a_runs_work(cluster, project):
    project.server.script = [call("write", path="a", content="a"), say("Done.")]
    worker = cluster.host().work()
    run = cluster.settled(cluster.queue("coder", "Go.", "--allow=write"))
    worker.kill()
    [checkout] = worker.state.glob(f"clones/*/{run.worktree.base}")
    for mark in worker.state.rglob("*.ready"):
        os.utime(mark, (0, 0))

    worker.work()

    wait_until(lambda: not checkout.exists())
    assert (worker.state / run.worktree.path / "a").exists()
    assert cluster.settled(cluster.queue("coder", "Again.", "--allow=write")).output == "Done."
