"""Every event as an oslo.messaging notification."""

import time
from collections.abc import Sequence

import oslo_messaging
from oslo_config import cfg

from rackwright_common import daemon_threads, events
from rackwright_common.db.columns import Row
from rackwright_common.errors import SetupError, Unavailable
from rackwright_common.messaging import bus
from rackwright_common.outbox import sinks
from rackwright_common.runtime import Runtime

_PRIORITIES = {"info": "INFO", "warning": "WARN", "error": "ERROR"}
_ENVELOPES = {"messagingv2": 2.0, "messaging": 1.0}
_SECTION = "oslo_messaging_notifications"


def _envelopes(conf: cfg.ConfigOpts) -> list[float]:
    if _SECTION not in conf:  # Registering empties the cache of every option's value.
        from oslo_messaging.notify import notifier

        conf.register_opts(notifier._notifier_opts, group=_SECTION)
    drivers = set(conf[_SECTION].driver) - {"noop", ""}
    if others := drivers - _ENVELOPES.keys():
        raise SetupError(f"[{_SECTION}] driver: {min(others)} is not messagingv2, messaging or noop.")
    return [_ENVELOPES[name] for name in sorted(drivers)]


class _Sender:
    def __init__(self, runtime: Runtime) -> None:
        self._conf = conf = runtime.conf
        if not (url := conf[_SECTION].transport_url) and runtime.bus.in_process:
            raise SetupError("Notifications need a broker. Set transport_url.")
        conf.set_default("control_exchange", "rackwright")
        self._transport = bus.open_transport(conf, oslo_messaging.get_notification_transport, url)
        self._is_busy = False
        runtime.on_close(lambda: bus.close_transport(self._transport))

    def __call__(self, rows: Sequence[Row]) -> int:
        """On a thread, because a broker that is out of disk or frozen holds a publisher without limit."""
        if self._is_busy:
            raise Unavailable("The broker has not yet taken the last notification.")
        self._is_busy = True
        done = daemon_threads.start(lambda: self._send(rows), "notifications")
        try:
            return done.result(sinks.TIMEOUT)
        except Exception as error:
            reason = str(error).partition("\n")[0] or "it did not answer"
            raise Unavailable(f"The broker took no notification: {reason}") from None

    def _send(self, rows: Sequence[Row]) -> int:
        count, give_up_at = 0, time.monotonic() + sinks.TIMEOUT / 2
        try:
            while count < len(rows) and time.monotonic() < give_up_at:
                self._publish(rows[count])
                count += 1
        except Exception:
            if not count:
                raise
        finally:
            self._is_busy = False
        return count

    def _publish(self, event: Row) -> None:
        priority = _PRIORITIES[event.level]
        message = {
            "message_id": sinks.message_id(event),
            "publisher_id": "rackwright",
            "event_type": sinks.event_type(event),
            "priority": priority,
            "payload": sinks.payload(event),
            "timestamp": f"{event.last_at:%Y-%m-%d %H:%M:%S.%f}",
        }
        for topic in self._conf[_SECTION].topics:
            target = oslo_messaging.Target(topic=f"{topic}.{priority.lower()}")
            for envelope in _envelopes(self._conf):
                # Not through a Notifier, which only logs that a message was lost.
                context = {"request_id": event.request_id}
                self._transport._send_notification(target, context, dict(message), envelope, retry=0)


SINK = sinks.Sink("notifications", events.Unsent.NOTIFICATION, lambda conf: bool(_envelopes(conf)), _Sender)
