"""Retries, redirects, errors and credentials."""

import asyncio
import base64
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import parse_qsl
from uuid import UUID

import httpx2
import pytest

from tests.codegen.python_client.depot import HANG_UP, OK, Answer

SECRETS = {"credentials": {"token": "t0ken", "key": "k3y"}, "headers": {"X-Own": "mine"}}
OAUTH = {"client_id": "a b", "client_secret": "s3cret"}


def redirect(to, status=302):
    return Answer(status=status, headers={"location": to})


def token(text, **more):
    return Answer({"access_token": text, **more})


@pytest.mark.parametrize("failure", [HANG_UP, Answer(status=408), Answer(status=503)])
def test_only_what_is_safe_to_repeat_is_retried(sdk, user, server, waits, failure):
    server.answers = [failure, failure, OK]
    assert user.wait(user.api().get_scan()).gate == 1
    assert 0.375 <= waits[0] <= 0.5 and 0.75 <= waits[1] <= 1
    server.answers, server.seen = [failure, OK], []
    with pytest.raises((sdk.ApiError, httpx2.TransportError)):
        user.wait(user.api().add_scan({"gate": 1}))
    assert len(server.seen) == 1


def test_retries_end_as_the_client_or_the_call_says(sdk, user, server, waits):
    server.answers = [Answer(status=500)]
    for settings, options, tries in [({}, {}, 3), ({"max_retries": 0}, {}, 1), ({}, {"max_retries": 7}, 8)]:
        server.seen = []
        with pytest.raises(sdk.InternalServerError):
            user.wait(user.api(**settings).get_scan(**options))
        assert len(server.seen) == tries
    assert 6 <= waits[-1] <= 8


def test_a_write_is_retried_if_it_was_never_sent(user, waits):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(httpx2.ConnectError):
            user.wait(user.api(f"http://127.0.0.1:{unheard.getsockname()[1]}").add_scan({"gate": 1}))
    assert len(waits) == 2


def test_the_server_says_how_long_to_wait(sdk, user, server, waits):
    asked = [
        {"retry-after": "7"},
        {"retry-after-ms": "20", "retry-after": "1"},
        {"retry-after": formatdate(0)},
    ]
    server.answers = [Answer(status=429, headers=one) for one in [*asked, {"retry-after": "61"}]]
    with pytest.raises(sdk.RateLimitError):
        user.wait(user.api(max_retries=9).add_scan({"gate": 1}))
    assert waits == [7, 0.02, 0]


def test_all_tries_of_a_call_have_one_idempotency_key(user, server):
    server.answers, api = [HANG_UP, OK], user.api()
    for options in ({}, {}, {"idempotency_key": "mine"}, {"headers": {"idempotency-key": "too"}}):
        user.wait(api.pay(**options))
    first, again, second, *own = [one.headers.get_all("idempotency-key") for one in server.seen]
    assert UUID(*first) == UUID(*again) != UUID(*second)
    assert own == [["mine"], ["too"]]


def test_an_operation_that_only_redirects_gives_the_file(user, server):
    server.answers = [redirect("/files/7?key=k3y"), Answer(b"\x89PNG", media_type="image/png")]
    assert user.wait(user.api(**SECRETS).download_label()) == b"\x89PNG"
    seen = [(one.path, one.headers["authorization"], one.headers["x-own"]) for one in server.seen]
    assert seen == [("/label?key=k3y", "Bearer t0ken", "mine"), ("/files/7?key=k3y", "Bearer t0ken", "mine")]


def test_another_origin_gets_nothing_of_the_callers_and_cannot_steer_it_back(user, server, other):
    server.answers, other.answers = [redirect(f"{other.address}/a"), OK], [redirect(f"{server.address}/b")]
    kind = httpx2.AsyncClient if user.is_async else httpx2.Client
    http = kind(headers={"X-Http": "1"}, params={"p": "1"}, cookies={"c": "1"}, auth=("u", "p"))
    user.wait(user.api(http=http, **SECRETS).get_scan(headers={"X-Call": "1"}))
    user.wait(http.aclose() if user.is_async else http.close())
    assert [(one.path, sorted(one.headers)) for one in (other.seen[0], server.seen[1])] == [
        (path, ["Accept", "Host", "User-Agent"]) for path in ("/a", "/b")
    ]


