"""Clients' statements. See docs/billing.md."""
