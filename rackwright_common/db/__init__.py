"""The one database: connections, column types, its clock and its schema."""
