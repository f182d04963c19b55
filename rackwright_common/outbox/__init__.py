"""Sending the event log on: as notifications to a broker, and as alerts to a webhook."""
