"""Reads the ledger of llm-usage-metrics, and matches its rows with the logs that they came from."""
