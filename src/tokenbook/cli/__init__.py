"""The command: arguments and wiring only."""
