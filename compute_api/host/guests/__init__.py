"""The libvirt driver. libvirt and pycdlib are extras, so only the functions that need them import them."""

import importlib.util
import shutil

from rackwright_common.errors import SetupError


def require_tools() -> None:
    if missing := [name for name in ("libvirt", "pycdlib") if not importlib.util.find_spec(name)]:
        raise SetupError(
            f"--libvirt needs the Python module {missing[0]}. Install Rackwright with its extra [libvirt]."
        )
    if not shutil.which("qemu-img"):
        raise SetupError("--libvirt needs qemu-img. Install qemu-utils or qemu-img.")
