import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.apis.finding import percent_found, requests_of
from retinue.tools.api.catalog import CATALOG_FILE, ApiCatalog, ApiOperation
from retinue.tools.api.ranking.index import QUERY_CHARACTERS, OperationIndex
from tests.support.generated import generate
from tests.support.node import node_modules


def operation(name, route, description="", arguments="{}", **more):
    method, path = route.split()
    capabilities = ("network",) if method in ("GET", "query") else ("network", "external")
    raw = msgspec.Raw(arguments.encode())
    fields = {"method": method, "path": path, "description": description, "capabilities": capabilities}
    return ApiOperation(name=name, arguments=raw, **fields, **more)


SHOP = [
    operation("list_order_notes", "GET /orders/{id}/notes", "List the notes of an order"),
    operation("place_order_v1", "POST /v1/orders", "Create an order", deprecated=True),
    operation("list_orders", "GET /orders", "List orders", id="orders/list"),
    operation("place_order", "POST /orders", "Create an order."),
    operation("delete_order", "DELETE /orders/{id}", "Delete an order"),
    operation("update_order", "PATCH /orders/{id}", "Update an order", '{"properties":{"giftWrap":{}}}'),
    operation("refund", "POST /refunds", "Refund a payment", id="orders"),
    operation("get_file", "GET /files/{name}", "Get a file"),
    operation("upload_file", "POST /files", "Create a file"),
    operation("remove_coupon", "mutation removeCoupon"),
    operation("coupon", "query coupon"),
    operation("named_1", "GET /a", "在庫を確認する"),
    operation("named_2", "GET /b", "Список покупателей"),
    operation("named_3", "GET /c", "Données de l'entrepôt"),
    operation("named_4", "GET /d", id="배송조회"),
]
INDEX = OperationIndex(SHOP)


def best(query, count=1):
    return [SHOP[position].name for position in INDEX.best(query, count)]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("which orders are there", "list_orders"),
        ("please make a new order", "place_order"),
        ("get rid of that order", "delete_order"),
        ("how do I change an order?", "update_order"),
        ("reimburse them", "refund"),
        ("refunding", "refund"),
        ("order with gift wrap", "update_order"),
        ("read notes.txt", "get_file"),
        ("drop this voucher", "remove_coupon"),
        ("show the voucher", "coupon"),
        ("listOrderNotes", "list_order_notes"),
    ],
)
def test_everyday_words_find_the_operation(query, name):
    assert best(query) == [name]


@pytest.mark.parametrize("query", ["file contents", "changed files"])
def test_a_noun_or_a_participle_asks_for_no_action(query):
    assert best(query) == ["get_file"]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("在庫", "named_1"),
        ("庫", "named_1"),
        ("СПИСОК", "named_2"),
        ("entrepot", "named_3"),
        ("배송", "named_4"),
    ],
)
def test_other_scripts_are_searched(query, name):
    assert best(query, 5) == [name]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("place_order_v1", "place_order_v1"),
        ("orders", "refund"),
        (" `Orders/List` ", "list_orders"),
        ("get /orders/{id}/notes", "list_order_notes"),
    ],
)
def test_an_exact_name_id_or_route_comes_first(query, name):
    assert best(query) == [name]


@pytest.mark.parametrize(
    "query", ["", "  ", "?!", "the", "what is a zeppelin", "x" * QUERY_CHARACTERS + " order"]
)
def test_nothing_comes_back_where_nothing_matches(query):
    assert best(query, 5) == []


def test_an_empty_catalog_has_no_matches():
    assert OperationIndex([]).best("list orders", 5) == []


@given(
    st.lists(st.text(st.characters()) | st.sampled_from(["order", "i", "get", "\ud800"])), st.integers(0, 20)
)
def test_any_text_gives_distinct_positions_and_no_more_than_asked(words, count):
    found = INDEX.best(" ".join(words), count)
    assert len(set(found)) == len(found) <= count
    assert found == INDEX.best(" ".join(words), len(SHOP))[:count]


def test_nine_in_ten_requests_about_github_find_their_operation_among_the_first_five():
    document = (node_modules() / "@octokit/openapi/generated/api.github.com.json").read_text()
    operations = ApiCatalog(generate(document, ["tools"]).files[CATALOG_FILE]).operations
    requests = requests_of("github-tuning")
    assert len(requests) == 50
    assert percent_found(operations, requests) >= 90
