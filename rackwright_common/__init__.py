"""What every service stands on: config, database, HTTP, sign-in, messaging, tasks and events."""

VERSION = "0.1.0"
