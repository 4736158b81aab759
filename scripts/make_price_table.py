"""Writes the price table that ships with tokenbook, from the installed genai-prices."""

from datetime import UTC, datetime
from pathlib import Path

from tokenbook.pricing.build import installed_table
from tokenbook.pricing.table import SHIPPED

if __name__ == "__main__":
    Path(SHIPPED).write_bytes(installed_table(datetime.now(UTC).date()))
    print(f"Wrote {SHIPPED}")
