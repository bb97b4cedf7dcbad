from argparse import ArgumentParser

from .catalogue import PRODUCTS
from .discounts import PERCENT_OFF
from .orders import total
from .shipping import RATES

parser = ArgumentParser(prog="shop", description="Price an order.")
parser.add_argument("items", nargs="+", choices=PRODUCTS)
parser.add_argument("--to", default="NL", choices=RATES)
parser.add_argument("--code", choices=PERCENT_OFF)
order = parser.parse_args()
print(f"{total(order.items, order.to, order.code):.2f} euros")
