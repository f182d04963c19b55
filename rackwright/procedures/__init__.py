"""Work of many calls to the public APIs, which the commands and the demo carry out as any client could."""
