"""The mine: values that hosts publish to each other. Who matches a target goes by approved grains."""

import threading
import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.runtime import Runtime
from scheduler import hosts
from scheduler.tables import hosts as host_table
from state_api import targeting
from state_api.sandbox.pool import Sandbox
from state_api.tables import state_mine
from state_engine import targets

MOST_FUNCTIONS = 64
_FRESH_SECONDS = 30
_MOST_ANSWERS = 256


def write(
    conn: sa.Connection,
    runtime: Runtime,
    host_uuid: str,
    entries: Mapping[str, tuple[str, Any] | None],
    *,
    clear: bool,
) -> None:
    """An entry is a value, and a target and matcher for who may read it if not all may. None deletes it."""
    own = state_mine.delete().filter_by(host_uuid=host_uuid)
    if clear:
        conn.execute(own)
    for function, entry in sorted(entries.items()):
        if entry is None:
            conn.execute(own.filter_by(function=function))
            continue
        value, readers = entry
        stored = {"value": runtime.vault.seal(value) if readers else value, "readers": readers}
        put(conn, state_mine, {"function": function, "host_uuid": host_uuid, **stored})
    count = sa.select(sa.func.count()).where(state_mine.c.host_uuid == host_uuid)
    if conn.execute(count).scalar_one() > MOST_FUNCTIONS:
        raise Invalid(f"A host may have {MOST_FUNCTIONS} entries in the mine.")


def read(
    runtime: Runtime, job: Row, reader_uuid: str, function: str, target: str, matcher: str
) -> dict[str, str]:
    matches = runtime.part(_Matches)
    if isinstance(wanted := matches.of(job, target, matcher), Conflict):
        raise Conflict(f"mine.get: {wanted.message}")
    query = sa.select(state_mine.c.value, state_mine.c.readers, host_table.c.name).join(host_table)
    with runtime.db.read() as conn:
        reader = hosts.get(conn, reader_uuid).name
        rows = conn.execute(query.where(state_mine.c.function == function).order_by(host_table.c.name)).all()
    values = {}
    for row in (row for row in rows if row.name in wanted):
        if not row.readers:
            values[row.name] = row.value
        elif isinstance(allowed := matches.of(job, *row.readers), set) and reader in allowed:
            values[row.name] = runtime.vault.open(row.value)
    return values


class _Answer:
    def __init__(self) -> None:
        self.lock, self.stale_at = threading.Lock(), time.monotonic() + _FRESH_SECONDS
        self.value: set[str] | Conflict | None = None


class _Matches:
    """All hosts of a job ask much the same, so answers are kept briefly. Failures are answers too."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._lock = runtime, threading.Lock()
        self._known: dict[tuple[str, str, str], _Answer] = {}

    def of(self, job: Row, target: str, matcher: str) -> set[str] | Conflict:
        with self._lock:
            recent = list(self._known.items())[-_MOST_ANSWERS:]
            self._known = {key: each for key, each in recent if each.stale_at > time.monotonic()}
            answer = self._known.setdefault((job.uuid, target, matcher), _Answer())
        with answer.lock:
            if answer.value is None:
                answer.value = self._work_out(job, target, matcher)
            return answer.value

    def _work_out(self, job: Row, target: str, matcher: str) -> set[str] | Conflict:
        groups = (job.options or {}).get("nodegroups", {})
        if targeting.needs_pillar(targeting.Target(target, matcher), groups):
            return Conflict(
                "a target in the mine cannot use the pillar, which would let hosts probe each other's."
            )
        with self._runtime.db.read() as conn:
            fleet = targeting.members(conn, self._runtime.conf, with_grains=matcher not in targets.BY_NAME)
        known = {each.host.name: each.approved for each in fleet if not each.host.never_enabled}
        try:
            return self._runtime.part(Sandbox).matching(known, target, matcher, groups)
        except Conflict as failure:
            return failure
