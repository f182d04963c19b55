"""Inspection hook plug-ins. Each module has a NAME and a HOOK: see inspector.findings.Hook."""
