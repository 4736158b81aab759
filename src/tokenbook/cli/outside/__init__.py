"""The commands that take files which were saved elsewhere."""
