"""Messages between services. They hurry work along; the database holds the truth."""
