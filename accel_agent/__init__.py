"""Accelerators: finding them on hosts, offering them in the ledger, and binding them to servers."""
