"""Names from the system's pci.ids. They are only ever shown, since the file is often years old."""

import re
from pathlib import Path

from accel_agent.pci.model import PciFunction
from rackwright_common.host import sysfs

_PLACES = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids")


class Names:
    def __init__(self) -> None:
        self._text = next(filter(None, (sysfs.text(Path(place)) for place in _PLACES)), "")
        self._vendors: dict[str, tuple[str, dict[str, str]]] = {}

    def of(self, function: PciFunction) -> str:
        if function.vendor_id not in self._vendors:
            found = re.search(rf"\n{function.vendor_id or '-'}  (.*)((?:\n[\t#].*)*)", self._text)
            name, below = found.groups() if found else ("", "")
            self._vendors[function.vendor_id] = name, dict(re.findall(r"\n\t(\w{4})  (.*)", below))
        vendor, products = self._vendors[function.vendor_id]
        product = products.get(function.product_id, f"Device {function.product_id}")
        return f"{vendor} {product}" if vendor else f"Device {function.ids}"
