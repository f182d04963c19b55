"""The places that events are sent to."""

from rackwright_common.outbox import alerts, notifications

SINKS = notifications.SINK, alerts.SINK