def test_a_write_that_was_redirected_is_not_sent_again(user, server):
    server.answers = [redirect("/kept", 307), redirect("/done", 303), HANG_UP, OK]
    user.wait(user.api().add_scan({"gate": 2}))
    posts = [("POST", path, b'{"gate":2}', "application/json") for path in ("/scan", "/kept")]
    seen = [(one.method, one.path, one.body, one.headers["content-type"]) for one in server.seen]
    assert seen == [*posts, *[("GET", "/done", b"", None)] * 2]


def test_a_write_is_not_turned_into_a_read_that_passes_for_it(sdk, user, server):
    for status in (301, 302):
        server.answers = [redirect("/scan/", status), OK]
        with pytest.raises(sdk.ApiError, match=f"answered {status}"):
            user.wait(user.api().add_scan({"gate": 2}))
    server.answers = [redirect("/done"), OK]
    assert user.wait(user.api().order()).gate == 1
    assert [one.method for one in server.seen] == ["POST", "POST", "POST", "GET"]


def test_a_write_is_not_retried_where_its_key_does_not_go(sdk, user, server, other):
    server.answers, other.answers = [redirect(other.address, 307)], [Answer(status=503)]
    with pytest.raises(sdk.InternalServerError):
        user.wait(user.api().pay())
    assert [one.headers["idempotency-key"] for one in other.seen] == [None]


def test_redirects_end_and_can_be_refused(sdk, user, server):
    server.answers = [redirect("/again")]
    with pytest.raises(httpx2.TooManyRedirects):
        user.wait(user.api().get_scan())
    assert len(server.seen) == 21
    with pytest.raises(sdk.ApiError, match="302"):
        user.wait(user.api().download_label(follow_redirects=False))


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ({"error": {"message": "No such scan."}}, ": No such scan."),
        ({"error": "not_found", "error_description": "Gone"}, ": Gone"),
        ({"title": "Missing", "detail": "Scan 7"}, ": Scan 7"),
        ({"detail": [{"loc": ["query", "id"], "msg": "Field required"}]}, ": query.id: Field required"),
        ({"errors": [{"message": "First"}]}, ": First"),
        ({"message": "a\x1b[2J\nb\u202e"}, ": a [2J b"),
        ({"message": "x" * 9000}, f": {'x' * 500}..."),
        (b"Try later\n", ": Try later"),
        (b"<html>Oops</html>", "."),
        (b"\xff\xfe\xfd", "."),
    ],
)
def test_an_error_has_the_servers_message(sdk, server, body, ending):
    server.answers = [Answer(body, 404)]
    with sdk.Client(server.address) as client, pytest.raises(sdk.NotFoundError) as raised:
        client.depot.get_scan()
    assert str(raised.value) == f"GET /scan answered 404 Not Found{ending}"


def test_strict_refuses_what_is_otherwise_kept(sdk, user, server):
    server.answers = [Answer({"id": "a"})]
    assert user.wait(user.api().get_scan()).id == "a"
    assert user.wait(user.api(strict=True).get_scan(strict=False)).id == "a"
    for settings, options in [({"strict": True}, {}), ({}, {"strict": True})]:
        with pytest.raises(sdk.InvalidResponseError, match="does not fit"):
            user.wait(user.api(**settings).get_scan(**options))


def test_a_text_that_was_cut_inside_a_character_does_not_fail_a_call(user, server):
    server.answers = [Answer({"gate": 1, "id": "a\ud83d"})]
    assert user.wait(user.api().get_scan()).id == "a\ud83d"


def test_a_parameter_keeps_the_name_of_an_option(user, server):
    server.answers = [Answer({})]
    user.wait(user.api().check(strict=True))
    assert server.seen[0].path == "/check?strict=true"


def test_the_user_agent_names_the_api_unless_the_caller_has_one(user, server):
    user.wait(user.api().get_scan())
    user.wait(user.api(headers={"user-agent": "mine"}).get_scan())
    assert [one.headers.get_all("user-agent") for one in server.seen] == [["test/1"], ["mine"]]


