"""Checking a password, with failures throttled across all processes."""

import math
import threading

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.auth import passwords, secret_values, users
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upsert
from rackwright_common.errors import Throttled, Unauthorized
from rackwright_common.runtime import Runtime
from rackwright_common.tables import sign_in_failures as failures

_ADDRESS_ALLOWANCE = 10  # Times that of one user at one address.


class PasswordCheck:
    """Failures count per user and address, so a stranger elsewhere cannot lock a user out."""

    def __init__(self, runtime: Runtime) -> None:
        self._db, self._conf = runtime.db, runtime.conf
        # This bounds scrypt's memory, and how far a burst of guesses can outrun the count.
        self._turns = threading.Semaphore(2)

    def user_for(self, password: str, address: str, *, name: str | None, user_id: str | None) -> Row:
        pair = secret_values.digest(f"{address} {user_id or name}")
        whole_address = secret_values.digest(address)
        allowed = self._conf.security_compliance.lockout_failure_attempts
        with self._turns:
            with self._db.read() as conn:
                _refuse_if_spent(conn, pair, allowed)
                _refuse_if_spent(conn, whole_address, allowed * _ADDRESS_ALLOWANCE)
                user = users.find(conn, name=name, user_id=user_id)
            stored = user.password_hash if user else passwords.decoy(self._conf.identity.password_hash_rounds)
            if passwords.matches(password, stored) and user and user.enabled:
                with self._db.write() as conn:
                    conn.execute(failures.delete().where(failures.c.digest == pair))
                return user
            with self._db.write() as conn:
                for digest in sorted((pair, whole_address)):
                    self._count(conn, digest)
                if user:
                    why = "the password was wrong" if user.enabled else "the user is disabled"
                    message = f"A sign-in from {address} was refused: {why}."
                    events.record(conn, users.subject(user), "sign_in_refused", message, "warning")
        raise Unauthorized("The user name or password is wrong, or the user is disabled.")

    def _count(self, conn: sa.Connection, digest: str) -> None:
        forget_at = clock.after(conn, self._conf.security_compliance.lockout_duration)
        count = sa.case((failures.c.forget_at > clock.now(conn), failures.c.failures + 1), else_=1)
        first = {"digest": digest, "failures": 1, "forget_at": forget_at}
        upsert(conn, failures, first, {"failures": count, "forget_at": forget_at})


def _refuse_if_spent(conn: sa.Connection, digest: str, allowed: int) -> None:
    spent = sa.select(failures.c.forget_at).where(failures.c.digest == digest, failures.c.failures >= allowed)
    until = conn.scalar(spent)
    if until and (wait := math.ceil(clock.seconds_until(conn, until))) > 0:
        raise Throttled(
            f"Too many failed sign-ins. Try again in {wait} s.", headers={"Retry-After": str(wait)}
        )
