"""Imported reports and exports. The ledger keeps what each says, and works its records out from that."""
