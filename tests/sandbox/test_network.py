"""The proxy, and the other ways out of a sandbox. Names are resolved by a stand-in, so nothing leaves."""

import shlex
import socket
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.hosts import Destination, parse_host_pattern
from retinue.core.permissions.policy import Decision, PolicySettings, SandboxSettings
from retinue.core.runs.events import HostRequested
from retinue.sandbox.network import connections
from tests.support.confinement import require_confinement
from tests.support.sandboxed import DONE

# It prints the status and the body. With `tunnel` it asks the proxy for one, as clients do for https.
GET = """
import http.client, os, sys, urllib.parse
host, proxy = sys.argv[1], urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
connection = http.client.HTTPConnection(proxy.hostname, proxy.port)
if sys.argv[2:]:
    connection.set_tunnel(host)
try:
    connection.request("POST", "/page" if sys.argv[2:] else f"http://{host}/page", b"sent")
except OSError as error:
    exit(str(error))
response = connection.getresponse()
print(response.status, response.read().decode())
"""
CONNECT = """
import socket, sys
sys.tracebacklimit = 0
address = sys.argv[1].replace("@", "\\0")
if address.isdigit():
    connection = socket.create_connection(("127.0.0.1", int(address)))
else:
    (connection := socket.socket(socket.AF_UNIX)).connect(address)
connection.sendall(b"x" * 3_000_000)
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read())
"""
PUBLIC = "93.184.216.34"
HELLO = "200 hello from the web"


class Internet:
    """Stands in for the resolver and for every connection, each of which leads to the test's own server."""

    def __init__(self, port):
        self.addresses, self.looked_up, self.dialled = {}, [], []
        self._port, self._look_up, self._connect = port, socket.getaddrinfo, connections.Stream.to

    def look_up(self, host, port, *arguments, **options):
        self.looked_up.append(host)
        if not (found := self.addresses.get(host, [PUBLIC])):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in found]

    async def connect(self, host, port):
        self.dialled.append((host, port))
        return await self._connect("127.0.0.1", port if host == "127.0.0.1" else self._port)


@pytest.fixture
def internet(monkeypatch, web):
    internet = Internet(web.port)
    monkeypatch.setattr(socket, "getaddrinfo", internet.look_up)
    monkeypatch.setattr(connections.Stream, "to", internet.connect)
    return internet


def allow(workspace, *hosts):
    workspace.policy = workspace.policy.granting([f"host {shlex.quote(host)}" for host in hosts])


def get(workspace, *arguments):
    return workspace.call("exec", argv=[sys.executable, "-c", GET, *arguments])


def connect(workspace, address):
    return workspace.call("exec", argv=[sys.executable, "-c", CONNECT, str(address)])


@contextmanager
def counter(address=("127.0.0.1", 0)):
    """A server that says how many bytes it was sent."""
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET

    def serve():
        with suppress(OSError):
            while connection := server.accept()[0]:
                with connection, connection.makefile("rb") as stream:
                    connection.sendall(b"got %d" % len(stream.read()))

    with socket.create_server(address, family=family) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield address if isinstance(address, str) else server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("way", [(), ("tunnel",)])
def test_an_allowed_host_is_looked_up_once_reached_and_recorded(workspace, internet, web, way):
    allow(workspace, "*.files.example")
    assert get(workspace, "A.files.example:80", *way).startswith(HELLO)
    assert (internet.looked_up, internet.dialled) == (["a.files.example"], [(PUBLIC, 80)])
    assert [(path, body) for _, path, _, body in web.requests] == [("/page", b"sent")]
    assert workspace.events == [HostRequested("a.files.example:80")]


@pytest.mark.parametrize("way", [(), ("tunnel",)])
@pytest.mark.parametrize("host", ["files.example:80", "a.files.example.other.example:80", "one.example:81"])
def test_another_host_is_not_even_looked_up_and_the_flag_is_named(workspace, internet, host, way):
    allow(workspace, "*.files.example", "one.example:80")
    text = get(workspace, host, *way)
    assert "403" in text and f"--allow-host {host}" in text
    assert (internet.looked_up, internet.dialled) == ([], [])
    assert workspace.events == [HostRequested(host, "it is not an allowed host")]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "192.168.0.9", "100.100.100.200", "169.254.169.254"),
        *("168.63.129.16", "::1", "fd00:ec2::254", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a9fe:a9fe"),
    ],
)
def test_an_allowed_name_cannot_lead_to_an_address_that_is_not_public(workspace, internet, address):
    allow(workspace, "one.example")
    internet.addresses["one.example"] = [address]
    assert "which is not public" in get(workspace, "one.example:80")
    assert internet.dialled == []


