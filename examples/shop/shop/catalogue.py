"""What the shop sells. Prices are in euros."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Product:
    name: str
    price: Decimal
    grams: int


PRODUCTS = {
    "sencha": Product("Sencha green tea", price=Decimal("8.50"), grams=100),
    "assam": Product("Assam black tea", price=Decimal("6.20"), grams=250),
    "teapot": Product("Cast iron teapot", price=Decimal("42.00"), grams=1400),
    "strainer": Product("Bamboo strainer", price=Decimal("3.90"), grams=30),
}
