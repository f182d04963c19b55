"""Reading, editing and deleting servers."""

from typing import Annotated

from compute_api import lifecycle, servers
from compute_api.api.server_models import (
    APPEARANCE,
    HOST_FIELDS,
    Changes,
    Metadata,
    OneServer,
    Server,
    ServerList,
    view,
)
from compute_api.api.server_rules import CHANGE, CHANGE_ANY, DELETE, DELETE_ANY, READ, READ_ALL, locked
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, ShortText
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since

routes = Routes()


class ServerQuery(Changes):
    name: ShortText | None = None
    status: ShortText | None = None
    host: ShortText | None = None
    availability_zone: ShortText | None = None
    project_id: ShortText | None = None
    tenant_id: ShortText | None = None
    user_id: ShortText | None = None
    image: ShortText | None = None
    flavor: ShortText | None = None
    ip: ShortText | None = None
    key_name: ShortText | None = None
    reservation_id: ShortText | None = None
    all_tenants: bool = False
    deleted: bool = False


class ServerChange(Input):
    name: Label = ""
    description: Annotated[ShortText | None, Since(2, 19)] = None


class ServerChangeBody(Input):
    server: ServerChange


class MetadataBody(Input):
    metadata: Metadata


@routes.get("/v2.1/servers", READ, also=(READ_ALL,))
def list_servers(call: Call, query: ServerQuery) -> Reply[ServerList]:
    details = dict.fromkeys(Server.model_fields.keys() - {"id", "name", "links"}, True)
    return Reply(list_servers_in_detail(call, query).body, exclude={"servers": {"__all__": details}})


@routes.get("/v2.1/servers/detail", READ, also=(READ_ALL,))
def list_servers_in_detail(call: Call, query: ServerQuery) -> Reply[ServerList]:
    across_projects, project_id = query.all_tenants or call.caller.system, query.project_id or query.tenant_id
    if across_projects or query.host or project_id not in (None, call.caller.project_id):
        call.require(READ_ALL)
    equal_to = {
        "project_id": project_id or (None if across_projects else call.caller.project_id),
        "host_name": query.host,
        "zone": query.availability_zone,
        "image_id": query.image,
        **{name: getattr(query, name) for name in ("user_id", "key_name", "reservation_id")},
    }
    status = query.status and query.status.upper()
    phases = [phase for phase, shown in APPEARANCE.items() if shown.status == status] if status else None
    # As in Nova, a list of what has changed shows deletions too.
    deleted = True if query.deleted or status == "DELETED" else None if any(query.period) else False
    wanted = servers.Selection(deleted, query.period, query.name, phases, query.flavor, query.ip, equal_to)
    with call.db.snapshot() as conn:
        page = servers.page(conn, call.window(query), wanted)
    listing = ServerList(servers=[view(call, row) for row in page.rows], servers_links=call.next_links(page))
    return Reply(listing, exclude={} if call.allows(READ_ALL) else {"servers": {"__all__": HOST_FIELDS}})


@routes.get("/v2.1/servers/<server_id>", READ, also=(READ_ALL,))
def show_server(call: Call, server_id: str) -> Reply[OneServer]:
    with call.db.snapshot() as conn:
        return _one(call, servers.get(conn, server_id, call.project_unless(READ_ALL)))


@routes.put("/v2.1/servers/<server_id>", CHANGE, also=(CHANGE_ANY, READ_ALL))
def update_server(call: Call, server_id: str, body: ServerChangeBody) -> Reply[OneServer]:
    with call.db.write() as conn:
        changes = body.server.model_dump(exclude_unset=True)
        return _one(call, lifecycle.edit(conn, locked(conn, call, server_id), **changes))


@routes.delete("/v2.1/servers/<server_id>", DELETE, status=204, also=(DELETE_ANY,))
def delete_server(call: Call, server_id: str) -> None:
    with call.db.write() as conn:
        lifecycle.delete(conn, call.conf, locked(conn, call, server_id, DELETE_ANY), call.caller)


@routes.get("/v2.1/servers/<server_id>/metadata", READ, also=(READ_ALL,))
def show_metadata(call: Call, server_id: str) -> MetadataBody:
    return MetadataBody(metadata=show_server(call, server_id).body.server.metadata)


@routes.get("/v2.1/servers/<server_id>/os-security-groups", READ, also=(READ_ALL,))
def list_security_groups(call: Call, server_id: str) -> dict[str, list[str]]:
    """There are none. Ansible asks before it leaves a server as it is."""
    show_server(call, server_id)
    return {"security_groups": []}


@routes.post("/v2.1/servers/<server_id>/metadata", CHANGE, also=(CHANGE_ANY,))
def add_metadata(call: Call, server_id: str, body: MetadataBody) -> MetadataBody:
    with call.db.write() as conn:
        server = locked(conn, call, server_id)
        if len(merged := server.properties | body.metadata) > servers.MOST_PROPERTIES:
            raise Invalid(f"metadata: a server may have at most {servers.MOST_PROPERTIES} items.")
        return MetadataBody(metadata=lifecycle.edit(conn, server, properties=merged).properties)


@routes.delete("/v2.1/servers/<server_id>/metadata/<path:key>", CHANGE, status=204, also=(CHANGE_ANY,))
def delete_metadata(call: Call, server_id: str, key: str) -> None:
    with call.db.write() as conn:
        server = locked(conn, call, server_id)
        if key not in server.properties:
            raise NotFound(f"The server {server.name} has no metadata item {key[:255]}.")
        lifecycle.edit(
            conn, server, properties={name: each for name, each in server.properties.items() if name != key}
        )


def _one(call: Call, server: Row) -> Reply[OneServer]:
    return Reply(
        OneServer(server=view(call, server)), exclude={} if call.allows(READ_ALL) else {"server": HOST_FIELDS}
    )
