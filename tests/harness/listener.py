"""A stock oslo.messaging listener for notifications."""

from contextlib import contextmanager

import oslo_messaging
from oslo_config import cfg

from rackwright_common.messaging import bus


class _Endpoint:
    def __init__(self):
        self.heard = []

    def info(self, context, publisher, event_type, payload, metadata):
        self.heard.append({"event_type": event_type, "payload": payload, **metadata})

    warn = error = info


@contextmanager
def notifications(url):
    """A list that grows."""
    (conf := cfg.ConfigOpts())([], default_config_files=[])
    transport, endpoint = (
        bus.open_transport(conf, oslo_messaging.get_notification_transport, url),
        _Endpoint(),
    )
    target = oslo_messaging.Target(exchange="rackwright", topic="notifications")
    listener = oslo_messaging.get_notification_listener(transport, [target], [endpoint])
    listener.start()
    try:
        yield endpoint.heard
    finally:
        listener.stop()
        listener.wait()
        bus.close_transport(transport)
