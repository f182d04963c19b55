"""Recording new servers. Placing them is the reconciler's work."""

import secrets
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import actions, guests, quotas, servers
from compute_api.guests import Guest
from compute_api.quotas import QuotaExceeded, Sizes
from compute_api.servers import Phase
from compute_api.tables import servers as server_table
from inventory_api.images import LEASE
from rackwright_common import durations, events
from rackwright_common.auth.caller import Caller
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.logs import current_cause
from rackwright_common.reconciler import tasks
from scheduler.decisions import Request

_INSERT = server_table.insert().inline()


class Terms(NamedTuple):
    """Times are in seconds."""

    least: int = 1
    most: int = 1
    wait: int = 0
    priority: int = 0
    expires: int | None = None


class Order(NamedTuple):
    fields: Mapping[str, Any]  # Its name, and whatever else is only stored.
    flavor: Mapping[str, Any]
    request: Request
    terms: Terms
    guest: Guest | None = None


def create(conn: sa.Connection, conf: cfg.ConfigOpts, by: Caller, order: Order) -> Row:
    """Returns the first. The first `least` are placed together or not at all."""
    terms, request, now = order.terms, order.request, clock.now(conn)
    _check(conf, order)
    uuids = [str(uuid.uuid4()) for _ in range(_count(conn, conf, by.project_id or "", order))]
    shared = {
        **order.fields,
        "project_id": by.project_id,
        "user_id": by.user_id,
        "image_id": order.guest.image["id"] if order.guest else LEASE.id,
        "flavor": order.flavor,
        "request": request.model_dump(mode="json", exclude_defaults=True),
        "request_id": current_cause().request_id,
        "reservation_id": f"r-{secrets.token_hex(7)}",
        "in_gang": len(uuids) > 1,
        "group_uuid": request.group_uuid,
        "phase": Phase.SCHEDULING,
        "deadline": clock.after(conn, timeout := max(conf.instance_build_timeout, terms.wait)),
        "priority": terms.priority,
        "waits_until": clock.after(conn, terms.wait) if terms.wait else None,
        "lease_time": terms.expires,
        "zone": request.zone,
        "created_at": now,
        "updated_at": now,
    }
    name = order.fields["name"]
    names = [f"{name[:249]}-{number + 1}" for number in range(len(uuids))] if terms.most > 1 else [name]
    rows = [
        shared | {"uuid": new, "name": names[number], "is_optional": number >= terms.least}
        for number, new in enumerate(uuids)
    ]
    conn.execute(_INSERT, rows)
    if order.guest:
        guests.create(conn, uuids, order.guest)
    actions.begin(conn, uuids, "create", by)
    said = f"Requested with the flavor {order.flavor['name']}."
    subjects = (events.Subject("server", *each) for each in zip(uuids, names, strict=True))
    events.record_each(conn, "created", ((subject, said, current_cause()) for subject in subjects))
    tasks.wake(conn, servers.PLACING)
    tasks.wake(conn, servers.DEADLINES, after=timeout)
    return servers.current(conn, uuids[0])


def _check(conf: cfg.ConfigOpts, order: Order) -> None:
    if order.terms.wait > conf.queue.max_wait:
        raise Invalid(f"wait: a request may wait at most {durations.spelled(conf.queue.max_wait)}.")
    if order.terms.expires and order.guest:
        raise Invalid("expires: only a lease can expire. A guest would lose its disk.")


def _count(conn: sa.Connection, conf: cfg.ConfigOpts, project_id: str, order: Order) -> int:
    """As many as the quota has room for. This only saves time: the claim decides."""
    quota, each, terms = quotas.of(conn, conf, project_id), Sizes.of(order.request), order.terms
    if terms.wait:  # The project's other servers may be gone by then.
        quota = quota._replace(used=Sizes())
    if why := quota.refusal(each.times(terms.least)):
        raise QuotaExceeded(why)
    return next(count for count in range(terms.most, 0, -1) if not quota.refusal(each.times(count)))
