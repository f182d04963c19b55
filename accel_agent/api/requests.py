"""Reading accelerator requests (ARQs)."""

import re
from typing import Literal

from accel_agent import bindings
from rackwright_common.auth.rules import READER, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Link, Output
from rackwright_common.http.routes import Routes

READ = Rule("accelerator:arq:get", READER, "See the project's accelerator requests.")
READ_ALL = Rule("accelerator:arq:get_all_projects", SITE_READER, "See those of every project.")
routes = Routes()


class RequestQuery(Input):
    instance: str | None = None
    bind_state: Literal["resolved"] | None = None  # All are: a request exists only while it is bound.


class AcceleratorRequest(Output):
    uuid: str
    state: str = "Bound"
    device_profile_name: str | None
    device_profile_group_id: int | None
    hostname: str | None  # Hidden from projects, as the Compute API hides it.
    device_rp_uuid: str
    instance_uuid: str
    project_id: str
    attach_handle_type: str = "PCI"
    attach_handle_uuid: str
    attach_handle_info: dict[str, str]
    created_at: Instant
    updated_at: Instant | None = None
    links: list[Link]


class RequestList(Output):
    arqs: list[AcceleratorRequest]


@routes.get("/v2/accelerator_requests", READ, also=(READ_ALL,))
def list_requests(call: Call, query: RequestQuery) -> RequestList:
    project_id = call.project_unless(READ_ALL)
    with call.db.read() as conn:
        rows = bindings.listing(conn, project_id=project_id, instance_uuid=query.instance)
    return RequestList(arqs=[_view(call, row, with_host=project_id is None) for row in rows])


@routes.get("/v2/accelerator_requests/<uuid>", READ, also=(READ_ALL,))
def show_request(call: Call, uuid: str) -> AcceleratorRequest:
    project_id = call.project_unless(READ_ALL)
    with call.db.read() as conn:
        rows = bindings.listing(conn, project_id=project_id, uuid=uuid)
    if not rows:
        raise NotFound(f"Accelerator request {uuid} could not be found.")
    return _view(call, rows[0], with_host=project_id is None)


def _view(call: Call, row: Row, *, with_host: bool) -> AcceleratorRequest:
    fields = row._asdict()
    if not with_host:
        fields["hostname"] = None
    return AcceleratorRequest(
        **fields,
        device_rp_uuid=row.provider_uuid,
        attach_handle_uuid=row.device_uuid,
        attach_handle_info=dict(
            zip(("domain", "bus", "device", "function"), re.split("[:.]", row.address), strict=True)
        ),
        links=call.links(f"/v2/accelerator_requests/{row.uuid}"),
    )
