import unittest

from rates import price


class Price(unittest.TestCase):
    def test_whole_kilos(self):
        self.assertEqual(price(2000), 690)

    def test_a_begun_kilo_counts_in_full(self):
        self.assertEqual(price(2100), 810)
