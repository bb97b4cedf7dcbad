"""What a customer sees."""

from shop_api.client import Client
from shop_api.models import Product


def label(product: Product) -> str:
    return f"{product.name}: {product.price} euros"


def shelf(client: Client) -> list[str]:
    """The labels of all that is in stock."""
    return [label(product) for product in client.products.list_products() if product.stock]
