"""Reading the topology that hwloc or NCCL wrote, for machines whose sysfs does not show it."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from accel_agent.pci import functions
from accel_agent.pci.model import NVSWITCH_CLASS, NVSWITCH_FABRIC, PciFunction
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text

_LARGEST = 16 * 1024 * 1024
_DEEPEST = 64
Links = dict[str, Counter[str]]


def read(path: Path) -> list[PciFunction]:
    if path.is_file() and path.stat().st_size > _LARGEST:
        raise SetupError(f"{path} is larger than {_LARGEST} bytes, which no topology is.")
    try:
        top = ElementTree.fromstring(re.sub(r"<\?xml.*?\?>", "", read_text(path), count=1))
    except (ParseError, DefusedXmlException) as error:
        raise SetupError(f"{path} is not plain XML: {error}.") from None
    if top.tag not in ("topology", "system"):
        raise SetupError(f"{path} is neither hwloc's XML, from 'lstopo --whole-io', nor NCCL's.")
    try:
        if top.tag == "topology":
            found, links = list(_hwloc(top, None, ())), _hwloc_links(top)
        else:
            found, links = [each for cpu in top.iter("cpu") for each in _nccl_cpu(cpu)], _nccl_links(top)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path}: {error}.") from None
    if not found:
        raise SetupError(f"{path} names no PCI device.")
    if twice := [address for address, n in Counter(each.address for each in found).items() if n > 1]:
        raise SetupError(f"{path} has {twice[0]} twice.")
    return sorted(_linked(found, links), key=lambda each: functions.in_bus_order(each.address))


def laid_over(found: Sequence[PciFunction], path: Path) -> list[PciFunction]:
    """The file says where functions are. sysfs says which exist."""
    by_address = {each.address: each for each in read(path)}
    if by_address.keys().isdisjoint(each.address for each in found):
        raise SetupError(f"No PCI address in {path} is on this machine.")

    for function in found:
        if (there := by_address.get(function.address)) and _contradicts(there, function):
            raise SetupError(f"{path} is for another machine: here, {function.address} is {function.ids}.")

    def placed(function: PciFunction) -> PciFunction:
        if not (there := by_address.get(function.address)):
            return function
        return replace(
            function,
            numa_node=function.numa_node if there.numa_node is None else there.numa_node,
            bridges=there.bridges,
            fabric=there.fabric,
            links=there.links,
            is_rdma=function.is_rdma or there.is_rdma,
        )

    return list(map(placed, found))


def _contradicts(described: PciFunction, real: PciFunction) -> bool:
    """Vendors' files make bridges up, and may give no ids."""
    if described.class_code.startswith("0604"):
        return False
    if described.vendor_id.strip("0") and described.product_id.strip("0"):
        return described.ids != real.ids
    return described.class_code.startswith("02") != real.class_code.startswith("02") and bool(
        described.class_code
    )


def _linked(found: Sequence[PciFunction], links: Links) -> Iterator[PciFunction]:
    switches = {each.address for each in found if each.class_code.startswith(NVSWITCH_CLASS)}
    switches.add(NVSWITCH_FABRIC)
    for each in found:
        peers = links.get(each.address, Counter())
        direct = tuple(sorted((peer, min(n, 255)) for peer, n in peers.items() if peer not in switches and n))
        yield replace(each, fabric=NVSWITCH_FABRIC if switches & peers.keys() else None, links=direct)


def _address(element: Element, key: str) -> str:
    if address := functions.spelled(element.get(key, "")):
        return address
    raise ValueError(f"{key}={element.get(key, '')[:40]!r} is not a PCI address")


