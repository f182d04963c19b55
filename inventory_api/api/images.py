"""The Image API."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, model_validator

from inventory_api import images
from rackwright_common.auth.rules import ADMIN, DISCOVERY, READER, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Forbidden, NotFound
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import VersionList, major_version
from rackwright_common.http.json_patch import Patch, applied
from rackwright_common.http.models import Amount, Input, Paged, ShortText, UuidText
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download, Upload

READ = Rule("image:images:get", READER, "See and download public images, and the project's own.")
READ_ALL = Rule("image:images:get_all_projects", SITE_READER, "See and download every image.")
WRITE = Rule("image:images:create", ADMIN, "Create, upload, change and delete images.")
routes = Routes()

Visibility = Literal["public", "community", "shared", "private"]
_COMPUTED = ("id", "status", "size", "virtual_size", "checksum", "os_hash_algo", "os_hash_value")
_READ_ONLY = (*_COMPUTED, "created_at", "updated_at", "self", "file", "schema", "locations", "direct_url")


class ImageSettings(Input):
    """Any other field is a property, whose value is text."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[ShortText, Annotated[str, Field(max_length=65535)]] = Field(init=False)

    name: ShortText | None = None
    owner: ShortText | None = None
    visibility: Visibility = "shared"
    protected: bool = False
    os_hidden: bool = False
    disk_format: (
        Literal["aki", "ari", "ami", "raw", "qcow2", "iso", "vhd", "vhdx", "vmdk", "vdi", "ploop"] | None
    ) = None
    container_format: Literal["aki", "ari", "ami", "bare", "ovf", "ova", "docker", "compressed"] | None = None
    min_disk: Amount = 0
    min_ram: Amount = 0
    tags: list[ShortText] = Field(default=[], max_length=128)

    @model_validator(mode="after")
    def _refuse_read_only(self) -> "ImageSettings":
        if name := next((name for name in self.model_extra or () if name in _READ_ONLY), None):
            raise Forbidden(f"{name}: this is read-only.")
        return self

    def columns(self) -> dict[str, Any]:
        return self.model_dump(include=set(ImageSettings.model_fields)) | {"properties": self.model_extra}


class NewImage(ImageSettings):
    id: UuidText | None = None


class ImageQuery(Paged):
    """id, name and status take one value, or "in:" and a list of them."""

    id: str | None = None
    name: str | None = None
    status: str | None = None
    owner: str | None = None
    visibility: Visibility | Literal["all"] = "all"
    os_hidden: bool = False
    tag: str | None = None
    sort_key: Literal["id", "name", "size", "status", "created_at", "updated_at"] = "id"
    sort_dir: Literal["asc", "desc"] = "asc"

    def among(self) -> dict[str, list[Any]]:
        among: dict[str, list[Any]] = {"os_hidden": [self.os_hidden]}
        for name in ("id", "name", "status", "owner", "visibility"):
            if (text := getattr(self, name)) is not None and (name, text) != ("visibility", "all"):
                among[name] = text[3:].split(",") if text.startswith("in:") else [text]
        return among


@routes.get("/", DISCOVERY)
@routes.get("/v2", DISCOVERY)
def list_versions(call: Call) -> VersionList:
    return VersionList(versions=[major_version(call, "v2.7", "/v2/")])


@routes.get("/v2/images", READ, also=(READ_ALL,))
def list_images(call: Call, query: ImageQuery) -> dict[str, Any]:
    among, lease = query.among(), _lease()
    first = [] if query.marker or query.tag or any(lease[key] not in among[key] for key in among) else [lease]
    marker = None if query.marker == lease["id"] else query.marker
    window = replace(
        call.window(query), marker=marker, sort_key=query.sort_key, descending=query.sort_dir == "desc"
    )
    with call.db.read() as conn:
        columns = {"uuid" if key == "id" else key: values for key, values in among.items()}
        page = images.page(conn, window, columns, query.tag, call.project_unless(READ_ALL))
    found = [*first, *map(_view, page.rows)]
    if len(found) > window.limit:
        page = replace(page, next_marker=found[window.limit - 1]["id"])
    listing: dict[str, Any] = {"images": found[: window.limit]}
    # Clients put this behind the catalog's URL.
    return listing | ({"next": url.removeprefix(call.url(""))} if (url := call.next_url(page)) else {})


@routes.post("/v2/images", WRITE, status=201)
def create_image(call: Call, body: NewImage) -> dict[str, Any]:
    given = {"uuid": body.id, "owner": body.owner or call.caller.project_id}
    with call.db.write() as conn:
        return _view(images.create(conn, body.columns() | given))


@routes.get("/v2/images/<image_id>", READ, also=(READ_ALL,))
def show_image(call: Call, image_id: str) -> dict[str, Any]:
    if image_id == images.LEASE.id:
        return _lease()
    with call.db.read() as conn:
        return _view(images.get(conn, image_id, call.project_unless(READ_ALL)))


@routes.patch("/v2/images/<image_id>", WRITE)
def update_image(call: Call, image_id: str, body: Patch) -> dict[str, Any]:
    with call.db.write() as conn:
        image = images.get(conn, image_id, lock=True)
        current = image.properties | {name: image._mapping[name] for name in ImageSettings.model_fields}
        settings = json_input.validate(TypeAdapter(ImageSettings), applied(current, body))
        if settings.name == images.LEASE.name:
            raise Conflict("The built-in image lease has this name.")
        return _view(images.RECORDS.update(conn, image, settings.columns()))


@routes.delete("/v2/images/<image_id>", WRITE, status=204)
def delete_image(call: Call, image_id: str) -> None:
    images.delete(call.runtime, image_id)


@routes.put("/v2/images/<image_id>/file", WRITE, status=204, slow=True)
def upload_image_data(call: Call, image_id: str, body: Upload) -> None:
    images.upload(call.runtime, image_id, body, body.size)


@routes.get("/v2/images/<image_id>/file", READ, also=(READ_ALL,))
def download_image_data(call: Call, image_id: str) -> Download:
    with call.db.read() as conn:
        image = images.get(conn, image_id, call.project_unless(READ_ALL))
    if image.status != images.ACTIVE:
        raise NotFound(f"Image {image.uuid} has no data yet.")
    return Download(images.open_data(call.runtime, image), headers={"Content-MD5": image.checksum})


def _lease() -> dict[str, Any]:
    lease = images.LEASE
    settings = ImageSettings(name=lease.name, visibility="public", protected=True).model_dump()
    return settings | {"id": lease.id, "description": lease.description, "status": images.ACTIVE, "size": 0}


def _view(image: Row) -> dict[str, Any]:
    shown = (*ImageSettings.model_fields, "status", "size", "checksum", "os_hash_value")
    return {
        **image.properties,
        **{name: image._mapping[name] for name in shown},
        "id": image.uuid,
        "os_hash_algo": "sha512" if image.os_hash_value else None,
        "created_at": f"{image.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "updated_at": f"{image.updated_at or image.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "self": f"/v2/images/{image.uuid}",
        "file": f"/v2/images/{image.uuid}/file",
    }
