"""Where each agent keeps its logs, and how they become records."""
