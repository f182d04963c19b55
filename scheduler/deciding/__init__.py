"""Choosing hosts for workloads, on the snapshot."""
