"""The workers, their devices and the ledger."""
