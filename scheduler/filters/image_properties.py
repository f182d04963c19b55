"""Passes hosts that can run an image's architecture, hypervisor type, mode and hypervisor version."""

from collections.abc import Iterator
from typing import Any

from oslo_config import cfg
from oslo_utils import versionutils

from rackwright_common.errors import Invalid
from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Snapshot

_VERSION = "img_hv_requested_version"
_SPELLINGS = {
    "hw_architecture": {
        "amd64": "x86_64",
        **dict.fromkeys(("i386", "i486", "i586", "x86_32", "x86_32p"), "i686"),
    },
    "img_hv_type": {"xapi": "xen"},
    "hw_vm_mode": {"pv": "xen", "hv": "hvm", "baremetal": "hvm"},
}


class ImagePropertiesFilter(Filter):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        architecture = conf.filter_scheduler.image_properties_default_architecture
        self._defaults = {"hw_architecture": architecture} if architecture else {}

    def validate(self, request: Request) -> None:
        try:
            if versions := request.image_properties.get(_VERSION):
                versionutils.VersionPredicate(versions)
        except ValueError:
            raise Invalid(f"image_properties.{_VERSION}: this must be a range such as >=6.0, <8.") from None

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        properties = self._defaults | request.image_properties
        wanted = frozenset(
            other_names.get(value, value)
            for key, other_names in _SPELLINGS.items()
            if (value := properties.get(key, "").lower())
        )
        if wanted:
            versions = properties.get(_VERSION)
            passes = hosts.by_capabilities(
                (NAME, wanted, versions), lambda host: _runs(host, wanted, versions)
            )
            yield Verdict(
                NAME, passes, f"that cannot run {' '.join(sorted(wanted))} {versions or ''}".rstrip()
            )


def _runs(host: dict[str, Any], wanted: frozenset[str], versions: str | None) -> bool:
    if not any(wanted.issubset(triple) for triple in host.get("supported_instances", ())):
        return False
    if not (versions and (version := host.get("hypervisor_version"))):
        return True
    return versionutils.VersionPredicate(versions).satisfied_by(versionutils.convert_version_to_str(version))


NAME = "ImagePropertiesFilter"
FILTER = ImagePropertiesFilter
