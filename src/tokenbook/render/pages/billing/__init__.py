"""Clients' statements."""
