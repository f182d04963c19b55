"""A host leaves for good, in one transaction. Its events, job results, usage and node stay."""

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import arqs, chosen_binds, deployables, devices
from compute_api import fencing, lifecycle, servers, stays
from inventory_api import adoption
from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, some
from scheduler import hosts
from scheduler.ledger import allocations, consumers, stamps
from state_api import standing, stopping


def retire(conn: sa.Connection, conf: cfg.ConfigOpts, ident: str) -> None:
    """Only a host that is known to be off may still have claims, and no host a server."""
    stamps.lock(conn)
    host = hosts.get(conn, ident)
    if held := [stay for stay in stays.on_host(conn, host.uuid) if stay.wanted]:
        names = some([stay.name for stay in held])
        raise Conflict(
            f"{host.name} still has servers: {names}. Move or delete them, as "
            f"'rackwright host retire {host.name}' does.",
            code="host_in_use",
        )
    if why_off := fencing.why_off(conn, host.uuid):
        _release(conn, conf, host, why_off)
    elif holders := _holders(conn, host):
        raise Conflict(
            f"{host.name} may still be running {some(holders)}. Release them, and wait for the "
            f"host to let go. If it is off for good, run 'rackwright host retire {host.name} --dead'.",
            code="host_in_use",
        )
    stopping.dismiss(conn, host.uuid)
    standing.start_over(conn, host)
    for device in devices.on_host(conn, host.uuid):
        devices.remove(conn, device, "left with its host.")
    adoption.release(conn, host, f"the host {host.name} was retired.")
    host_access.revoke_credential(conn, host.uuid)
    hosts.remove(conn, host)
    events.record(
        conn, hosts.subject(host), "retired", "Retired: its credential is revoked, and it is removed."
    )


def _holders(conn: sa.Connection, host: Row) -> list[str]:
    bound = {unit.holder for unit in deployables.on_host(conn, host.uuid) if unit.holder}
    return sorted(bound | {each.uuid for each in consumers.on_host(conn, host.uuid)})


def _release(conn: sa.Connection, conf: cfg.ConfigOpts, host: Row, why: str) -> None:
    for stay in stays.on_host(conn, host.uuid):
        lifecycle.release(conn, conf, stays.get(conn, stay.uuid), why)
    if held := [stay.server_uuid for stay in stays.on_host(conn, host.uuid)]:
        name = servers.current(conn, held[0]).name
        raise Conflict(f"The server {name} is coming back to {host.name}. Try again.", code="host_in_use")
    for holder in _holders(conn, host):
        chosen_binds.delete(conn, conf, arqs.on_host(conn, holder, host.uuid))
    if claimants := consumers.on_host(conn, host.uuid):
        allocations.replace(conn, [allocations.Setting(each, {}) for each in claimants])
