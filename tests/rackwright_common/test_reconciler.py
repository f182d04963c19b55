import threading
from collections import Counter
from contextlib import closing

import pytest
import sqlalchemy as sa

from rackwright_common import tables
from rackwright_common.logs import caused_by, current_cause
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Reconciler, Run
from rackwright_common.reconciler.loop import Loop
from rackwright_common.runtime import Runtime
from tests.harness.site import load_config
from tests.harness.waiting import until


@pytest.fixture
def run_loop(runtime):
    loops = []

    def start(handler, on=runtime, **terms):
        loops.append(Loop(on, [Reconciler("chore", handler, **terms)]))
        loops[-1].start()
        return loops[-1]

    yield start
    for loop in loops:
        loop.stop()


def wake(runtime, *subjects):
    with runtime.db.write() as conn:
        for subject in subjects:
            tasks.wake(conn, "chore", subject)


def rows(runtime):
    with runtime.db.read() as conn:
        return conn.execute(sa.select(tables.tasks)).all()


def take(runtime, seconds):
    with runtime.db.write() as conn:
        return tasks.take(conn, "chore", 10, seconds)


def test_a_wake_up_runs_the_handler_under_its_request_id_without_the_timer(runtime, run_loop):
    runtime.conf.set_override("poll_interval", 3600, group="reconciler")
    seen = []
    run_loop(lambda run: seen.append((run.subject, current_cause().request_id)) or Done())
    with caused_by("req-1"):
        wake(runtime, "a")
    until(lambda: not rows(runtime))
    assert seen == [("a", "req-1")]


def test_work_whose_message_was_lost_is_found_by_the_timer(runtime, run_loop, tmp_path, database_url):
    seen = []
    run_loop(lambda run: seen.append(run.subject) or Done())
    with closing(Runtime(load_config(tmp_path, database_url))) as other_process:
        wake(other_process, "a")
    assert until(lambda: seen) == ["a"]


def test_a_wake_up_during_a_run_causes_one_more_run_after_it(runtime, run_loop):
    running, release, log = threading.Event(), threading.Event(), []

    def handler(run):
        log.append("begin")
        running.set()
        release.wait(30)
        log.append("end")
        return Done()

    run_loop(handler, workers=4)
    wake(runtime, "a")
    running.wait(30)
    for _ in range(3):
        wake(runtime, "a")
    release.set()
    until(lambda: not rows(runtime))
    assert log == ["begin", "end", "begin", "end"]


def test_a_wake_up_cuts_a_long_wait_short(runtime, run_loop):
    outcomes = [Done(), Again(3600)]
    run_loop(lambda run: outcomes.pop(), at_start=True)
    until(lambda: len(outcomes) == 1 and rows(runtime)[0].holder is None)
    wake(runtime, "")
    assert until(lambda: not rows(runtime))


def test_a_failure_is_recorded_and_tried_again(runtime, run_loop):
    errors_seen = []

    def handler(run):
        errors_seen.append(rows(runtime)[0].last_error)
        if run.lease.failures < 2:
            raise RuntimeError(f"failure {run.lease.failures}")
        return Done()

    run_loop(handler)
    wake(runtime, "a")
    until(lambda: not rows(runtime))
    assert errors_seen == [None, "failure 0", "failure 1"]


def test_a_held_task_is_not_taken_even_if_woken(runtime):
    wake(runtime, "a")
    assert len(take(runtime, 3600)) == 1
    wake(runtime, "a")
    assert take(runtime, 3600) == []


def test_a_worker_that_lost_its_lease_can_neither_write_nor_release(runtime):
    wake(runtime, "a")
    [frozen] = take(runtime, 0)
    [successor] = until(lambda: take(runtime, 3600))

    def write(lease, name):
        with Run(runtime, lease).write() as conn:
            conn.execute(tables.projects.insert(), {"id": name, "name": name})

    with pytest.raises(tasks.LeaseLost):
        write(frozen, "stale")
    with runtime.db.write() as conn:
        tasks.release(conn, frozen, None)
    write(successor, "current")
    with runtime.db.read() as conn:
        assert conn.scalars(sa.select(tables.projects.c.name)).all() == ["current"]


def test_renewing_before_an_action_keeps_others_out(runtime):
    wake(runtime, "a")
    [lease] = take(runtime, 0)
    Run(runtime, lease).renew(before_action=3600)
    assert take(runtime, 1) == []


def test_several_loops_run_each_task_once_and_within_their_bounds(runtime, run_loop):
    runs, lock, active = Counter(), threading.Lock(), []

    def handler(run):
        with lock:
            runs[run.subject] += 1
            active.append(run.subject)
            runs["most at once"] = max(runs["most at once"], len(active))
        run.renew(before_action=0)
        with lock:
            active.remove(run.subject)
        return Done()

    for _ in range(3):
        run_loop(handler, workers=2)
    wake(runtime, *map(str, range(60)))
    until(lambda: not rows(runtime))
    assert runs.pop("most at once") <= 6
    assert runs == Counter(map(str, range(60)))


def test_stopping_lets_a_running_handler_finish(runtime, run_loop):
    running = threading.Event()

    def handler(run):
        running.set()
        threading.Event().wait(0.2)
        return Done()

    loop = run_loop(handler, at_start=True)
    running.wait(30)
    loop.stop()
    assert rows(runtime) == []


def test_a_run_that_ends_in_its_last_write_is_still_fenced_and_loses_no_wake_up(runtime):
    def leased():
        with runtime.db.write() as conn:
            return Run(runtime, *tasks.take(conn, "last", 1, 0))

    with runtime.db.write() as conn:
        tasks.wake(conn, "last")
    overtaken, current = leased(), leased()
    with pytest.raises(tasks.LeaseLost), overtaken.write_last():
        pass
    with runtime.db.write() as conn:
        tasks.wake(conn, "last")
    with current.write_last():
        pass
    with leased().write_last():
        pass
    with runtime.db.read() as conn:
        assert tasks.next_due(conn, ["last"]) == {}


@pytest.mark.parametrize("delays", [(0, 900), (900, 0)])
def test_of_two_wake_ups_in_one_transaction_the_earlier_counts(runtime, delays):
    with runtime.db.write() as conn:
        for delay in delays:
            tasks.wake(conn, "kind", after=delay)
    with runtime.db.write() as conn:
        assert len(tasks.take(conn, "kind", 1, 60)) == 1
