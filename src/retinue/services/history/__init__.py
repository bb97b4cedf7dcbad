"""Finished runs: reading them, undoing them, pruning them and moving the ledger."""
