"""Finding the bitstreams that device profiles name."""

import sqlalchemy as sa

from accel_agent import profiles
from accel_agent.pci.bitstreams import plain
from inventory_api import images
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid

REGION = "accel:region_id"  # An image's property.


def of_profile(conn: sa.Connection, profile_name: str) -> dict[int | None, str]:
    """The uuids of the images to load, by group."""
    found: dict[int | None, str] = {}
    for number, group in enumerate(profiles.get(conn, profile_name).groups):
        if profiles.BITSTREAM in group:
            found[number] = get(conn, group[profiles.BITSTREAM]).uuid
        elif profiles.FUNCTION in group:
            found[number] = _with_function(conn, group[profiles.FUNCTION]).uuid
    return found


def get(conn: sa.Connection, ident: str) -> Row:
    if image := images.newest_active(conn, ident.strip()):
        return image
    raise Invalid(f"There is no image {ident[:80]}, or it has no data yet.")


def _with_function(conn: sa.Connection, function_id: str) -> Row:
    for image in images.active_with(conn, profiles.FUNCTION):
        if plain(image.properties[profiles.FUNCTION].strip()) == plain(function_id.strip()):
            return image
    raise Invalid(f"No image has the property {profiles.FUNCTION}={function_id}.")