def _hwloc(parent: Element, node: int | None, bridges: tuple[str, ...]) -> Iterator[PciFunction]:
    if len(bridges) > _DEEPEST:
        raise ValueError(f"bridges are nested more than {_DEEPEST} deep")
    for element in parent.findall("object"):
        here, below = node, bridges
        if "nodeset" in element.attrib:
            here = _only_node(element.attrib["nodeset"])
        if element.get("type") == "Bridge" and "pci_busid" not in element.attrib:
            below = (*bridges, "pci" + element.get("bridge_pci", "").replace("[", "").partition("-")[0][:20])
        elif "pci_busid" in element.attrib:
            address = _address(element, "pci_busid")
            ids = re.match(r"(\w{4})\w* \[(\w{4}):(\w{4})\]", element.get("pci_type", "").lower())
            class_code, vendor_id, product_id = ids.groups() if ids else ("", "", "")
            is_rdma = any(map(_is_verbs, element.findall("object[@type='OSDev']")))
            yield PciFunction(
                address, vendor_id, product_id, class_code, None, here, bridges, is_rdma=is_rdma
            )
            below = (*bridges, address)
        yield from _hwloc(element, here, below)


def _is_verbs(device: Element) -> bool:
    """Format 2 numbers the types of system devices. Format 3 has a bit for each."""
    if "id" in device.attrib:
        return bool(int(device.get("osdev_type", "0")) & 32)
    return device.get("osdev_type") == "3"


def _only_node(nodeset: str) -> int | None:
    words = nodeset.split(",")
    if "0xf...f" in words:
        return None
    mask = sum(int(word or "0", 16) << 32 * place for place, word in enumerate(reversed(words)))
    return mask.bit_length() - 1 if mask.bit_count() == 1 else None


def _hwloc_links(top: Element) -> Links:
    owners = {
        each.get("gp_index"): _address(device, "pci_busid")
        for device in top.iterfind(".//object[@type='PCIDev']")
        for each in (device, *device.findall("object"))
    }
    links: Links = defaultdict(Counter)
    for matrix in top:
        if matrix.get("name") in ("NVLinkBandwidth", "XGMIBandwidth", "XeLinkBandwidth"):
            ends = [owners.get(word.rpartition(":")[2]) for word in _words(matrix, "indexes")]
            if len(speeds := list(map(int, _words(matrix, "u64values")))) != len(ends) ** 2:
                raise ValueError(f"the matrix {matrix.get('name')} is not square")
            one_link = min(filter(None, speeds), default=1)
            for (one, other), speed in zip(itertools.product(ends, ends), speeds, strict=True):
                if one and other and one != other and speed:
                    links[one][other] = speed // one_link
    return links


def _words(matrix: Element, tag: str) -> list[str]:
    return [word for part in matrix.findall(tag) for word in (part.text or "").split()]


def _nccl_cpu(cpu: Element) -> Iterator[PciFunction]:
    """It names no host bridges, so each branch is taken to have its own."""
    node = int(cpu.get("numaid", "-1"))
    for top in cpu.findall("pci"):
        yield from _nccl(top, node if node >= 0 else None, (f"above {_address(top, 'busid')}",))


def _nccl(element: Element, node: int | None, bridges: tuple[str, ...]) -> Iterator[PciFunction]:
    if len(bridges) > _DEEPEST:
        raise ValueError(f"bridges are nested more than {_DEEPEST} deep")
    address, class_code = _address(element, "busid"), functions.hex_digits(element.get("class"), 6) or ""
    vendor_id, product_id = (functions.hex_digits(element.get(key), 4) or "" for key in ("vendor", "device"))
    is_rdma = element.find("nic/net[@gdr='1']") is not None
    yield PciFunction(address, vendor_id, product_id, class_code, None, node, bridges, is_rdma=is_rdma)
    for child in element.findall("pci"):
        yield from _nccl(child, node, (*bridges, address))


def _nccl_links(top: Element) -> Links:
    links: Links = defaultdict(Counter)
    for device in top.iter("pci"):
        for link in (*device.findall("gpu/nvlink"), *device.findall("gpu/xgmi")):
            links[_address(device, "busid")][_nccl_peer(link.attrib)] += int(link.get("count", "1"))
    return links


def _nccl_peer(link: Mapping[str, str]) -> str:
    is_switch = (functions.hex_digits(link.get("tclass"), 6) or "").startswith(NVSWITCH_CLASS)
    return NVSWITCH_FABRIC if is_switch else functions.spelled(link.get("target", "")) or NVSWITCH_FABRIC
