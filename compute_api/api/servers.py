"""Creating, reading and deleting servers."""

import sqlalchemy as sa

from compute_api import assignments, flavors, servers
from compute_api.api.flavors import READ_PRIVATE
from compute_api.api.server_models import (
    APPEARANCE,
    HOST_FIELDS,
    NewServer,
    NewServerBody,
    OneServer,
    Server,
    ServerList,
    ServerQuery,
    view,
)
from inventory_api import images
from rackwright_common.auth.rules import ADMIN, PROJECT_MEMBER, READER, SITE_READER, Rule
from rackwright_common.errors import Forbidden, Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Reply, Routes
from scheduler import aggregates, hosts
from scheduler.plugins.enabled import Enabled

READ = Rule("compute:servers:get", READER, "See the project's servers.")
READ_ALL = Rule(
    "compute:servers:get_all_projects", SITE_READER, "See every project's servers, and their hosts."
)
CREATE = Rule("compute:servers:create", PROJECT_MEMBER, "Create a server in the project.")
CHOOSE_HOST = Rule("compute:servers:create:requested_destination", ADMIN, "Name the host of a new server.")
DELETE = Rule(
    "compute:servers:delete", f"{ADMIN} or ({PROJECT_MEMBER})", "Delete one of the project's servers."
)
DELETE_ANY = Rule("compute:servers:delete_all_projects", ADMIN, "Delete any project's server.")
routes = Routes()


@routes.get("/v2.1/servers", READ, also=(READ_ALL,))
def list_servers(call: Call, query: ServerQuery) -> Reply[ServerList]:
    details = dict.fromkeys(Server.model_fields.keys() - {"id", "name", "links"}, True)
    return Reply(list_servers_in_detail(call, query).body, exclude={"servers": {"__all__": details}})


@routes.get("/v2.1/servers/detail", READ, also=(READ_ALL,))
def list_servers_in_detail(call: Call, query: ServerQuery) -> Reply[ServerList]:
    across_projects = query.all_tenants or call.caller.system
    if across_projects or query.host or query.project_id not in (None, call.caller.project_id):
        call.require(READ_ALL)
    equal_to = {
        "project_id": query.project_id or (None if across_projects else call.caller.project_id),
        "user_id": query.user_id,
        "host_name": query.host,
        "zone": query.availability_zone,
    }
    status = query.status and query.status.upper()
    phases = [phase for phase, shown in APPEARANCE.items() if shown.status == status] if status else None
    deleted = query.deleted or status == "DELETED"
    with call.db.read() as conn:
        page = servers.page(
            conn, call.window(query), deleted=deleted, name_part=query.name, phases=phases, equal_to=equal_to
        )
    listing = ServerList(servers=[view(call, row) for row in page.rows], servers_links=call.next_links(page))
    return Reply(listing, exclude={} if call.allows(READ_ALL) else {"servers": {"__all__": HOST_FIELDS}})


@routes.post("/v2.1/servers", CREATE, status=202, also=(CHOOSE_HOST, READ_PRIVATE))
def create_server(call: Call, body: NewServerBody) -> Reply[OneServer]:
    new = body.server
    if call.caller.project_id is None:
        raise Forbidden("A server belongs to a project. Sign in with a project's scope.")
    if _last_part(new.image_ref) not in (images.LEASE.name, images.LEASE.id):
        raise Invalid(
            f"server.imageRef: a server cannot use the image {new.image_ref}, only the built-in lease."
        )
    owner = {"project_id": call.caller.project_id, "user_id": call.caller.user_id}
    fields = {
        "name": new.name,
        "description": new.description,
        "properties": new.metadata,
        "image_id": images.LEASE.id,
    }
    with call.db.write() as conn:
        try:
            flavor = flavors.get(conn, _last_part(new.flavor_ref), private_too=call.allows(READ_PRIVATE))
            request = flavors.request_for(conn, flavor, *_destination(conn, call, new))
        except NotFound as error:  # The URL was right, so this is no 404.
            raise Invalid(error.message) from None
        request = request.model_copy(
            update={"project_id": call.caller.project_id, "image_id": images.LEASE.id}
        )
        request = call.runtime.part(Enabled).with_hints(conn, request, body.hints)
        server = view(
            call, servers.create(conn, fields | owner, flavor, request, call.conf.instance_build_timeout)
        )
    return Reply(
        OneServer(server=server), {"Location": server.links[0].href}, exclude={"server": HOST_FIELDS}
    )


@routes.get("/v2.1/servers/<server_id>", READ, also=(READ_ALL,))
def show_server(call: Call, server_id: str) -> Reply[OneServer]:
    project_id = call.project_unless(READ_ALL)
    with call.db.read() as conn:
        server = OneServer(server=view(call, servers.get(conn, server_id, project_id)))
    return Reply(server, exclude={} if project_id is None else {"server": HOST_FIELDS})


@routes.delete("/v2.1/servers/<server_id>", DELETE, status=204, also=(DELETE_ANY,))
def delete_server(call: Call, server_id: str) -> None:
    with call.db.write() as conn:
        assignments.delete_server(conn, call.conf, server_id, call.project_unless(DELETE_ANY))


def _last_part(reference: str) -> str:
    """A reference is an id, or a URL that ends in one."""
    return reference.rstrip("/").rpartition("/")[2]


def _destination(conn: sa.Connection, call: Call, new: NewServer) -> tuple[str | None, str | None]:
    zone, _, host = (new.availability_zone or "").partition(":")
    if zone and zone not in (known := aggregates.zone_names(conn, call.conf.default_availability_zone)):
        raise Invalid(
            f"server.availability_zone: there is no zone {zone}. The zones are {', '.join(sorted(known))}."
        )
    if host := new.host or host:
        call.require(CHOOSE_HOST)
        host = hosts.get(conn, host).name
    return zone or None, host or None
