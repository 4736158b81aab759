"""Coding agents: their runs as recorded sessions, and their calls through the proxy beside their logs."""
