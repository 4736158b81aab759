"""Runs the real agents against a provider that knows the bill. See docs/exactness.md."""
