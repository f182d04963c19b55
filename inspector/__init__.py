"""Inspection: taking what a ramdisk or a host reports, and turning it into ports and properties."""
