"""Reading, comparing and writing the files that states manage."""
