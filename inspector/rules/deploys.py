"""The action deploy, which orders a system for a discovered machine that is on the rule's own list."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from inspector.draft import Draft
from inventory_api import root_disks
from inventory_api.deploying import automatic, config_drives, first_boot, image_sources
from inventory_api.signals import Signals, own_mac, serial_number
from rackwright_common.errors import Invalid, RackwrightError
from rackwright_common.http import json_input
from rackwright_common.http.models import Input, Label, SpecValue
from scheduler.aggregates import named as aggregates_named


class _Arguments(Input):
    image: Annotated[str, Field(min_length=1, max_length=4096)]
    allow: list[SpecValue] = Field(min_length=1, max_length=10_000)
    checksum: str | None = None
    root_device: dict[str, Any] | None = None
    configdrive: dict[str, Any] | None = None
    join: bool = True
    converge: bool = True
    enable: bool = False
    aggregates: list[Label] = Field(default=[], max_length=32)

    def instance_info(self) -> dict[str, Any]:
        info = {"image_source": self.image, "image_checksum": self.checksum, "root_device": self.root_device}
        return {key: value for key, value in info.items() if value}


ARGUMENTS = tuple(_Arguments.model_fields)


def action(
    draft: Draft,
    image: Any,
    allow: Any,
    checksum: Any = None,
    root_device: Any = None,
    configdrive: Any = None,
    join: Any = True,
    converge: Any = True,
    enable: Any = False,
    aggregates: Any = (),
) -> None:
    """Its arguments are never filled in, since a machine could then put itself on the list."""
    draft.deploys.append({name: value for name, value in locals().items() if name != "draft"})


def check(arguments: Mapping[str, Any]) -> _Arguments:
    given: _Arguments = json_input.validate(TypeAdapter(_Arguments), dict(arguments))
    for entry in given.allow:
        if "{" in entry or not (own_mac(entry) or serial_number(entry)):
            raise Invalid(f"allow: {entry[:80]!r} is not a MAC, or a serial number that tells one machine.")
    if given.root_device:
        root_disks.check(given.root_device, "root_device")
    drive = config_drives.checked(given.configdrive)
    if given.join:
        config_drives.check_joinable(drive)
    return given


def obstacles(conn: sa.Connection, state_path: Path, draft: Draft) -> Iterator[str]:
    """What is wrong with each action's image and aggregates now, whichever machines it lists."""
    for given in map(check, draft.deploys):
        try:
            image_sources.resolve(conn, state_path, given.instance_info())
            aggregates_named(conn, given.aggregates if given.join else ())
        except RackwrightError as error:
            yield error.message


def wish(draft: Draft, seen: Signals) -> automatic.Wish | None:
    """Of the first action that lists the machine."""
    for given in map(check, draft.deploys):
        macs = set(map(own_mac, given.allow)).intersection(seen.macs)
        is_listed = seen.serial and seen.serial.lower() in {each.strip().lower() for each in given.allow}
        if macs or is_listed:
            terms = first_boot.Terms(**given.model_dump(include=set(first_boot.Terms.model_fields)))
            return automatic.Wish(
                Signals.of(macs=macs, serial=seen.serial if is_listed else None),
                given.instance_info(),
                config_drives.checked(given.configdrive),
                terms if given.join else None,
            )
    if draft.deploys:
        draft.messages.append(("info", f"It is not deployed, since no rule's allow lists it ({seen})."))
    return None
