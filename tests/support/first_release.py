"""The ledger that the first release wrote. `tests/released/test_ledger.py` says what it holds."""

import gzip
from pathlib import Path


def first_release():
    return gzip.decompress((Path(__file__).parent.parent / "released" / "events.db.gz").read_bytes())
