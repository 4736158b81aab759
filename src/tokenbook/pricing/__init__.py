"""Model, date and request to rates."""

from tokenbook.pricing.prices import Charge, Prices, Rates

__all__ = ["Charge", "Prices", "Rates"]
