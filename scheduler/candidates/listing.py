"""Finding providers by what they are and have."""

from collections.abc import Sequence

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from scheduler.candidates.query import Group
from scheduler.decisions import Labels
from scheduler.tables import inventories, provider_aggregates, provider_traits, providers


def matching(conn: sa.Connection, wanted: Group, name: str | None, uuid: str | None) -> Sequence[Row]:
    query = sa.select(providers).order_by(providers.c.id)
    query = query.filter_by(**{key: value for key, value in (("name", name), ("uuid", uuid)) if value})
    if wanted.in_tree:
        member = providers.alias()
        root = sa.select(member.c.root_uuid).where(member.c.uuid == wanted.in_tree)
        query = query.where(providers.c.root_uuid.in_(root))
    query = query.where(
        *_labelled(provider_traits.c.trait, wanted.traits),
        *_labelled(provider_aggregates.c.aggregate_uuid, wanted.aggregates),
        *(providers.c.uuid.in_(_able_to_give(*each)) for each in wanted.resources),
    )
    return conn.execute(query).all()


def _labelled(label: sa.Column[str], wanted: Labels) -> list[sa.ColumnElement[bool]]:
    having = sa.select(label.table.c.provider_uuid)
    terms: list[sa.ColumnElement[bool]] = [
        providers.c.uuid.in_(having.where(label.in_(each))) for each in wanted.choices
    ]
    if wanted.forbidden:
        terms.append(
            ~having.where(
                label.table.c.provider_uuid == providers.c.uuid, label.in_(wanted.forbidden)
            ).exists()
        )
    return terms


def _able_to_give(resource_class: str, amount: int) -> sa.Select[str]:
    held = inventories.c
    return sa.select(held.provider_uuid).where(
        held.resource_class == resource_class,
        held.used + amount <= (held.total - held.reserved) * held.allocation_ratio,
        held.min_unit <= amount,
        held.max_unit >= amount,
        sa.literal(amount, sa.BigInteger) % held.step_size == 0,
    )
