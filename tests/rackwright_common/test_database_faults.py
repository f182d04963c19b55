"""Deadlocks and dropped connections."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from inventory_api import nodes
from rackwright_common.db import faults
from rackwright_common.db.database import before_commit
from rackwright_common.tables import event_sinks
from tests.harness import servers

on_servers = pytest.mark.parametrize("database_url", servers.ADMIN_URLS, indirect=True)


def drop(conn, db):
    is_postgresql = conn.dialect.name == "postgresql"
    own = conn.exec_driver_sql(f"SELECT {'pg_backend_pid' if is_postgresql else 'connection_id'}()").scalar()
    with db.read() as other:
        other.exec_driver_sql(f"SELECT pg_terminate_backend({own}, 5000)" if is_postgresql else f"KILL {own}")


@pytest.mark.real
@on_servers
def test_the_victim_of_a_deadlock_begins_again(runtime):
    with runtime.db.write() as conn:
        conn.execute(event_sinks.insert(), [{"name": name, "after_id": 0} for name in "ab"])
    both, attempts = threading.Barrier(2), []

    def add(order):
        attempts.append(order)
        with runtime.db.write() as conn:
            for name in order:
                conn.execute(
                    event_sinks.update().filter_by(name=name).values(after_id=event_sinks.c.after_id + 1)
                )
                if name == order[0] and attempts.count(order) == 1:
                    both.wait()

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda order: faults.retried(lambda: add(order)), ["ab", "ba"]))
    with runtime.db.read() as conn:
        assert (conn.scalars(sa.select(event_sinks.c.after_id)).all(), len(attempts)) == ([2, 2], 3)


@pytest.mark.real
@on_servers
@pytest.mark.parametrize("at_commit", [False, True])
def test_a_request_whose_connection_drops_is_repeated_unless_it_may_have_committed(
    site, admin, monkeypatch, at_commit
):
    create, calls = nodes.insert, []

    def flaky(conn, *arguments, **more):
        calls.append(1)
        if len(calls) == 1 and not at_commit:
            drop(conn, site.runtime.db)
        made = create(conn, *arguments, **more)
        if at_commit:
            before_commit(conn, ("~",), lambda: drop(conn, site.runtime.db))
        return made

    monkeypatch.setattr(nodes, "insert", flaky)
    reply = admin.request(
        "POST", "/baremetal/v1/nodes", {"driver": "fake-hardware"}, expect=503 if at_commit else 201
    )
    assert (len(calls), "may have taken effect" in reply.text) == (1 if at_commit else 2, at_commit)
    assert len(admin.get("/baremetal/v1/nodes")["nodes"]) == (not at_commit)
