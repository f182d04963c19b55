"""Encrypting the secrets that a schema before 0008 kept in instance_info. A migration has no key."""

import sqlalchemy as sa

from inventory_api import node_secrets, nodes
from inventory_api.tables import nodes as node_table
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run


def _seal(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        filled = conn.execute(sa.select(node_table).where(node_table.c.instance_info != {})).all()
    for node in filled:
        values = node_secrets.seal_instance_info(run.runtime.vault, node.instance_info, node)
        if values["instance_info"] != node.instance_info:
            with run.write() as conn:
                nodes.change(conn, node, **values)
    return Done()


RECONCILER = Reconciler("inventory.clear_secrets", _seal, at_start=True)
