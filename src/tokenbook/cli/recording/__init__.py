"""Commands that record model calls."""