def test_headers_are_typed_and_tolerant(sdk, user, server):
    headers = {"x-left": "7", "X-Gates": "1, 2", "X-Seen": "Thu, 01 Jan 2026 00:00:00 GMT", "X-Final": "?"}
    server.answers = [Answer({"gate": 1}, headers=headers)]
    view = sdk.GetScanResponseHeaders(user.wait(sdk.with_response(user.api().get_scan)()).headers)
    expected = (7, [1, 2], datetime(2026, 1, 1, tzinfo=UTC), None)
    assert (view.x_left, view.x_gates, view.x_seen, view.x_final) == expected
    assert sdk.GetScanResponseHeaders({}).x_left is None


def test_an_async_token_function_needs_the_async_client(user, server):
    async def fetch():
        await asyncio.sleep(0)
        return "fresh"

    api = user.api(credentials={"token": fetch})
    if user.is_async:
        user.wait(api.get_scan())
        assert server.seen[0].headers["authorization"] == "Bearer fresh"
    else:
        with pytest.raises(ValueError, match="needs `AsyncClient`"):
            api.get_scan()


def test_a_token_is_kept_for_its_scopes_until_it_expires(user, server, monkeypatch):
    server.answers = [token("a", expires_in=100), OK, OK, token("b"), OK, token("c"), OK]
    api, now = user.api(credentials={"oauth": OAUTH}, headers={"X-Own": "mine"}), time.time()
    for method in (api.open_vault, api.open_vault, api.peek):
        user.wait(method())
    monkeypatch.setattr(time, "time", lambda: now + 80)
    user.wait(api.open_vault())
    asked = [one for one in server.seen if one.path == "/token"]
    assert [dict(parse_qsl(one.body.decode())) for one in asked] == [
        {"grant_type": "client_credentials", "scope": scope} for scope in ("read write", "read", "read write")
    ]
    assert asked[0].headers["authorization"] == f"Basic {base64.b64encode(b'a+b:s3cret').decode()}"
    assert "x-own" not in asked[0].headers
    assert [one.headers["authorization"][7:] for one in server.seen if one not in asked] == list("aabc")


def test_a_refused_token_is_replaced_once(sdk, user, server):
    refusal = Answer(status=401)
    server.answers = [token("a"), refusal, token("b"), refusal]
    with pytest.raises(sdk.AuthenticationError):
        user.wait(user.api(credentials={"oauth": OAUTH}).peek())
    assert [one.path for one in server.seen] == ["/token", "/window"] * 2


def test_calls_at_once_share_one_fetch(user, server):
    server.answers = [lambda request: token("a") if request.path == "/token" else OK]
    api = user.api(credentials={"oauth": OAUTH})

    async def together():
        await asyncio.gather(*(api.peek() for _ in range(6)))

    if user.is_async:
        user.wait(together())
    else:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda _: api.peek(), range(6)))
    assert [one.path for one in server.seen] == ["/token", *["/window"] * 6]


def test_a_server_that_reads_only_the_form_gets_the_secret_there(user, server):
    server.answers = [Answer(status=401), token("a"), OK]
    user.wait(user.api(credentials={"oauth": OAUTH | {"scopes": []}}).peek())
    assert dict(parse_qsl(server.seen[1].body.decode())) == {"grant_type": "client_credentials", **OAUTH}


def test_the_secret_follows_no_redirect_and_is_in_no_error(sdk, user, server):
    server.answers = [Answer({"message": "Not s3cret"}, 307, {"location": "/elsewhere"})]
    with pytest.raises(sdk.ApiError, match=r"token endpoint answered 307 .*: Not \*\*\*") as raised:
        user.wait(user.api(credentials={"oauth": OAUTH}).peek())
    assert len(server.seen) == 1
    assert "authorization" not in raised.value.response.request.headers
    with pytest.raises(ValueError, match="must have `client_id` and `client_secret`"):
        user.api(credentials={"oauth": {"client_id": "a", "secret": "b"}})
