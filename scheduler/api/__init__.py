"""The Placement API, /schedule, and the routes that agents report to."""
