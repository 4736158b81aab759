"""Queries turned into report values. Nothing here prints."""
