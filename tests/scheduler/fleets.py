"""Snapshots that are made without a database."""

import itertools
from collections import Counter

import numpy as np

from scheduler.deciding.decider import Sitting
from scheduler.ledger import claims
from scheduler.ledger.inventories import Inventory
from scheduler.plugins.enabled import Enabled
from scheduler.snapshot.census import Census
from scheduler.snapshot.columns import Snapshot
from scheduler.snapshot.trees import Layout, Slot, Tree


def tree(name, *providers, aggregates=(), positions=()):
    """Each provider is (traits, {class: (inventory, used)}). The first is the root of the others."""
    held = [(n, key, *value) for n, (_, offers) in enumerate(providers) for key, value in offers.items()]
    layout = Layout(
        (None, *[0] * (len(providers) - 1)),
        tuple(frozenset(traits) for traits, _ in providers),
        (frozenset(aggregates), *[frozenset()] * (len(providers) - 1)),
        tuple(Slot(n, key, i.min_unit, i.step_size, i.max_unit < i.capacity) for n, key, i, _ in held),
        positions,
    )
    uuids = (name, *(f"{name}-{n}" for n in range(1, len(providers))))
    return Tree(name, uuids, layout, tuple(each[2] for each in held), [each[3] for each in held])


def plain(name, aggregates=(), **totals):
    return tree(name, ((), {key: (Inventory(n, n), 0) for key, n in totals.items()}), aggregates=aggregates)


def snapshot(trees):
    hosts = Snapshot("z")
    for each in trees:
        hosts.put(each)
    hosts.census = Census(None, hosts.row_of, len(hosts))
    return hosts


def sitting(hosts, conf):
    return Sitting(None, hosts, Enabled(type("Runtime", (), {"conf": conf})), np.random.default_rng(1))


def can_seat(host, asks):
    """For devices that each have one unit."""
    free = [
        (slot, host.layout.traits[slot.provider]) for n, slot in enumerate(host.layout.slots) if host.free(n)
    ]
    units = [ask for ask in asks for _ in range(ask.count)]
    return any(
        all(
            slot.resource_class == ask.resource_class and ask.traits.admit(traits)
            for (slot, traits), ask in zip(chosen, units, strict=True)
        )
        for chosen in itertools.permutations(free, len(units))
    )


def claimed(choices):
    total = Counter()
    for choice in choices:
        for provider, held in choice.allocations.items():
            total.update({(provider, name): amount for name, amount in held.items()})
    return total


def claim(conn, consumer, choice):
    """As a service does that has asked for a decision."""
    if is_open := claims.is_open(conn, choice, consumer.group_uuid):
        claims.replace(conn, [], [(consumer._replace(host_uuid=choice.host_uuid), choice.allocations)])
    return is_open
