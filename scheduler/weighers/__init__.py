"""Weigher plug-ins. Each module has a NAME and a WEIGHER, a subclass of scheduler.interfaces.Weigher."""
