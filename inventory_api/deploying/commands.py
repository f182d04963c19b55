"""Having a ramdisk carry out one step's command once, whatever crashes meanwhile.

The ramdisk lists the commands that it was given, and the node counts those of earlier steps. So a worker
looks at the list before it sends anything.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from inventory_api import nodes
from inventory_api.deploying import ramdisk_client
from inventory_api.deploying.ramdisk_client import Command, Ramdisk, RamdiskError, Silence
from inventory_api.work import Work
from rackwright_common.db import clock
from rackwright_common.reconciler.handlers import Again, Outcome

_POLL = 15.0  # A heartbeat tells sooner.
Then = Callable[[sa.Connection, Any, dict[str, Any]], object]


def ramdisk_of(work: Work) -> Ramdisk:
    """Good for one call."""
    work.run.renew(before_action=ramdisk_client.TIME_LIMIT)
    return Ramdisk(work.node.intent["contact"], work.run.runtime.vault.open(work.node.sealed_agent_token))


def carry_out(work: Work, name: str, send: Callable[[], Command], then: Then, timeout: int) -> Outcome:
    """`then` gets the result, and what to add to the intent."""
    if work.node.deadline is None:
        with work.run.write() as conn:
            work.node = nodes.change(conn, work.node, deadline=clock.after(conn, timeout))
    try:
        listed = ramdisk_of(work).commands()
        own = [each for each in listed[work.node.intent.get("commands", 0) :] if each.is_named(name)]
        command = own[-1] if own else send()
    except Silence as silence:
        return _bear(work, silence)
    if command.command_status != "RUNNING":
        result = command.result()
        with work.run.write() as conn:
            then(conn, result, {"commands": len(listed) + (not own)})
        return Again()
    if (left := work.seconds_until(work.node.deadline)) <= 0:
        raise RamdiskError(f"Timeout: the ramdisk has not finished within {timeout} s.")
    if "silent_since" in work.node.intent:
        _note_silence(work, None)
    return Again(min(left, _POLL, work.conf.api.ramdisk_heartbeat_timeout))


def sender(work: Work, name: str, parameters: Mapping[str, Any] = {}) -> Callable[[], Command]:
    return lambda: ramdisk_of(work).send(name, parameters)


def _bear(work: Work, silence: Silence) -> Outcome:
    """Counted from the first call that failed, so that our own outage is not held against it."""
    patience = work.conf.api.ramdisk_heartbeat_timeout
    if since := work.node.intent.get("silent_since"):
        if (lasted := -work.seconds_until(datetime.fromisoformat(since))) > patience:
            raise RamdiskError(f"Timeout: the ramdisk has been silent for {patience} s. {silence.message}")
        return Again(min(_POLL, max(lasted, 0.25), patience / 4))
    with work.run.runtime.db.read() as conn:
        now = clock.now(conn)
    _note_silence(work, now)
    return Again(0.25)


def _note_silence(work: Work, since: datetime | None) -> None:
    intent = {key: value for key, value in work.node.intent.items() if key != "silent_since"}
    with work.run.write() as conn:
        nodes.change(conn, work.node, intent=intent | ({"silent_since": since.isoformat()} if since else {}))
