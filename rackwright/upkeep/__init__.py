"""What an operator does on a server's machine, on the database directly: keys, backups and check-ups."""
