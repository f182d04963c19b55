"""This process's copy of the ledger, on which decisions are made."""
