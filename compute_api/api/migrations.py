"""Migrations: the record of moves."""

from typing import Annotated

from pydantic import Field

from compute_api import migrations
from compute_api.api.server_models import Changes
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Link, Output, ShortText
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since

READ = Rule("compute:migrations:get", SITE_READER, "See migrations.")
routes = Routes()


class MigrationQuery(Changes):
    host: ShortText | None = None
    status: ShortText | None = None
    migration_type: migrations.Kind | None = None
    source_compute: ShortText | None = None
    instance_uuid: ShortText | None = None
    user_id: ShortText | None = None
    project_id: ShortText | None = None


class Migration(Output):
    id: int
    uuid: Annotated[str, Since(2, 59)]
    instance_uuid: str
    migration_type: Annotated[str, Since(2, 23)]
    status: str
    reason: str | None  # Not in Nova.
    source_compute: str
    source_node: str
    dest_compute: str | None
    dest_node: str | None
    dest_host: str | None
    old_instance_type_id: int
    new_instance_type_id: int
    user_id: Annotated[str | None, Since(2, 80)]
    project_id: Annotated[str | None, Since(2, 80)]
    created_at: Instant
    updated_at: Instant


class MigrationList(Output):
    migrations: list[Migration]
    migrations_links: list[Link] = Field(exclude_if=lambda links: not links)


@routes.get("/v2.1/os-migrations", READ)
def list_migrations(call: Call, query: MigrationQuery) -> MigrationList:
    equal_to = {
        "server_uuid": query.instance_uuid,
        "kind": query.migration_type,
        "source_host": query.source_compute,
        **{name: getattr(query, name) for name in ("status", "user_id", "project_id")},
    }
    with call.db.read() as conn:
        page = migrations.page(conn, call.window(query), equal_to, query.host, query.period)
    return MigrationList(migrations=list(map(_view, page.rows)), migrations_links=call.next_links(page))


def _view(row: Row) -> Migration:
    return Migration(
        **row._asdict(),
        **dict.fromkeys(("source_compute", "source_node"), row.source_host),
        **dict.fromkeys(("dest_compute", "dest_node", "dest_host"), row.target_host),
        instance_uuid=row.server_uuid,
        migration_type=row.kind,
        old_instance_type_id=row.old_flavor_id,
        new_instance_type_id=row.new_flavor_id,
    )
