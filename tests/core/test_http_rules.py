import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.permissions.effects import API_CALL, Capability, Effect, HttpRequest
from retinue.core.permissions.origins import origin_of
from retinue.core.permissions.rules import parse_rule, suggest_rule

SHOP = "https://shop.invalid"


def effect(method, path, origin=SHOP, is_query=False):
    needs = (Capability.NETWORK, *([] if method == "GET" or is_query else [Capability.EXTERNAL]))
    return Effect(API_CALL, "", needs, request=HttpRequest(method, origin, path, is_query=is_query))


@pytest.mark.parametrize(
    ("rule", "call", "allows", "denies"),
    [
        (f"GET {SHOP}", effect("GET", "/a/b"), True, True),
        (f"GET {SHOP}/", effect("GET", "/"), True, True),
        (f"GET {SHOP}/", effect("GET", "/a"), False, True),
        ("GET HTTPS://Shop.invalid:443", effect("GET", "/"), True, True),
        (f"GET {SHOP}", effect("POST", "/"), False, False),
        (f"* {SHOP}", effect("GET", "/", f"{SHOP}.evil.invalid"), False, False),
        (f"* {SHOP}", effect("GET", "/", "http://shop.invalid.:8080"), False, True),
        (f"* {SHOP}:8443", effect("GET", "/"), False, False),
        (f"POST {SHOP}/orders", effect("POST", "/orders/1/refund"), False, True),
        (f"POST {SHOP}/orders", effect("POST", "/orders-old"), False, False),
        (f"POST {SHOP}/orders/**", effect("POST", "/orders/1/refund"), True, True),
        (f"POST {SHOP}/orders/*", effect("POST", "/orders/1%2Frefund"), False, True),
        (f"POST {SHOP}/*/refund", effect("POST", "/a%2Fb/refund"), False, True),
        (f"POST {SHOP}/café", effect("POST", "/caf%C3%A9"), True, True),
        (f"* {SHOP}/admin", effect("GET", "//%41dmin;x=1/users"), False, True),
        (f"QUERY {SHOP}/graphql", effect("POST", "/graphql", is_query=True), True, True),
        (f"QUERY {SHOP}/graphql", effect("POST", "/graphql"), False, False),
        (f"POST {SHOP}/graphql", effect("POST", "/graphql", is_query=True), True, True),
    ],
)
def test_a_rule_allows_strictly_and_denies_generously(rule, call, allows, denies):
    parsed = parse_rule(f"http {rule}")
    assert (parsed.allows(call, Capability.NETWORK), parsed.denies(call)) == (allows, denies)


@pytest.mark.parametrize(
    "rule", [SHOP, f"get {SHOP}", "GET shop.invalid", "GET https://*.invalid", f"GET {SHOP}/a?b"]
)
def test_a_rule_that_could_never_match_is_refused(rule):
    with pytest.raises(ValueError, match=r"looks like|no query"):
        parse_rule(f"http {rule}")


@given(
    st.lists(st.sampled_from(["a", "/", "*", "%2F", "%20", "'", "~", ";", "[", "%"]), max_size=6),
    st.booleans(),
)
def test_a_suggested_rule_covers_its_write_and_no_other(parts, is_query):
    call = effect("POST", "/x" + "".join(parts), is_query=is_query)
    rule = parse_rule(str(suggest_rule(call)))
    assert rule.allows(call, Capability.NETWORK) and rule.denies(call)
    assert not rule.allows(effect("POST", call.request.path + "y"), Capability.NETWORK)


@pytest.mark.parametrize(
    "url", ["https://a@b", "https://a\\@b", "ftp://a", "https://é", "https://a:0", "http://[a", "http://a\tb"]
)
def test_an_address_that_parsers_could_disagree_on_has_no_origin(url):
    assert origin_of(url) is None
