"""Every encrypted value in the database."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from compute_api.tables import guests
from inspector.tables import inspection_rules
from inventory_api.tables import deployments, nodes
from rackwright_common.db.columns import Row
from rackwright_common.db.database import Database
from rackwright_common.key_files import Key
from rackwright_common.tables import certificate_authority
from state_api.tables import state_jobs, state_mine, state_pillars, state_results

_BATCH = 100


class _Place(NamedTuple):
    what: str
    column: sa.Column[Any]  # Of one token, or of a mapping to tokens.
    only: sa.ColumnElement[bool] = sa.true()

    def batches(self, db: Database) -> Iterator[Sequence[Row]]:
        """Each row is the value and then its primary key. No transaction is open between batches."""
        keys = list(self.column.table.primary_key)
        query = sa.select(self.column, *keys).where(self.column.is_not(None), self.only).order_by(*keys)
        page = query
        while True:
            with db.read() as conn:
                rows = conn.execute(page.limit(_BATCH)).all()
            if not rows:
                return
            yield rows
            page = query.where(sa.tuple_(*keys) > tuple(rows[-1][1:]))


PLACES = (
    _Place("BMC passwords", nodes.c.sealed_secrets, nodes.c.sealed_secrets != {}),
    _Place("nodes' instance_info", nodes.c.sealed_instance_info, nodes.c.sealed_instance_info != {}),
    _Place("ramdisks' tokens", nodes.c.sealed_agent_token),
    _Place("deployed images' sources", deployments.c.sealed_image),
    _Place("config drives", deployments.c.sealed_config_drive),
    _Place("the private CA", certificate_authority.c.sealed_key),
    _Place("inspection rules", inspection_rules.c.sealed),
    _Place("guests' user data", guests.c.sealed_user_data),
    _Place("jobs' pillar", state_pillars.c.sealed),
    _Place("jobs' arguments", state_jobs.c.sealed_words),
    _Place("commands' output", state_results.c.sealed_returned),
    _Place("the mine", state_mine.c.value, state_mine.c.readers.is_not(None)),
)


def any_kind(conn: sa.Connection) -> str | None:
    """One kind of secret that the database holds."""
    for place in PLACES:
        if conn.execute(sa.select(1).where(place.column.is_not(None), place.only).limit(1)).first():
            return place.what
    return None


def census(db: Database, keys: Sequence[Key]) -> tuple[int, Counter[str]]:
    """How many values these keys open, and how many of each kind they do not."""
    fernets, opened, lost = [Fernet(key.secret) for key in keys], 0, Counter[str]()
    for place in PLACES:
        for value, *_ in (row for batch in place.batches(db) for row in batch):
            for token in value.values() if isinstance(value, dict) else [value]:
                is_open = any(_opens(fernet, token) for fernet in fernets)
                opened += is_open
                lost[place.what] += not is_open
    return opened, +lost


def listed(lost: Counter[str]) -> str:
    return ", ".join(f"{what} ({count})" for what, count in lost.items())


def reseal(db: Database, keys: Sequence[Key]) -> int:
    """With the first key, while the services run. Returns how many rows changed."""
    fernets, changed = [Fernet(key.secret) for key in keys], 0

    def renewed(token: str) -> str:
        is_old = not _opens(fernets[0], token) and any(_opens(fernet, token) for fernet in fernets[1:])
        return MultiFernet(fernets).rotate(token).decode() if is_old else token

    for place in PLACES:
        table = place.column.table
        for value, *key in (row for batch in place.batches(db) for row in batch):
            while value and (new := _each(value, renewed)) != value:
                this = [column == part for column, part in zip(table.primary_key, key, strict=True)]
                # One row at a time, so that no lock is waited for while one is held.
                with db.write() as conn:
                    swap = table.update().where(*this, place.column == value).values({place.column: new})
                    changed += conn.execute(swap).rowcount
                    value = conn.scalar(sa.select(place.column).where(*this, place.only))
    return changed


def _each(value: str | dict[str, str], change: Callable[[str], str]) -> str | dict[str, str]:
    return (
        {name: change(token) for name, token in value.items()} if isinstance(value, dict) else change(value)
    )


def _opens(fernet: Fernet, token: str) -> bool:
    try:
        fernet.extract_timestamp(token)  # It checks the signature, and does not decrypt.
    except InvalidToken:
        return False
    return True
