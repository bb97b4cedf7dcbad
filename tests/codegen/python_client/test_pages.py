"""Iterators over all of a list's items."""

import json

import pytest

from tests.codegen.python_client.depot import Answer


def scans(*gates):
    return [{"gate": gate, "id": f"s{gate}"} for gate in gates]


def linked(gates, link):
    return Answer(scans(*gates), headers={"link": link})


@pytest.mark.parametrize(
    ("method", "arguments", "pages", "paths"),
    [
        (
            "by_cursor_all_",
            {"cursor": "a"},
            [
                {"items": scans(1, 2), "next_cursor": "b"},
                {"next_cursor": "c"},
                {"items": scans(3), "next_cursor": ""},
            ],
            ["/cursor?cursor=a", "/cursor?cursor=b", "/cursor?cursor=c"],
        ),
        (
            "by_item_all",
            {},
            [{"data": scans(1, 2), "has_more": True}, {"data": scans(3), "has_more": False}],
            ["/after", "/after?starting_after=s2"],
        ),
        (
            "by_url_all",
            {},
            [{"value": scans(1, 2), "nextLink": "?skip=2"}, {"value": scans(3), "nextLink": None}],
            ["/url", "/url?skip=2"],
        ),
        (
            "by_link_all",
            {},
            [
                linked([1, 2], '</z>; rel="prev", </b?x=1,2;3>; rel="next last"'),
                linked([3], "</a>; rel=prev"),
            ],
            ["/link", "/b?x=1,2;3"],
        ),
        (
            "by_offset_all",
            {"offset": 5, "limit": 9},
            [scans(1, 2), scans(3), []],
            [f"/offset?offset={offset}&limit=9" for offset in (5, 7, 8)],
        ),
        (
            "by_page_all",
            {},
            [{"results": scans(1, 2), "total_pages": 2}, {"results": scans(3), "total_pages": 2}],
            ["/page?page=1", "/page?page=2"],
        ),
    ],
)
def test_each_style_gives_all_items_lazily(user, server, method, arguments, pages, paths):
    server.answers = [page if isinstance(page, Answer) else Answer(page) for page in pages]
    items = user.each(getattr(user.api(), method)(**arguments))
    assert ([next(items).gate, next(items).gate], len(server.seen)) == ([1, 2], 1)
    assert [item.gate for item in items] == [3]
    assert [one.path for one in server.seen] == paths


def test_a_cursor_in_the_body_leaves_the_callers_alone_and_each_page_has_its_key(user, server):
    server.answers = [Answer({"searchHits": scans(1), "next_cursor": "b"}), Answer({"searchHits": scans(2)})]
    body = {"text": "a"}
    assert user.gates(user.api().search_all(body, idempotency_key="mine")) == [1, 2]
    assert [json.loads(one.body) for one in server.seen] == [body, {"text": "a", "cursor": "b"}]
    first, second = (one.headers["idempotency-key"] for one in server.seen)
    assert (first, len(second), body) == ("mine", 36, {"text": "a"})


@pytest.mark.parametrize(
    ("method", "pages", "gates"),
    [
        ("by_offset_all", [scans(1)], [1]),
        ("by_item_all", [{"data": scans(1), "has_more": True}], [1]),
        ("by_item_all", [{"data": [{"gate": 1}], "has_more": True}], [1]),
        ("by_url_all", [{"value": scans(1), "nextLink": "/url"}], [1]),
        ("by_url_all", [{"value": scans(1), "nextLink": "file:///a"}], []),
        (
            "by_cursor_all_",
            [{"items": scans(gate), "next_cursor": "aba"[gate]} for gate in range(3)],
            [0, 1, 2],
        ),
        ("by_cursor_all_", [{"items": "none"}], []),
    ],
)
def test_a_server_that_leads_nowhere_is_an_error(sdk, user, server, method, pages, gates):
    server.answers, seen = list(map(Answer, pages)), []
    with pytest.raises(sdk.InvalidResponseError):
        for item in user.each(getattr(user.api(), method)()):
            seen.append(item.gate)
    assert seen == gates


def test_only_the_apis_own_origin_gets_credentials(user, server, other):
    server.answers = [Answer({"value": [], "nextLink": link}) for link in ("/b", f"{other.address}/c")]
    other.answers = [Answer({"value": scans(1)})]
    api = user.api(credentials={"token": "t", "key": "k"}, headers={"X-Own": "mine"})
    assert user.gates(api.by_url_all()) == [1]
    seen = [
        (one.path, one.headers["authorization"], one.headers["x-own"]) for one in server.seen + other.seen
    ]
    assert seen == [("/url?key=k", "Bearer t", "mine"), ("/b?key=k", "Bearer t", "mine"), ("/c", None, None)]
