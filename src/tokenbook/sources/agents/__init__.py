"""One reader for each agent's logs."""
