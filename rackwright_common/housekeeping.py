"""Deleting what has expired: old events, tokens, sign-in failures and the rows of processes that are gone."""

from rackwright_common import events, processes
from rackwright_common.db import clock
from rackwright_common.outbox.all_sinks import SINKS
from rackwright_common.reconciler.handlers import Again, Outcome, Reconciler, Run
from rackwright_common.tables import join_tokens, sign_in_failures, tokens

_INTERVAL = 3600
_EXPLAIN_JOIN_TOKENS_FOR = 7 * 86400  # Until then, a late host is told that its token expired.


def tidy(run: Run) -> Outcome:
    conf = run.runtime.conf
    with run.write() as conn:
        now = clock.now(conn)
        conn.execute(tokens.delete().where(tokens.c.expires_at < now))
        conn.execute(sign_in_failures.delete().where(sign_in_failures.c.forget_at < now))
        long_ago = clock.after(conn, -_EXPLAIN_JOIN_TOKENS_FOR)
        conn.execute(join_tokens.delete().where(join_tokens.c.expires_at < long_ago))
        processes.forget_gone(conn)
        unsent = [sink.awaits() for sink in SINKS if sink.is_on(conf)]
        pruned = events.prune(conn, conf.events.retention_days, *unsent)
        if unsent:  # Even for a sink that never takes them, the log does not grow without end.
            pruned += events.prune(conn, 2 * conf.events.retention_days)
    return Again(0 if pruned >= events.PRUNE_BATCH else _INTERVAL)


RECONCILER = Reconciler("housekeeping", tidy, at_start=True)
