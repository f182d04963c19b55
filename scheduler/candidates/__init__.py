"""Allocation candidates: every way in which a Placement query can be met."""
