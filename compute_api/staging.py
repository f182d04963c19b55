"""A cold move's disk on its way through the image store. It has the migration's uuid, and nobody owns it."""

from contextlib import suppress

import sqlalchemy as sa

from inventory_api import images
from rackwright_common.db.columns import Row
from rackwright_common.errors import Forbidden, NotFound
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run

_REMOVAL = "compute.staging"


def create(conn: sa.Connection, server: Row, migration_uuid: str) -> None:
    name = {
        "uuid": migration_uuid,
        "name": f"move-{migration_uuid}",
        "properties": {"instance_uuid": server.uuid},
    }
    hidden = {"visibility": "private", "os_hidden": True, "protected": False, "tags": []}
    kind = {"disk_format": "qcow2", "container_format": "bare", "min_disk": 0, "min_ram": 0}
    images.create(conn, name | hidden | kind)


def discard(conn: sa.Connection, migration_uuid: str) -> None:
    """If there is one."""
    if images.RECORDS.find(conn, migration_uuid):
        tasks.wake(conn, _REMOVAL, migration_uuid)


def _remove(run: Run) -> Outcome:
    with suppress(NotFound, Forbidden):  # An admin has deleted or protected it.
        images.delete(run.runtime, run.subject)
    return Done()


RECONCILER = Reconciler(_REMOVAL, _remove)
