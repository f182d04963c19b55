"""An oslo.messaging driver that delivers inside one process, for the URL local:/.

Messages cross as JSON, as they do through a broker, so a value that could not travel fails here too.
"""

import itertools
import json
import queue
from collections.abc import Callable
from typing import Any

import oslo_messaging
from oslo_messaging._drivers import base, common  # Drivers have no public base classes.
from oslo_serialization import jsonutils

_Replies = queue.SimpleQueue[tuple[str, str | None]]


class _Incoming(base.RpcIncomingMessage):  # type: ignore[misc]
    def __init__(self, wire: str, replies: _Replies) -> None:
        super().__init__(*json.loads(wire))
        self._replies = replies

    def reply(self, reply: Any = None, failure: Any = None) -> None:
        self._replies.put((jsonutils.dumps(reply), failure and common.serialize_remote_exception(failure)))

    def requeue(self) -> None:
        raise NotImplementedError("The in-process driver keeps no queue.")

    def heartbeat(self) -> None:
        """The caller shares this process, so there is no connection to keep alive."""


class _Listener(base.Listener):  # type: ignore[misc]
    def __init__(self, target: Any, listening: list["_Listener"]) -> None:
        super().__init__(batch_size=1, batch_timeout=None)
        self.target = target
        self._listening = listening

    def start(self, on_incoming_callback: Callable[[list[_Incoming]], None]) -> None:
        super().start(on_incoming_callback)
        self._listening.append(self)

    def stop(self) -> None:
        self._listening.remove(self)

    def cleanup(self) -> None:
        """Nothing outlasts stop()."""

    def hears(self, target: Any) -> bool:
        if (target.exchange, target.topic) != (self.target.exchange, self.target.topic):
            return False
        return bool(target.fanout) or target.server in (None, self.target.server)


class LocalDriver(base.BaseDriver):  # type: ignore[misc]
    """Reaches the servers that were made from the same Transport."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._listening: list[_Listener] = []
        self._turns = itertools.count()

    def send(
        self,
        target: Any,
        ctxt: Any,
        message: Any,
        wait_for_reply: bool | None = None,
        timeout: float | None = None,
        **_: Any,
    ) -> Any:
        listeners = [listener for listener in tuple(self._listening) if listener.hears(target)]
        if not listeners and wait_for_reply:
            raise oslo_messaging.MessageDeliveryFailure(f"No server listens on {target.topic}.")
        if listeners and not target.fanout:
            listeners = [listeners[next(self._turns) % len(listeners)]]
        wire, replies = jsonutils.dumps([ctxt, message]), _Replies()
        for listener in listeners:
            listener.on_incoming_callback([_Incoming(wire, replies)])
        if not wait_for_reply:
            return None
        try:
            reply, failure = replies.get(timeout=timeout)
        except queue.Empty:
            raise oslo_messaging.MessagingTimeout(f"No reply from {target.topic} in {timeout} s.") from None
        if failure:
            raise common.deserialize_remote_exception(failure, self._allowed_remote_exmods)
        return json.loads(reply)

    def listen(self, target: Any, batch_size: int, batch_timeout: float | None) -> _Listener:
        return _Listener(target, self._listening)

    def send_notification(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("Notifications need a broker.")

    def listen_for_notifications(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("Notifications need a broker.")

    def cleanup(self) -> None:
        """There is no connection to close."""
