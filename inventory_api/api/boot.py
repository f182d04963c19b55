"""What a machine fetches while it boots. The inspector service mounts these, beside the callback."""

from inventory_api import images, nodes
from inventory_api.api.ramdisks import RAMDISK, require_provisioning_network
from inventory_api.boot import admission, media, scripts
from inventory_api.deploying import plans
from inventory_api.signals import mac_address
from inventory_api.states import AWAITING_RAMDISK
from rackwright_common import events
from rackwright_common.auth.rules import Open
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download

BMC = Open("A BMC has no credential. The URL holds a secret, which lasts for one boot.")
routes = Routes()


@routes.get("/boot.ipxe", RAMDISK)
def show_first_script(call: Call) -> Download:
    require_provisioning_network(call)
    return _text(scripts.first(_base(call)))


@routes.get("/boot/<mac>/script", RAMDISK)
def show_boot_script(call: Call, mac: str) -> Download:
    require_provisioning_network(call)
    address = _address(mac)
    try:
        with call.db.read() as conn:
            admitted, node = admission.of(conn, call.conf, address)
            if not admitted:
                return _text(scripts.refusal("this machine is not being inspected, deployed or cleaned."))
            return _text(scripts.for_machine(conn, call.conf, _base(call), address, node))
    except NotFound as error:  # Nobody may be watching the console.
        with call.db.write() as conn:
            subject = nodes.subject(node) if node else events.Subject("callback", address, None)
            current = nodes.get_to_change(conn, node.uuid) if node and plans.is_followed(node) else None
            if current and current.step in AWAITING_RAMDISK:
                plans.give_up(conn, current, error.message)
            events.record(conn, subject, "boot", error.message, "error")
        return _text(scripts.refusal(error.message))


@routes.get("/boot/<mac>/<part>", RAMDISK)
def download_kernel_or_ramdisk(call: Call, mac: str, part: str) -> Download:
    require_provisioning_network(call)
    with call.db.read() as conn:
        admitted, node = admission.of(conn, call.conf, _address(mac))
        if not admitted or part not in scripts.PARTS:
            raise NotFound("Only a machine that is to boot the ramdisk gets the kernel and the ramdisk.")
        return Download(images.open_data(call.runtime, scripts.image(conn, call.conf, part, node)))


@routes.get("/boot/media/<ident>/<name>", BMC, slow=True)
def download_virtual_cd(call: Call, ident: str, name: str) -> Download:
    """Most BMCs read it a piece at a time."""
    return Download(media.opened(call.runtime, ident, name), headers={"Accept-Ranges": "bytes"})


def _address(mac: str) -> str:
    if address := mac_address(mac):
        return address
    raise NotFound(f"{mac[:80]} is not a MAC address.")


def _base(call: Call) -> str:
    """The machine has just shown that it reaches this URL."""
    return str(call.conf.pxe.inspector_url or call.url("")).rstrip("/").removesuffix("/v1")


def _text(script: str) -> Download:
    return Download(script.encode(), "text/plain")
