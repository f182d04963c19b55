"""The Identity v3 subset, and the routes for joining and events."""
