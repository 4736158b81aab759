"""Files that were saved elsewhere: compared with the ledger, or added to it."""
