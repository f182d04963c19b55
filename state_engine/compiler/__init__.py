"""From SLS names to checked, ordered steps, without changing the machine."""
