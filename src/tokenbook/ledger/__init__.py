"""The SQLite store of what was read from logs."""
