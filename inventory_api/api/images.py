"""The Image API: the part that clients need to name an image."""

from pydantic import Field

from inventory_api import images
from rackwright_common.auth.rules import DISCOVERY, READER, Rule
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import VersionList, major_version
from rackwright_common.http.models import Output, Paged
from rackwright_common.http.routes import Routes

READ = Rule("image:images:get", READER, "See images.")
routes = Routes()


class ImageQuery(Paged):
    id: str | None = None  # One id, or "in:" and a list of them.
    name: str | None = None
    os_hidden: bool = False


class Image(Output):
    id: str
    name: str
    description: str
    status: str = "active"
    visibility: str = "public"
    protected: bool = True
    size: int = 0
    min_disk: int = 0
    min_ram: int = 0
    tags: list[str] = Field(default=[])


class ImageList(Output):
    images: list[Image]


@routes.get("/", DISCOVERY)
@routes.get("/v2", DISCOVERY)
def list_versions(call: Call) -> VersionList:
    return VersionList(versions=[major_version(call, "v2.0", "/v2/")])


@routes.get("/v2/images", READ)
def list_images(call: Call, query: ImageQuery) -> ImageList:
    ids = query.id.removeprefix("in:").split(",") if query.id else images.BUILT_IN
    found = [
        Image.model_validate(image, from_attributes=True)
        for image in images.BUILT_IN.values()
        if image.id in ids and image.id > (query.marker or "") and query.name in (None, image.name)
    ]
    return ImageList(images=[] if query.os_hidden else found)


@routes.get("/v2/images/<image_id>", READ)
def show_image(call: Call, image_id: str) -> Image:
    if image_id not in images.BUILT_IN:
        raise NotFound(f"No image found with ID {image_id}.")
    return Image.model_validate(images.BUILT_IN[image_id], from_attributes=True)
