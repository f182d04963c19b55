from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.database import Database, signal_after_commit
from rackwright_common.errors import SetupError
from rackwright_common.tables import event_sinks, projects
from scheduler.ledger import stamps
from state_api.tables import state_files
from tests.harness.site import load_config


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("oracle://u:hunter2@h/d", "names oracle"),
        ("hunter2", "is not a URL"),
        ("sqlite://", "names no database"),
    ],
)
def test_an_unusable_url_is_explained_without_its_password(tmp_path, url, message):
    with pytest.raises(SetupError, match=message) as raised:
        Database(load_config(tmp_path, url))
    assert "hunter2" not in raised.value.message


def test_names_compare_exactly_and_large_values_come_back_whole(runtime):
    names, content = ["Host1", "host1", "host1 ", "höst1", "🖥"], bytes(range(256)) * 4000
    with runtime.db.write() as conn:
        conn.execute(projects.insert(), [{"id": str(n), "name": name} for n, name in enumerate(names)])
        conn.execute(state_files.insert(), {"digest": "d", "content": content})
    with runtime.db.read() as conn:
        assert [
            conn.scalars(sa.select(projects.c.name).filter_by(name=name)).one() for name in names
        ] == names
        assert conn.scalar(sa.select(state_files.c.content)) == content


def test_the_clock_is_utc_and_moves_within_a_transaction(runtime):
    with runtime.db.write() as conn:
        readings = [clock.now(conn) for _ in range(50)]
    assert readings[0] < readings[-1]
    assert abs((readings[0] - datetime.now(UTC)).total_seconds()) < 600


def test_a_signal_is_sent_only_after_a_commit(runtime):
    heard = []
    runtime.bus.subscribe(heard.append)

    def write(name, fail):
        with runtime.db.write() as conn:
            signal_after_commit(conn, name)
            conn.execute(projects.insert(), {"id": name, "name": name})
            if fail:
                raise KeyError

    with pytest.raises(KeyError):
        write("undone", True)
    write("done", False)
    with runtime.db.read() as conn:
        assert (heard, conn.scalars(sa.select(projects.c.id)).all()) == ([{"done"}], ["done"])


def test_a_check_made_under_the_ledger_lock_sees_every_earlier_commit(runtime):
    def add_if_absent(number):
        with runtime.db.write() as conn:
            conn.execute(sa.select(projects)).all()  # Under repeatable read, this would fix the view.
            count = stamps.lock(conn)
            if not conn.execute(
                sa.select(projects).where(projects.c.name.startswith(f"{number % 5}-"))
            ).first():
                conn.execute(projects.insert(), {"id": str(number), "name": f"{number % 5}-{number}"})
        return count

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add_if_absent, range(40))) == list(range(1, 41))
    with runtime.db.read() as conn:
        assert len(conn.execute(sa.select(projects)).all()) == 5


def test_a_snapshot_sees_one_moment_and_leaves_its_connection_as_it_was(runtime):
    def add(name):
        with runtime.db.write() as conn:
            conn.execute(event_sinks.insert().values(name=name, after_id=0))

    names = sa.select(event_sinks.c.name)
    with runtime.db.snapshot() as conn:
        assert conn.scalars(names).all() == []
        add("a")
        assert conn.scalars(names).all() == []
    if not runtime.db.is_sqlite:
        with runtime.db.write() as one, runtime.db.write() as two:
            assert one.get_isolation_level() == two.get_isolation_level() == "READ COMMITTED"
