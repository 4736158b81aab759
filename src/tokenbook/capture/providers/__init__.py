"""Wire formats: which requests are model calls, and where their responses give usage."""
