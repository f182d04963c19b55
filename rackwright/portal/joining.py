"""A host joins: its token, host, credential and node change in one transaction."""

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import adoption
from inventory_api.signals import Signals
from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, NotFound
from scheduler import aggregates, hosts, memberships
from scheduler.ledger import stamps
from state_api import standing, stopping


def join(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    token: str,
    credential: str,
    name: str,
    signals: Signals,
    address: str,
) -> Row:
    """The agent makes its credential and saves it first, so it can repeat a join whose reply was lost."""
    stamps.lock(conn)
    if (known := host_access.holder(conn, credential)) and known.host_uuid:
        return hosts.get(conn, known.host_uuid)
    terms = host_access.spend_join_token(conn, token)
    deployed = adoption.deployed_as(conn, terms.node_uuid, signals) if terms.node_uuid else None
    if returning := deployed.host_uuid if deployed else terms.rejoin_host_uuid:
        host = hosts.get(conn, returning)
        adoption.readopt(conn, host, signals)
        stopping.abandon(conn, host.uuid)
        standing.start_over(conn, host)
        events.record(
            conn, hosts.subject(host), "rejoined", f"Joined again from {address}, with a new credential."
        )
    elif hosts.find(conn, name):
        raise Conflict(
            f"A host named {name} has already joined. Choose another with --name. If this is that machine, "
            f"reinstalled, join with a token from 'rackwright host token --rejoin {name}'."
        )
    else:
        host = hosts.create(conn, name, enabled=terms.enable)
        adoption.adopt(conn, host, signals)
        work = "Its token enabled it." if terms.enable else "It takes no workloads until it is enabled."
        events.record(conn, hosts.subject(host), "joined", f"Joined from {address}. {work}")
    for aggregate in sorted(set(terms.aggregates or ()) - memberships.of(conn, host.uuid)):
        try:
            aggregates.add_host(conn, conf, aggregate, host.name)
        except NotFound:  # Without it, the host could get work that the aggregate was to keep from it.
            raise Conflict("An aggregate of this join token has been deleted. Make another token.") from None
    host_access.set_credential(conn, host.uuid, host.name, credential)
    return hosts.set_enabled(conn, host.uuid, True) if terms.enable and not host.enabled else host


def revoke(conn: sa.Connection, ident: str) -> None:
    host = hosts.set_enabled(conn, ident, False, "Its credential was revoked.")
    host_access.revoke_credential(conn, host.uuid)
    hosts.announce_work(conn, [host.uuid])  # So that its agent finds out now.
