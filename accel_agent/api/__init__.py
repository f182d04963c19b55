"""The Accelerator API."""
