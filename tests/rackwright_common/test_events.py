import sqlalchemy as sa

from rackwright_common import events, housekeeping, tables
from rackwright_common.db import clock, pages
from rackwright_common.reconciler.loop import Loop
from tests.harness.waiting import until

A, B = events.Subject("node", "id-a", "a"), events.Subject("node", "id-b", "b")


def history(runtime, subject=None):
    with runtime.db.read() as conn:
        page = events.newest_first(conn, pages.Window(5000), subject=subject)
    return [(row.message, row._mapping["count"]) for row in reversed(page.rows)]


def test_repeats_fold_for_each_thing_until_something_else_happens_to_it(runtime):
    with runtime.db.write() as conn:
        for subject, message in [(A, "down"), (B, "down"), (A, "down"), (A, "up"), (A, "down")]:
            events.record(conn, subject, "state", message)
    assert history(runtime, "a") == [("down", 2), ("up", 1), ("down", 1)]
    assert history(runtime, "id-b") == [("down", 1)]


def test_a_things_whole_history_is_found_by_its_new_name(runtime):
    with runtime.db.write() as conn:
        events.record(conn, A, "state", "before")
        events.record(conn, events.Subject("node", A.id, "renamed"), "state", "after")
    assert history(runtime, "renamed") == [("before", 1), ("after", 1)]


def test_any_text_from_a_machine_can_be_stored(runtime):
    with runtime.db.write() as conn:
        events.record(conn, A, "state", "nul \0 half \ud800 " + "x" * 100_000)
    [(message, _)] = history(runtime)
    assert message.startswith(r"nul \0 half \ud800 xx")
    assert len(message) == events.MAX_MESSAGE


def test_old_events_are_pruned_batch_after_batch(runtime, monkeypatch):
    monkeypatch.setattr(events, "PRUNE_BATCH", 3)
    with runtime.db.write() as conn:
        for number in range(10):
            events.record(conn, A, "state", str(number))
        conn.execute(sa.update(tables.events).values(last_at=clock.after(conn, -91 * 86400)))
        events.record(conn, A, "state", "9")  # It happened again just now, so it stays.
    loop = Loop(runtime, [housekeeping.RECONCILER])
    loop.start()
    try:
        assert until(lambda: history(runtime) == [("9", 2)])
    finally:
        loop.stop()
