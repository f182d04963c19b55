"""Deleting what has expired: old events, tokens and sign-in failures."""

from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.reconciler.handlers import Again, Outcome, Reconciler, Run
from rackwright_common.tables import join_tokens, sign_in_failures, tokens

_INTERVAL = 3600
_EXPLAIN_JOIN_TOKENS_FOR = 7 * 86400  # Until then, a late host is told that its token expired.


def tidy(run: Run) -> Outcome:
    with run.write() as conn:
        now = clock.now(conn)
        conn.execute(tokens.delete().where(tokens.c.expires_at < now))
        conn.execute(sign_in_failures.delete().where(sign_in_failures.c.forget_at < now))
        long_ago = clock.after(conn, -_EXPLAIN_JOIN_TOKENS_FOR)
        conn.execute(join_tokens.delete().where(join_tokens.c.expires_at < long_ago))
        pruned = events.prune(conn, run.runtime.conf.events.retention_days)
    return Again(0 if pruned == events.PRUNE_BATCH else _INTERVAL)


RECONCILER = Reconciler("housekeeping", tidy, at_start=True)
