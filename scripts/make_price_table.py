"""Writes the price table that ships with tokenbook, from the installed genai-prices and LiteLLM's list.

To refresh the latter too, give the path of its `model_prices_and_context_window.json`.
"""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from tokenbook.pricing import litellm
from tokenbook.pricing.build import installed_table
from tokenbook.pricing.table import SHIPPED

if __name__ == "__main__":
    for published in sys.argv[1:]:
        Path(litellm.EXTRACT).write_bytes(litellm.extract(json.loads(Path(published).read_bytes())).encode())
    Path(SHIPPED).write_bytes(installed_table(datetime.now(UTC).date()))
    print(f"Wrote {SHIPPED}")
