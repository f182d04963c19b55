"""Which machines may boot the ramdisk, and which get an address.

It is worked out from the database every time, so no crash leaves it wrong.
"""

from collections.abc import Set
from dataclasses import dataclass

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import identity
from inventory_api.signals import Signals
from inventory_api.states import AWAITING_CALLBACK, AWAITING_RAMDISK, COMMANDING_RAMDISK, Provision
from inventory_api.tables import node_identifiers, nodes, ports
from rackwright_common.db.columns import Row

_WAITING = nodes.c.step.in_(AWAITING_CALLBACK) & (nodes.c.provision_state == Provision.INSPECT_WAIT)
_TOLD = sa.select(node_identifiers.c.value).where(node_identifiers.c.kind == "mac")
_MACS = sa.union(sa.select(ports.c.address), _TOLD)
# A system that we installed may have no other DHCP server. The boot script still sends it to its disk.
_SERVED = _WAITING | nodes.c.step.in_((*AWAITING_RAMDISK, *COMMANDING_RAMDISK)) | nodes.c.installed
_MACS_OF_SERVED = sa.union(
    sa.select(ports.c.address).join(nodes).where(_SERVED), _TOLD.join(nodes).where(_SERVED)
)
# What a BMC lists does not count: it often knows nothing of add-in cards.
_HAS_MACS = sa.exists().where(ports.c.node_uuid == nodes.c.uuid) | sa.exists().where(
    node_identifiers.c.node_uuid == nodes.c.uuid,
    node_identifiers.c.source == "machine",
    node_identifiers.c.kind == "mac",
)
_WAITS_FOR_A_STRANGER = sa.select(nodes.c.id).where(_WAITING, nodes.c.replacing | ~_HAS_MACS).limit(1)


@dataclass(frozen=True)
class Admission:
    strangers: bool  # Whether a MAC that no node has may boot.
    exceptions: Set[str]  # The MACs of which the opposite is true.


def current(conn: sa.Connection, conf: cfg.ConfigOpts) -> Admission:
    served = frozenset(conn.scalars(_MACS_OF_SERVED))
    if _admits_strangers(conn, conf):
        return Admission(True, frozenset(conn.scalars(_MACS)) - served)
    return Admission(False, served)


def of(conn: sa.Connection, conf: cfg.ConfigOpts, mac: str) -> tuple[bool, Row | None]:
    """Whether this MAC may boot, and the node that waits for it."""
    holders = identity.rows(conn, identity.holdings(conn, Signals((mac,))).nodes)
    for node in holders:
        inspected = node.step in AWAITING_CALLBACK and node.provision_state == Provision.INSPECT_WAIT
        if inspected or node.step in AWAITING_RAMDISK:
            return True, node
    return not holders and _admits_strangers(conn, conf), None


def knows_macs(conn: sa.Connection, node: Row) -> bool:
    own = sa.select(ports.c.address).filter_by(node_uuid=node.uuid), _TOLD.filter_by(node_uuid=node.uuid)
    return conn.execute(sa.union(*own)).first() is not None


def _admits_strangers(conn: sa.Connection, conf: cfg.ConfigOpts) -> bool:
    if conf.pxe_filter.deny_unknown_macs:
        return False
    return bool(conf.processing.node_not_found_hook or conn.execute(_WAITS_FOR_A_STRANGER).first())
