"""States for the fleet: jobs that apply one snapshot of the SLS tree on many hosts."""
