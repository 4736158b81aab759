"""The ledger's side of bundles and pushes."""
