"""OpenStack's config drive, which cloud-init reads in a guest or on a deployed machine."""

import io
import re
from collections.abc import Mapping


def image_of(files: Mapping[str, bytes]) -> bytes:
    """The files go in /openstack/latest."""
    import pycdlib

    iso, image = pycdlib.PyCdlib(), io.BytesIO()
    iso.new(interchange_level=3, joliet=3, rock_ridge="1.09", vol_ident="config-2")
    for folder in ("/openstack", "/openstack/latest"):
        iso.add_directory(
            folder.upper(), rr_name=folder.rpartition("/")[2], joliet_path=folder, file_mode=0o40500
        )
    for name, content in files.items():
        path = f"/openstack/latest/{name}"
        iso.add_fp(
            io.BytesIO(content),
            len(content),
            f"{path.upper()};1",
            rr_name=name,
            joliet_path=path,
            file_mode=0o100400,
        )
    iso.write_fp(image)
    iso.close()
    return image.getvalue()


def hostname(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:63].strip("-")
