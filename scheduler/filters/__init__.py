"""Filter plug-ins. Each module has a NAME and a FILTER, a subclass of scheduler.interfaces.Filter."""
