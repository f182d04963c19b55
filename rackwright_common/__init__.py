"""What every service stands on: config, database, HTTP, sign-in, messaging, tasks and events."""

VERSION = "0.1.0"
SERVICE_NAMES = ("portal", "inventory", "image", "inspector", "scheduler", "accelerator", "compute", "state")
