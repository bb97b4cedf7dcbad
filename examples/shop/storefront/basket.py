"""What a customer buys."""

from decimal import Decimal

from shop_api.client import ApiError, Client
from shop_api.models import Country, NewOrder, Shortage


def subtotal(client: Client, items: list[str]) -> Decimal:
    """The goods alone, before discount and shipping."""
    products = [client.products.get_product(item) for item in items]
    return sum((Decimal(product.price) for product in products), Decimal(0))


def check_out(client: Client, items: list[str], country: Country) -> str:
    try:
        order = client.orders.create_order(NewOrder(items=items, country=country))
    except ApiError as error:
        if isinstance(error.body, Shortage):
            return f"Sorry, we have {error.body.left} left of {error.body.product}."
        raise
    return f"Order {order.id} comes to {order.total} euros."
