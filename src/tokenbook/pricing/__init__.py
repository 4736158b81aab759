"""Model, date and request to rates."""
