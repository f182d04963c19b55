"""Gives the standard traits of the CPU's architecture and flags."""

from inspector.findings import Findings
from scheduler.capacity import cpu_traits


def add_traits(found: Findings) -> None:
    found.traits |= cpu_traits(found.inventory.cpu.architecture, found.inventory.cpu.flags)


NAME = "traits"
HOOK = add_traits
