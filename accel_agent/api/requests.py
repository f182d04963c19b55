"""Accelerator requests (ARQs)."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field

from accel_agent import arqs, chosen_binds
from accel_agent.api.listing import Listing, window
from accel_agent.chosen_binds import Target
from accel_agent.pci.functions import parts_of
from rackwright_common.auth.rules import PROJECT_MEMBER, READER, SITE_READER, SITE_WRITER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotAcceptable, RackwrightError
from rackwright_common.http.call import Call
from rackwright_common.http.models import (
    Input,
    Instant,
    Label,
    LenientInput,
    Link,
    Output,
    Paged,
    ShortText,
    as_uuid,
)
from rackwright_common.http.routes import Routes
from scheduler.ledger import stamps

_PATH = "/v2/accelerator_requests"
_MOST = 256  # In one call.
READ = Rule("accelerator:arq:get", READER, "See the project's accelerator requests.")
READ_ALL = Rule("accelerator:arq:get_all_projects", SITE_READER, "See those of every project.")
WRITE = Rule(
    "accelerator:arq:create", f"({PROJECT_MEMBER}) or role:service", "Create and delete unbound requests."
)
BIND = Rule(
    "accelerator:arq:update",
    f"{SITE_WRITER} or service_roles:service",
    "Bind and unbind any project's requests, and delete bound ones.",
)
routes = Routes()


class Locked(RackwrightError):
    status, code = 423, "unresolved"


class NewRequests(LenientInput):
    device_profile_name: ShortText


class RequestQuery(Paged):
    instance: ShortText | None = None
    bind_state: Literal["resolved"] | None = None


class Selection(Input):
    arqs: Annotated[str, Field(max_length=37 * _MOST)] | None = None
    instance: ShortText | None = None


class Operation(Input):
    op: Literal["add", "remove"]
    path: Literal["/hostname", "/device_rp_uuid", "/instance_uuid", "/project_id"]
    value: Label | None = None


Patches = Annotated[
    dict[ShortText, Annotated[list[Operation], Field(min_length=1, max_length=4)]],
    Field(min_length=1, max_length=_MOST),
]


class AcceleratorRequest(Output):
    uuid: str
    state: str
    reason: str | None  # Why it is BindFailed.
    device_profile_name: str | None
    device_profile_group_id: int | None
    hostname: str | None  # Hidden from projects, as the Compute API hides it.
    device_rp_uuid: str | None
    instance_uuid: str | None
    project_id: str
    attach_handle_type: str = ""
    attach_handle_uuid: str | None = None
    attach_handle_info: dict[str, str] = Field(default={})
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class RequestList(Listing):
    arqs: list[AcceleratorRequest]


@routes.get(_PATH, READ, also=(READ_ALL, BIND))
def list_requests(call: Call, query: RequestQuery) -> RequestList:
    project_id, instance = _confined_to(call), query.instance and (as_uuid(query.instance) or query.instance)
    with call.db.read() as conn:
        resolved = bool(query.bind_state) and not instance
        page = arqs.page(
            conn, window(call, query), resolved=resolved, project_id=project_id, instance_uuid=instance
        )
    if query.bind_state and any(arq.state not in arqs.RESOLVED for arq in page.rows):
        raise Locked(f"The host of the instance {instance} is still preparing its devices.")
    return RequestList(arqs=[_view(call, row, project_id) for row in page.rows], next=call.next_url(page))


@routes.post(_PATH, WRITE, status=201)
def create_requests(call: Call, body: NewRequests) -> RequestList:
    project_id = call.own_project("A request")
    with call.db.write() as conn:
        rows = arqs.create(conn, body.device_profile_name, project_id, call.conf.accelerator.orphan_time)
    return RequestList(arqs=[_view(call, row, None) for row in rows], next=None)


@routes.get(f"{_PATH}/<uuid>", READ, also=(READ_ALL, BIND))
def show_request(call: Call, uuid: str) -> AcceleratorRequest:
    project_id = _confined_to(call)
    with call.db.read() as conn:
        return _view(call, arqs.get(conn, uuid, project_id), project_id)


@routes.patch(_PATH, BIND, status=202)
def bind_or_unbind(call: Call, body: Patches) -> None:
    kinds = {operation.op for operations in body.values() for operation in operations}
    if len(kinds) > 1:
        raise Invalid("One call either binds, with add, or unbinds, with remove.")
    targets = {uuid: _target(call, uuid, operations) for uuid, operations in body.items()}
    with call.db.write() as conn:
        if kinds == {"add"}:
            chosen_binds.bind(conn, call.conf, targets)
        else:
            stamps.lock(conn)
            chosen_binds.unbind(conn, call.conf, [arqs.get(conn, uuid) for uuid in body])


@routes.patch(f"{_PATH}/<uuid>", BIND, status=202)
def bind_or_unbind_one(call: Call, uuid: str, body: Patches) -> None:
    if uuid not in body:
        raise Invalid(f"The body must have the key {uuid[:80]}, as the path does.")
    bind_or_unbind(call, body)


@routes.delete(_PATH, WRITE, status=204, also=(BIND,))
def delete_requests(call: Call, query: Selection) -> None:
    if bool(query.arqs) == bool(query.instance):
        raise Invalid("Say which requests to delete, with either ?arqs=a,b or ?instance=.")
    if instance := query.instance:
        call.require(BIND)
        _delete(call, lambda conn: arqs.of_instances(conn, [as_uuid(instance) or instance]))
    else:
        project_id, uuids = call.project_unless(BIND), dict.fromkeys(str(query.arqs).split(","))
        _delete(call, lambda conn: [arqs.get(conn, uuid.strip(), project_id) for uuid in uuids])


@routes.delete(f"{_PATH}/<uuid>", WRITE, status=204, also=(BIND,))
def delete_request(call: Call, uuid: str) -> None:
    _delete(call, lambda conn: [arqs.get(conn, uuid, call.project_unless(BIND))])


def _delete(call: Call, find: Callable[[sa.Connection], Sequence[Row]]) -> None:
    with call.db.write() as conn:
        stamps.lock(conn)
        rows = find(conn)
        if any(arq.state in arqs.HOLDING for arq in rows):
            call.require(BIND)
        chosen_binds.delete(conn, call.conf, rows)


def _confined_to(call: Call) -> str | None:
    return None if call.allows(BIND) else call.project_unless(READ_ALL)


def _target(call: Call, uuid: str, operations: Sequence[Operation]) -> Target:
    values = {operation.path[1:]: operation.value or "" for operation in operations}
    if "project_id" in values and call.version < (2, 1):
        raise NotAcceptable(f"{uuid}: /project_id needs version 2.1; the request has {call.version}.")
    if len(values) < len(operations) or not values.keys() >= set(Target._fields[:3]):
        raise Invalid(f"{uuid}: give /hostname, /device_rp_uuid and /instance_uuid, once each.")
    for name, value in values.items() if operations[0].op == "add" else ():
        values[name] = (as_uuid(value) or "") if name.endswith("uuid") else value
        if not values[name]:
            raise Invalid(f"{uuid}: /{name} needs {'a UUID' if name.endswith('uuid') else 'a value'}.")
    return Target(**values)


def _view(call: Call, arq: Row, confined_to: str | None) -> AcceleratorRequest:
    fields = arq._asdict()
    if confined_to is not None:
        fields["hostname"] = None
    if arq.state == arqs.State.BOUND:
        place = zip(("domain", "bus", "device", "function"), parts_of(arq.address), strict=True)
        fields["attach_handle_type"] = arq.handle.get("type", "PCI")
        fields["attach_handle_uuid"] = arq.handle_uuid
        fields["attach_handle_info"] = arq.handle.get("info", {}) | dict(place)
    elif arq.reason:  # The stock client shows no field that it does not know.
        fields["attach_handle_info"] = {"reason": arq.reason}
    return AcceleratorRequest(
        **fields, device_rp_uuid=arq.provider_uuid, links=call.links(f"{_PATH}/{arq.uuid}")
    )
