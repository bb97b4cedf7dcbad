import unittest
from decimal import Decimal

from shop.orders import total


class OrderTotals(unittest.TestCase):
    def test_a_small_order_pays_for_delivery(self):
        self.assertEqual(total(["sencha"], "NL"), Decimal("12.45"))

    def test_a_heavy_parcel_costs_more(self):
        self.assertEqual(total(["teapot", "assam", "assam", "assam"], "BE"), Decimal("69.10"))

    def test_a_large_order_with_a_code_is_delivered_for_nothing(self):
        self.assertEqual(total(["teapot", "teapot"], "DE", "WELCOME"), Decimal("75.60"))
