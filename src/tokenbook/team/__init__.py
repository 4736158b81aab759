"""One total across machines and people."""
