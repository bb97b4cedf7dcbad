from decimal import Decimal

import httpx2
import pytest
from shop.api import Shop
from shop_api.client import Client
from storefront.basket import check_out, subtotal
from storefront.shelf import shelf


@pytest.fixture
def client():
    """It calls the real application in this process, with no socket."""
    with httpx2.Client(transport=httpx2.WSGITransport(Shop())) as http:
        yield Client(http=http)


def test_the_shelf_shows_what_is_in_stock(client):
    assert shelf(client) == [
        "Sencha green tea: 8.50 euros",
        "Assam black tea: 6.20 euros",
        "Cast iron teapot: 42.00 euros",
    ]


def test_a_subtotal_counts_each_unit(client):
    assert subtotal(client, ["sencha", "sencha", "teapot"]) == Decimal("59.00")


def test_an_order_pays_for_delivery(client):
    assert check_out(client, ["sencha"], "NL") == "Order 1 comes to 12.45 euros."


def test_what_was_sold_cannot_be_sold_again(client):
    check_out(client, ["teapot"] * 16, "BE")
    assert check_out(client, ["teapot"] * 2, "DE") == "Sorry, we have 1 left of teapot."
