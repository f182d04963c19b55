"""What a guest has that a lease has not: an image, a disk, user data and an address."""

import uuid
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypedDict

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import disk_headers, servers
from compute_api.address_pool import Pool
from compute_api.tables import consoles, guests
from inventory_api import images
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.runtime import Runtime

# Of an image. The scheduler's filters ask only about short ones, so longer ones are not copied.
_LONGEST_PROPERTY = 255


class Image(TypedDict):
    id: str
    sha512: str
    size: int
    format: str
    min_disk: int  # In GiB, and never less than its own virtual size.
    min_ram: int
    properties: dict[str, str]


class Guest(NamedTuple):
    image: Image
    public_key: str | None
    sealed_user_data: str | None
    has_nic: bool


def checked_image(runtime: Runtime, image: Row) -> Image:
    """It reads the image's file, so call it outside a transaction."""
    try:
        if image.status != images.ACTIVE:
            raise Invalid("it has no data yet.")
        if image.container_format not in (None, "bare"):
            raise Invalid(f"its container_format is {image.container_format}, and a guest needs bare.")
        with images.open_data(runtime, image) as file:
            disk = disk_headers.read(file, image.disk_format)
    except Invalid as error:
        raise Invalid(
            f"server.imageRef: no guest can use the image {image.name or image.uuid}: {error.message}"
        ) from None
    return Image(
        id=image.uuid,
        sha512=image.os_hash_value,
        size=image.size,
        format=disk.format,
        min_disk=max(image.min_disk, -(-disk.virtual_size // 2**30)),
        min_ram=image.min_ram,
        properties={key: value for key, value in image.properties.items() if len(value) <= _LONGEST_PROPERTY},
    )


def sized(flavor: Mapping[str, Any], image: Image, root_gb: int = 0) -> dict[str, Any]:
    """The flavor with the size of the guest's disk, which is now `root_gb`. A disk of 0 fits the image."""
    name, least = flavor["name"], max(image["min_disk"], root_gb)
    if flavor["ephemeral"] or flavor["swap"]:
        raise Invalid(f"The flavor {name} has an ephemeral or swap disk, and a guest has only its root disk.")
    if 0 < flavor["disk"] < least:
        why = f"a disk cannot shrink from {root_gb}" if root_gb else f"the image needs {least}"
        raise Invalid(f"The flavor {name} has a disk of {flavor['disk']} GiB, and {why}.")
    if flavor["ram"] < image["min_ram"]:
        raise Invalid(
            f"The flavor {name} has {flavor['ram']} MiB of memory, and the image needs {image['min_ram']}."
        )
    return {**flavor, "root_gb": flavor["disk"] or least}


def mac_of(server_uuid: str) -> str:
    """Locally administered, and the same on every host."""
    return (b"\x02" + uuid.UUID(server_uuid).bytes[-5:]).hex(":")


def create(conn: sa.Connection, server_uuids: Collection[str], guest: Guest) -> None:
    conn.execute(guests.insert(), [{"server_uuid": each, **guest._asdict()} for each in server_uuids])


def of(conn: sa.Connection, server_uuids: Collection[str]) -> dict[str, Row]:
    query = sa.select(guests).where(guests.c.server_uuid.in_(server_uuids))
    return {guest.server_uuid: guest for guest in conn.execute(query)} if server_uuids else {}


def get(conn: sa.Connection, server_uuid: str) -> Row:
    return of(conn, [server_uuid])[server_uuid]


def stored_image(conn: sa.Connection, guest: Row) -> Row | None:
    """Its own may have been deleted, and any with the same bytes will do."""
    return images.with_data(conn, guest.image["sha512"])


def give_address(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row) -> None:
    """Unless it has one or needs none. Raises PoolExhausted with nothing written."""
    guest, pool = get(conn, server.uuid), Pool.configured(conf)
    if pool and guest.has_nic and not guest.address:
        address = pool.free_address(conn, server.uuid)
        conn.execute(
            guests.update().filter_by(server_uuid=server.uuid).values(address=address, network=pool.terms())
        )
        servers.change(conn, server, addresses=[address])


def take_address_back(conn: sa.Connection, server: Row) -> None:
    """Once no host can be running it."""
    conn.execute(guests.update().filter_by(server_uuid=server.uuid).values(address=None, network=None))
    servers.change(conn, server, addresses=None)


def forget(conn: sa.Connection, server: Row) -> None:
    """Likewise, for a deleted server."""
    for table in (guests, consoles):
        conn.execute(table.delete().filter_by(server_uuid=server.uuid))
