"""Reading lists of machines, as people keep them, into the entries that the import route takes."""
