"""Where each agent keeps its files. This runs on every run, so it imports no reader."""
