"""Device profiles."""

from typing import Annotated

from pydantic import Field

from accel_agent import profiles
from rackwright_common.auth.rules import ADMIN, READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotAcceptable
from rackwright_common.http.call import Call
from rackwright_common.http.models import (
    Input,
    Instant,
    Link,
    Output,
    ShortText,
    SpecValue,
    UuidText,
    as_uuid,
)
from rackwright_common.http.routes import Routes

READ = Rule("accelerator:device_profile:get", READER, "See device profiles.")
CREATE = Rule("accelerator:device_profile:create", ADMIN, "Create a device profile.")
DELETE = Rule("accelerator:device_profile:delete", ADMIN, "Delete a device profile.")
routes = Routes()


class NewProfile(Input):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,255}$")]
    groups: Annotated[list[dict[ShortText, SpecValue]], Field(min_length=1, max_length=64)]
    description: ShortText | None = None
    uuid: UuidText | None = None


class ProfileQuery(Input):
    name: Annotated[str, Field(max_length=4096)] | None = None


class Selection(Input):
    value: Annotated[str, Field(max_length=4096)] = ""


class Profile(Output):
    uuid: str
    name: str
    description: str | None
    groups: list[dict[str, str]]
    created_at: Instant
    updated_at: Instant | None = None
    links: list[Link]


class OneProfile(Output):
    device_profile: Profile


class ProfileList(Output):
    device_profiles: list[Profile]


@routes.get("/v2/device_profiles", READ)
def list_profiles(call: Call, query: ProfileQuery) -> ProfileList:
    with call.db.read() as conn:
        rows = profiles.listing(conn, query.name.split(",") if query.name else None)
    return ProfileList(device_profiles=[_view(call, row) for row in rows])


@routes.post("/v2/device_profiles", CREATE, status=201)
def create_profile(
    call: Call, body: Annotated[list[NewProfile], Field(min_length=1, max_length=1)]
) -> Profile:
    [new] = body
    with call.db.write() as conn:
        return _view(call, profiles.create(conn, new.name, new.groups, new.description, new.uuid))


@routes.get("/v2/device_profiles/<ident>", READ)
def show_profile(call: Call, ident: str) -> OneProfile:
    if call.version < (2, 2) and not as_uuid(ident):
        raise NotAcceptable(f"Showing a profile by name needs version 2.2; the request has {call.version}.")
    with call.db.read() as conn:
        return OneProfile(device_profile=_view(call, profiles.get(conn, ident)))


@routes.delete("/v2/device_profiles", DELETE, status=204)
def delete_profiles(call: Call, query: Selection) -> None:
    if not query.value:
        raise Invalid("Name the profiles to delete, in the path or with ?value=a,b.")
    with call.db.write() as conn:
        for ident in dict.fromkeys(query.value.split(",")):
            profiles.delete(conn, ident)


@routes.delete("/v2/device_profiles/<ident>", DELETE, status=204)
def delete_profile(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        profiles.delete(conn, ident)


def _view(call: Call, profile: Row) -> Profile:
    return Profile(**profile._mapping, links=call.links(f"/v2/device_profiles/{profile.uuid}"))
