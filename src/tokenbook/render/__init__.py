"""Report values as a table, JSON, CSV or Markdown."""
