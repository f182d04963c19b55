"""How much each project may hold, and how much it does. Both change only under the ledger's lock."""

import functools
from collections.abc import Mapping
from typing import NamedTuple, Self

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import servers
from compute_api.tables import quotas
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upsert, upserting
from rackwright_common.errors import Forbidden, Invalid
from rackwright_common.reconciler import tasks
from scheduler.decisions import Request
from scheduler.ledger import stamps

GPU_CLASSES = ("PGPU", "VGPU")
ANY = -1
_OF_PROJECT = sa.select(quotas).where(quotas.c.project_id == sa.bindparam("project"))
_UNITS = "servers", "CPUs", "MiB of memory", "GPUs"


class QuotaExceeded(Forbidden):
    code = "quota_exceeded"


class Sizes(NamedTuple):
    instances: int = 0
    cores: int = 0
    ram: int = 0
    gpus: int = 0

    @classmethod
    def of(cls, request: Request) -> Self:
        """Of one member. The claim may find GPUs among devices of other classes."""
        asks = [*request.resources.items(), *((ask.resource_class, ask.count) for ask in request.devices)]
        gpus = sum(count for name, count in asks if name in GPU_CLASSES)
        return cls(1, request.resources.get("VCPU", 0), request.resources.get("MEMORY_MB", 0), gpus)

    @classmethod
    def in_use(cls, quota: Row) -> Self:
        return cls(*(getattr(quota, name) for name in cls._fields))

    def plus(self, other: "Sizes") -> "Sizes":
        return Sizes(*(own + theirs for own, theirs in zip(self, other, strict=True)))

    def at_least(self, other: "Sizes") -> "Sizes":
        return Sizes(*map(max, self, other))

    def less(self, other: "Sizes") -> "Sizes":
        return Sizes(*(own - theirs for own, theirs in zip(self, other, strict=True)))

    def times(self, count: int) -> "Sizes":
        return Sizes(*(each * count for each in self))


class Quota(NamedTuple):
    most: Sizes
    used: Sizes

    def refusal(self, more: Sizes) -> str | None:
        over = [
            f"{needed} {unit} are needed, and the project uses {used} of its {most}"
            for unit, needed, used, most in zip(_UNITS, more, self.used, self.most, strict=True)
            if most != ANY and needed > 0 and used + needed > most
        ]
        return f"Quota exceeded: {'; '.join(over)}." if over else None


def defaults(conf: cfg.ConfigOpts) -> Sizes:
    return Sizes(*(conf.quota[name] for name in Sizes._fields))


def of(conn: sa.Connection, conf: cfg.ConfigOpts, project_id: str) -> Quota:
    if (row := conn.execute(_OF_PROJECT, {"project": project_id}).first()) is None:
        return Quota(defaults(conf), Sizes())
    own = {name: most for name in Sizes._fields if (most := getattr(row, f"most_{name}")) is not None}
    return Quota(defaults(conf)._replace(**own), Sizes.in_use(row))


def require_room(conn: sa.Connection, conf: cfg.ConfigOpts, project_id: str, more: Sizes) -> None:
    if why := of(conn, conf, project_id).refusal(more):
        raise QuotaExceeded(why)


def charge(conn: sa.Connection, project_id: str, more: Sizes) -> None:
    if any(more):
        conn.execute(_charging(conn.dialect.name), {"project_id": project_id, **more._asdict()})


def set_limits(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    project_id: str,
    limits: Mapping[str, int | None],
    *,
    force: bool,
) -> None:
    """None restores the default. Servers beyond a lowered limit stay."""
    stamps.lock(conn)
    used = of(conn, conf, project_id).used._asdict()
    for name, most in limits.items():
        if not force and most is not None and 0 <= most < used[name]:
            raise Invalid(
                f"quota_set.{name}: the project already uses {used[name]}. Force it to set {most} anyway."
            )
    if values := {f"most_{name}": most for name, most in limits.items()}:
        upsert(conn, quotas, {"project_id": project_id, **values}, values)
        said = ", ".join(f"{name} {'default' if most is None else most}" for name, most in limits.items())
        events.record(
            conn, events.Subject("project", project_id[:64], None), "quota", f"Its quota is now: {said}."
        )
        tasks.wake(conn, servers.PLACING, servers.QUEUE)


@functools.cache
def _charging(dialect: str) -> sa.Insert:
    return upserting(
        dialect, quotas, lambda new: {name: quotas.c[name] + new[name] for name in Sizes._fields}
    )
