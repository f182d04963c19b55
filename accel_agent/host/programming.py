"""Loading a bitstream: fetched, checked, and handed to the vendor's tool."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from accel_agent.host import kernel
from accel_agent.host.kernel import DeviceError
from accel_agent.pci import discovery
from accel_agent.pci.driver import Machine
from accel_agent.pci.model import Device
from rackwright_common.host.link import Link
from rackwright_common.remote import RemoteError


def load(device: Device, image: Mapping[str, Any], link: Link, machine: Machine) -> None:
    if image["loaded_as"] and image["loaded_as"] == device.details.get("function_id"):
        return
    if not machine.settings.rule_for(device.function).program:
        raise DeviceError("the device file does not say 'program: true' for it.")
    if image["sha512"] is None:
        raise DeviceError(f"the image {image['uuid']} has been deleted.")
    with tempfile.TemporaryDirectory(prefix="rackwright-") as folder:
        _fetch(image, link, path := Path(folder, "bitstream"))
        command = discovery.drivers()[device.driver].program_command(device, path, image["region"])
        kernel.run(command, machine.settings.action_timeout)


def _fetch(image: Mapping[str, Any], link: Link, path: Path) -> None:
    digest = hashlib.sha512()
    try:
        with path.open("wb") as file:
            for chunk in link.download("accelerator", f"/v2/agent/images/{image['uuid']}"):
                digest.update(chunk)
                if file.write(chunk) and file.tell() > image["size"]:
                    break
    except RemoteError as error:
        raise DeviceError(f"cannot fetch the image. {error}") from None
    if digest.hexdigest() != image["sha512"]:
        raise DeviceError(f"the image {image['uuid']} does not have the checksum that it was stored with.")
