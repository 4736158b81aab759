"""Reports over a capture database."""
