"""Background work: rows that say what needs a look, and the loop that takes them under a lease."""
