"""Health checks, pruning and backups."""