def test_a_private_address_is_reached_once_it_is_named_itself(workspace, internet):
    allow(workspace, "one.example")
    internet.addresses["one.example"] = ["10.1.2.3"]
    assert "--allow-host 10.1.2.3:80" in get(workspace, "one.example:80")
    allow(workspace, "10.1.2.3:80")
    assert get(workspace, "one.example:80").startswith(HELLO)
    assert internet.dialled == [("10.1.2.3", 80)]


@pytest.mark.parametrize("denial", [{"network": Decision.DENY}, {"deny": ("host one.example",)}])
def test_a_denial_beats_every_grant(workspace, internet, denial):
    allow(workspace, "one.example")
    workspace.policy = workspace.policy.narrowed(PolicySettings(**denial)).lifted([Capability.NETWORK])
    assert "the policy denies it" in get(workspace, "one.example:80", "tunnel")
    assert internet.dialled == []


@pytest.mark.parametrize(
    ("way", "first"), [((), "POST http://one.example:80/page"), (("t",), "CONNECT one.example:80")]
)
def test_the_users_proxy_is_used_and_its_login_stays_outside(workspace, internet, web, way, first):
    allow(workspace, "one.example")
    internet.addresses["one.example"] = []
    proxy = f"http://me:kept@127.0.0.1:{web.port}"
    workspace.environment |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    assert get(workspace, "one.example:80", *way).startswith(HELLO)
    method, target, headers, _ = web.requests[0]
    assert (f"{method} {target}", headers["proxy-authorization"]) == (first, "Basic bWU6a2VwdA==")
    assert "kept" not in workspace.shell("env")


@pytest.mark.parametrize("proxy", ["http://127.0.0.1:{}", "socks5://127.0.0.1:{}"])
def test_a_proxy_that_cannot_be_used_is_named_and_not_gone_round(workspace, internet, web, proxy):
    allow(workspace, "one.example")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        workspace.environment["HTTPS_PROXY"] = proxy.format(dead.getsockname()[1])
        text = get(workspace, "one.example:80", "tunnel")
    assert "502" in text and "HTTPS_PROXY" in text and web.requests == []


def test_there_is_no_route_but_the_loopback(workspace):
    assert workspace.shell("tail -n +2 /proc/net/route") == DONE


def test_allowing_the_network_opens_all_of_it(workspace):
    workspace.policy = workspace.policy.lifted([Capability.NETWORK])
    with counter() as port:
        assert connect(workspace, port).startswith("got 3000000")


@pytest.mark.parametrize("grant", ["ports", "hosts"])
def test_a_granted_port_is_reached_and_no_other(workspace, grant):
    with counter() as granted, counter() as other:
        if grant == "ports":
            workspace.confinement = SandboxSettings(ports=(granted,))
        else:
            allow(workspace, f"localhost:{granted}")
        assert connect(workspace, granted).startswith("got 3000000")
        assert f"--allow-host localhost:{other}" in connect(workspace, other)


@pytest.mark.parametrize("network", [[], [Capability.NETWORK]])
def test_unix_sockets_outside_are_closed_until_granted(workspace, network):
    require_confinement(landlock=6 if network else 0)
    workspace.policy = workspace.policy.lifted(network)
    with counter(str(workspace.outside / "s")) as path, counter(f"\0{workspace.run}"):
        assert "Error" in connect(workspace, f"@{workspace.run}")
        assert "Error" in connect(workspace, path)
        workspace.close()
        workspace.confinement = SandboxSettings(writable=(path,))
        assert connect(workspace, path) == f"got 3000000\n\n{DONE}"


@pytest.mark.parametrize(
    "pattern", ["", "*", "*.com", "*.1.2.3", "a b", "http://a.example", "a.example:0", "é.example"]
)
def test_a_pattern_that_is_wrong_or_too_wide_is_refused(pattern):
    with pytest.raises(ValueError):
        parse_host_pattern(pattern)


@pytest.mark.parametrize(
    "url", ["http://one.example@other.example/", "http://*.example.com", "ftp://one.example"]
)
def test_a_url_that_could_be_read_two_ways_names_no_host(url):
    assert Destination.of_url(url) is None
