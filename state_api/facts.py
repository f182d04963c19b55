"""What the server knows of each host, as grains. The operator set some; the host only claims the rest."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import devices
from inventory_api import reports
from rackwright_common.db.columns import Row
from scheduler import memberships
from scheduler.ledger import consumers, traits
from state_api.host.protocol import FACTS

# With the keys grains, traits, accelerators and hardware. A host can change any of these by lying.
Claims = dict[str, Any]
_LINE_BREAK = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_PROPERTIES = ("cpus", "cpu_arch", "memory_mb", "local_gb", "vendor")
_SUMMARY = {"model": "model", "firmware": "firmware", "boot_mode": "boot mode", "cpu": "CPU"}


class Facts(NamedTuple):
    given: dict[str, Any]
    reported: Claims  # Without its grains.

    def claims(self, grains: Mapping[str, Any] | None) -> Claims:
        return {"grains": grains or {}, **self.reported}

    def with_claims(self, claims: Claims | None) -> dict[str, Any]:
        """The value of the grain FACTS."""
        claims = claims or {}
        accelerators = claims.get("accelerators", [])
        return self.given | {
            "traits": sorted({*self.given["traits"], *claims.get("traits", ())}),
            "accelerators": accelerators,
            "gpus": sum(each["type"] == "GPU" for each in accelerators),
            "hardware": claims.get("hardware", {}),
        }

    def as_grains(self, name: str, claims: Claims | None) -> dict[str, Any]:
        return {**(claims or {}).get("grains", {}), "id": name, FACTS: self.with_claims(claims)}


class Fleet:
    """Read at once for one host, or for all."""

    def __init__(self, conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str | None = None) -> None:
        self._default_zone = conf.default_availability_zone
        self._aggregates = memberships.aggregates_by_provider(conn, host_uuid)
        self._traits, self._devices = traits.by_root(conn, host_uuid), devices.by_host(conn, host_uuid)
        self._nodes, self._workloads = reports.of_hosts(conn, host_uuid), consumers.counts(conn, host_uuid)

    def of(self, host: Row) -> Facts:
        among = sorted(self._aggregates.get(host.uuid, ()), key=lambda each: each.name)
        node = self._nodes.get(host.uuid)
        metadata: dict[str, list[str]] = {}
        for aggregate in among:
            for key, value in aggregate.properties.items():
                metadata[key] = sorted({*metadata.get(key, ()), value})
        own, inspected = self._traits.get(host.uuid, ()), set((node and node.inspected_traits) or ())
        by_hand = set((node and node.traits) or ()) - inspected
        given = {
            "uuid": host.uuid,
            "enabled": host.enabled,
            "zone": zone_among(among, self._default_zone),
            "aggregates": [each.name for each in among],
            "metadata": metadata,
            "traits": sorted(by_hand | {row.trait for row in own if not row.reported}),
            "workloads": self._workloads.get(host.uuid, 0),
        }
        reported = {
            "traits": sorted(inspected | {row.trait for row in own if row.reported}),
            "accelerators": [_accelerator(device) for device in self._devices.get(host.uuid, ())],
            "hardware": _hardware(node) if node else {},
        }
        return Facts(given, reported)


def of_host(conn: sa.Connection, conf: cfg.ConfigOpts, host: Row) -> Facts:
    return Fleet(conn, conf, host.uuid).of(host)


def zone_among(aggregates: list[Row], default: str) -> str:
    return str(min((each.zone for each in aggregates if each.zone), default=default))


def differences(approved: Any, current: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each is named as a target would name it."""
    if not key:
        approved, current = (
            {**each["grains"], FACTS: {**each, "grains": None}} for each in (approved, current)
        )
    if isinstance(approved, dict) and isinstance(current, dict):
        for name in sorted(approved.keys() | current.keys()):
            yield from differences(approved.get(name), current.get(name), f"{key}:{name}")
    elif approved != current:
        yield key[1:], approved, current


def breaks_lines(value: Any) -> bool:
    """Such a claim could add lines to a pillar file, so it is left out."""
    if isinstance(value, dict | list):
        return any(map(breaks_lines, [*value, *value.values()] if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_LINE_BREAK.search(value))


def _accelerator(device: Row) -> dict[str, Any]:
    named = {name: device._mapping[name] for name in ("address", "type", "vendor_id", "product_id")}
    found = named | {"numa_node": device.facts.get("numa_node")}
    return {name: value for name, value in found.items() if not breaks_lines(value)}


def _hardware(node: Row) -> dict[str, Any]:
    found = {name: node.properties.get(name) for name in _PROPERTIES}
    found |= {name: (node.summary or {}).get(label) for name, label in _SUMMARY.items()}
    return {name: value for name, value in found.items() if value is not None and not breaks_lines(value)}
