"""Calls and wake-ups over oslo.messaging. A broker that is away delays nothing but the messages."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Mapping, Set
from typing import Any

import oslo_messaging
from oslo_config import cfg

from rackwright_common import daemon_threads
from rackwright_common.errors import SetupError, Unavailable
from rackwright_common.logs import caused_by, current_cause

LOG = logging.getLogger(__name__)

_IN_PROCESS = "local:/"
_SIGNALS = "signals"
_START_WAIT = 5.0
_STOP_WAIT = 5.0
_CALLS_AT_ONCE = 16


class _Endpoint:
    """Offers plain functions to oslo.messaging, and runs them under the caller's request id."""

    def __init__(self, methods: Mapping[str, Callable[..., Any]]) -> None:
        for name, method in methods.items():
            setattr(self, name, self._exposed(method))

    @staticmethod
    def _exposed(method: Callable[..., Any]) -> Callable[..., Any]:
        def exposed(context: dict[str, Any], **arguments: Any) -> Any:
            with caused_by(context.get("request_id")):
                return method(**arguments)

        return exposed


class Bus:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.transport = open_transport(conf, oslo_messaging.get_rpc_transport)
        self.in_process = conf.transport_url.startswith("local:")
        self.is_reaching = True  # Whether the broker took the last signal.
        self._served: set[str] = set()
        self._servers: list[Any] = []
        self._subscribers: list[Callable[[Set[str]], None]] = []
        self._unsent: set[str] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._call_slots = threading.Semaphore(_CALLS_AT_ONCE)
        if not self.in_process:
            threading.Thread(target=self._send_signals, name="signals", daemon=True).start()

    def serve(self, topic: str, methods: Mapping[str, Callable[..., Any]]) -> None:
        """Answer calls on `topic`, unless this process already does. Waits only briefly for the broker."""
        if topic in self._served:
            return
        self._served.add(topic)
        server = oslo_messaging.get_rpc_server(
            self.transport, _target(topic, server=socket.gethostname()), [_Endpoint(methods)]
        )

        def start() -> None:
            server.start(override_pool_size=8)
            self._servers.append(server)

        starter = threading.Thread(target=start, name=f"listen-{topic}", daemon=True)
        starter.start()
        starter.join(_START_WAIT)
        if starter.is_alive():
            LOG.warning("The broker does not answer. Serving %s will begin when it does.", topic)

    def call(self, topic: str, method: str, *, timeout: float, **arguments: Any) -> Any:
        """Ask one server on `topic`, and wait at most `timeout` seconds for its answer."""
        client = oslo_messaging.get_rpc_client(self.transport, _target(topic), timeout=timeout, retry=0)
        context = {"request_id": current_cause().request_id}

        def ask() -> Any:
            try:
                return client.call(context, method, **arguments)
            finally:
                self._call_slots.release()

        if not self._call_slots.acquire(blocking=False):
            raise Unavailable(f"The {topic} service gave no answer: earlier calls still wait for the broker.")
        # On a thread, because oslo.messaging connects its reply queue without any time limit.
        answer = daemon_threads.start(ask, f"call-{topic}")
        try:
            return answer.result(timeout)
        except Exception as error:  # Drivers, kombu and the remote side each raise their own types.
            reason = str(error).partition("\n")[0] or f"nothing came within {timeout:g} s."
            raise Unavailable(f"The {topic} service gave no answer: {reason}") from error

    def subscribe(self, listener: Callable[[Set[str]], None]) -> None:
        """Hear the signals of every process. Some may be lost, so a listener must also poll."""
        self._subscribers.append(listener)
        if not self.in_process:
            self.serve(_SIGNALS, {"signal": lambda names: self._deliver(set(names))})

    def signal(self, names: Set[str]) -> None:
        """Never waits. Signals carry no data, so those that pile up are sent once."""
        self._deliver(names)
        if not self.in_process:
            with self._changed:
                self._unsent |= names
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        # In process, the callers have ended, and idle workers would take a second to notice.
        deadline = time.monotonic() + (0 if self.in_process else _STOP_WAIT)
        _in_parallel(
            [lambda server=server: (server.stop(), server.wait()) for server in self._servers], deadline
        )
        close_transport(self.transport)

    def _deliver(self, names: Set[str]) -> None:
        for listener in self._subscribers:
            listener(names)

    def _send_signals(self) -> None:
        client = oslo_messaging.get_rpc_client(self.transport, _target(_SIGNALS, fanout=True), retry=0)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._unsent or self._closed)
                if self._closed:
                    return
                names, self._unsent = self._unsent, set()
            try:
                client.cast({}, "signal", names=sorted(names))
            except Exception as error:
                if self.is_reaching:
                    LOG.warning("Wake-ups are not sent, so others will find the work by polling: %s", error)
                self.is_reaching = False
                time.sleep(1)
                with self._changed:
                    self._unsent |= names
            else:
                if not self.is_reaching:
                    LOG.info("The broker takes wake-ups again.")
                self.is_reaching = True


def _target(topic: str, **more: Any) -> Any:
    return oslo_messaging.Target(exchange="rackwright", topic=f"rackwright.{topic}", **more)


def open_transport(conf: cfg.ConfigOpts, opener: Callable[..., Any], url: str | None = None) -> Any:
    """`url` is the notifications' own transport_url, in place of the one in [DEFAULT]."""
    oslo_messaging.TransportURL.parse(conf, _IN_PROCESS)  # This registers transport_url.
    conf.set_default("transport_url", _IN_PROCESS)
    try:
        if not conf.transport_url:
            conf.set_override("transport_url", _IN_PROCESS)
        if (url or conf.transport_url).startswith(("rabbit", "kombu")):
            _prefer_quorum_queues(conf)
        return opener(conf, url)
    except (oslo_messaging.MessagingException, cfg.Error, ValueError):
        # The library's message quotes the URL, password and all.
        section = "oslo_messaging_notifications" if url else "DEFAULT"
        raise SetupError(
            f"[{section}] transport_url is not a URL such as rabbit://USER:PASSWORD@HOST:5672/VIRTUAL_HOST. "
            "Write $$ for a dollar sign."
        ) from None


def _prefer_quorum_queues(conf: cfg.ConfigOpts) -> None:
    """RabbitMQ 4 refuses transient queues, and an exchange cannot become durable later."""
    from oslo_messaging._drivers.impl_rabbit import rabbit_opts

    conf.register_opts(rabbit_opts, group="oslo_messaging_rabbit")
    for name in ("rabbit_quorum_queue", "rabbit_transient_quorum_queue"):
        conf.set_default(name, True, group="oslo_messaging_rabbit")


def close_transport(transport: Any) -> None:
    _in_parallel([transport.cleanup], time.monotonic() + 1)


def _in_parallel(actions: list[Callable[..., object]], deadline: float) -> None:
    threads = [threading.Thread(target=action, daemon=True) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
