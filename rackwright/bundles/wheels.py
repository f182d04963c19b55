"""The wheels that the agent needs: made again from what is installed here, or taken from a folder."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from rackwright_common import VERSION
from rackwright_common.errors import SetupError
from rackwright_common.package_data import data_folder

# Of the package's own requirements, those that the agent, rackwright-call and the client commands import.
NEEDED = ("click", "defusedxml", "jinja2", "keystoneauth1", "psutil", "pyyaml", "requests", "rich", "urllib3")
_OPTIONAL = ("nvidia-ml-py", "pycdlib")
_PACKAGES = (
    "accel_agent",
    "compute_api",
    "inspector",
    "inventory_api",
    "rackwright",
    "rackwright_common",
    "scheduler",
    "state_api",
    "state_engine",
)
_PLUG_INS = "rackwright.accelerator_drivers", "rackwright.state_modules"
_OF_INSTALLER = {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json"}


class Wheel(NamedTuple):
    file_name: str
    content: bytes
    requires: list[str]


def collect(folder: Path | None, architecture: str) -> Iterator[Wheel]:
    """With the plug-ins for hosts that are installed here."""
    find = _in_folder(folder, architecture) if folder else _installed
    plug_ins = {
        each.dist.name for group in _PLUG_INS for each in metadata.entry_points(group=group) if each.dist
    }
    wanted, seen = [*NEEDED, *sorted(plug_ins), *_OPTIONAL], {"rackwright"}
    yield _own()
    for name in map(canonicalize_name, wanted):
        if name not in seen:
            seen.add(name)
            if wheel := find(name):
                wanted += _applying(wheel.requires, architecture)
                yield wheel
            elif name not in _OPTIONAL:
                raise SetupError(
                    f"{folder} has no wheel of {name} for {architecture}. Fill it with 'pip download "
                    f"--only-binary :all: --platform manylinux2014_{architecture} {' '.join(NEEDED)}'."
                    if folder
                    else f"{name} was not installed from a wheel here. Give --wheels."
                )


def _applying(requires: Iterable[str], architecture: str) -> list[str]:
    there = {"extra": "", "platform_machine": architecture, "python_version": "3.11"}
    return [
        each.name for each in map(Requirement, requires) if not each.marker or each.marker.evaluate(there)
    ]


def _own() -> Wheel:
    """From the packages' folders, which also serves for an editable install."""
    members = {
        f"{package}/{path.relative_to(data_folder(package))}": path.read_bytes()
        for package in _PACKAGES
        for path in data_folder(package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    info = f"rackwright-{VERSION}.dist-info"
    members[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: rackwright\nVersion: {VERSION}\n".encode()
    members[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    return Wheel(f"rackwright-{VERSION}-py3-none-any.whl", _zipped(info, members), [])


def _installed(name: str) -> Wheel | None:
    try:
        found = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
    tags = [
        line[4:].strip() for line in (found.read_text("WHEEL") or "").splitlines() if line.startswith("Tag:")
    ]
    if not (tags and found.files) or '"editable": true' in (found.read_text("direct_url.json") or ""):
        return None
    info = next(path.parts[0] for path in found.files if path.parts[0].endswith(".dist-info"))
    members = {
        str(path): path.read_binary()
        for path in found.files
        if path.parts[0] != ".."
        and path.suffix != ".pyc"
        and not (path.parts[0] == info and path.name in _OF_INSTALLER)
    }
    return Wheel(
        f"{info.removesuffix('.dist-info')}-{tags[0]}.whl", _zipped(info, members), found.requires or []
    )


def _in_folder(folder: Path, architecture: str) -> Callable[[str], Wheel | None]:
    offers = []
    for path in folder.glob("*.whl"):
        try:
            name, version, _, tags = parse_wheel_filename(path.name)
        except InvalidWheelFilename:
            raise SetupError(f"{path} does not have the name of a wheel.") from None
        if any(
            tag.platform == "any" or (tag.platform.endswith(architecture) and "linux" in tag.platform)
            for tag in tags
        ):
            offers.append((version, name, path))
    newest = {str(name): path for _, name, path in sorted(offers)}

    def find(name: str) -> Wheel | None:
        if not (path := newest.get(name)):
            return None
        try:
            with zipfile.ZipFile(path) as content:
                info = next(
                    each for each in zipfile.Path(content).iterdir() if each.name.endswith(".dist-info")
                )
                return Wheel(path.name, path.read_bytes(), metadata.PathDistribution(info).requires or [])
        except (zipfile.BadZipFile, StopIteration):
            raise SetupError(f"{path} is damaged.") from None

    return find


def _zipped(info: str, members: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes, so that a host can tell that it has this bundle already."""
    record = "".join(
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip('=')},"
        f"{len(content)}\n"
        for name, content in sorted(members.items())
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as wheel:
        for name, content in (
            *sorted(members.items()),
            (f"{info}/RECORD", f"{record}{info}/RECORD,,\n".encode()),
        ):
            (entry := zipfile.ZipInfo(name)).external_attr = 0o100644 << 16
            wheel.writestr(entry, content)
    return buffer.getvalue()
