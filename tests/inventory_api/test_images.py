import hashlib
import random
import socket

import sqlalchemy as sa

from inventory_api.image_data import chunks
from inventory_api.tables import image_chunks
from tests.harness.servers import sqlite_only
from tests.harness.waiting import until

IMAGES = "/image/v2/images"
DATA = random.Random(1).randbytes(3_000_000)


def test_an_image_is_streamed_in_checksummed_read_back_and_deleted(shared_site):
    admin = shared_site.admin
    uuid = admin.upload(
        "disk",
        iter([DATA[:70000], DATA[70000:]]),
        disk_format="raw",
        os_distro="debian",
        protected=True,
    )
    [image] = admin.get(f"{IMAGES}?name=disk")["images"]
    assert (image["status"], image["size"], image["os_distro"]) == ("active", len(DATA), "debian")
    assert (image["checksum"], image["os_hash_value"]) == (
        hashlib.md5(DATA).hexdigest(),
        hashlib.sha512(DATA).hexdigest(),
    )
    assert admin.request("GET", f"{IMAGES}/{uuid}/file").content == DATA
    admin.put(f"{IMAGES}/{uuid}/file", data=b"other", expect=409)
    shared_site.add_user("ada", "member", "lab").get(f"{IMAGES}/{uuid}/file", expect=404)
    admin.delete(f"{IMAGES}/{uuid}", expect=403)
    admin.patch(f"{IMAGES}/{uuid}", [{"op": "replace", "path": "/protected", "value": False}])
    admin.delete(f"{IMAGES}/{uuid}", expect=204)
    assert not (shared_site.state_dir / "images" / uuid).exists()


@sqlite_only
def test_a_broken_or_oversized_upload_leaves_nothing_and_can_be_repeated(site, admin):
    uuid, folder = admin.post(IMAGES, {"name": "disk"})["id"], site.state_dir / "images"
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2]))) as sender:
        head = (
            f"PUT {IMAGES}/{uuid}/file HTTP/1.1\r\nHost: x\r\nX-Auth-Token: "
            f"{admin.token}\r\nContent-Length: 999999\r\n\r\n"
        )
        sender.sendall(head.encode() + DATA[:5000])
        until(lambda: list(folder.glob("*/data")))
    until(lambda: not list(folder.iterdir()))
    with site.options("image", image_size_cap=10):
        admin.put(f"{IMAGES}/{uuid}/file", data=iter([b"x" * 11]), expect=413)
    assert admin.get(f"{IMAGES}/{uuid}")["status"] == "queued"
    admin.put(f"{IMAGES}/{uuid}/file", data=DATA)


def test_data_in_the_database_is_cached_and_swept_when_nothing_has_it(start_site, monkeypatch):
    def stored():
        with site.runtime.db.read() as conn:
            return conn.scalar(sa.select(sa.func.count()).select_from(image_chunks))

    site = start_site("[image]\nstore = database\n")
    monkeypatch.setattr(chunks, "_LEAST_FREE", 0)
    uuid = site.admin.upload("disk", DATA)
    for _ in ("from the database", "from the cache"):
        assert site.admin.request("GET", f"{IMAGES}/{uuid}/file").content == DATA
        assert len(list(site.state_dir.glob("cache/images/*/*"))) == stored() == 2
    assert not list(site.state_dir.glob("images/*"))
    site.admin.delete(f"{IMAGES}/{uuid}")
    until(lambda: not stored())
    chunks.trim_cache(site.runtime)
    assert not list(site.state_dir.glob("cache/images/*"))

    monkeypatch.setattr(chunks, "_ABANDONED_AFTER", 0.5)
    chunks.store(site.runtime.db, [b"an upload that broke off"])
    until(lambda: not stored())


def test_pages_of_images_begin_with_the_built_in_one(site, admin):
    made = [admin.post(IMAGES, {"name": name})["name"] for name in "abc"]
    page, names = {"next": "/v2/images?limit=1"}, []
    while "next" in page:
        page = admin.get(f"/image{page['next']}")
        names += [image["name"] for image in page["images"]]
    assert names == ["lease", *made]
