"""What an order comes to."""

from decimal import Decimal

from .catalogue import PRODUCTS
from .discounts import discount
from .shipping import shipping_cost


def total(items: list[str], country: str, code: str | None = None) -> Decimal:
    products = [PRODUCTS[item] for item in items]
    goods = sum((product.price for product in products), Decimal(0))
    goods -= discount(goods, code)
    return goods + shipping_cost(goods, sum(product.grams for product in products), country)
