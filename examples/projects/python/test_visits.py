import unittest

from visits import visits


class Visits(unittest.TestCase):
    def test_thousands_are_set_apart(self) -> None:
        self.assertIn("12,345", visits(12345))
