"""What may be set on a node and a port, by a request, an import or a rule, and each field's first version."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, TypeAdapter

from inventory_api import drivers
from inventory_api.signals import mac_address
from rackwright_common.errors import Invalid
from rackwright_common.http import json_input
from rackwright_common.http.models import Input, Label, ShortText, SpecValue, UuidText, as_uuid
from rackwright_common.http.versions import Since


def _usable_in_urls(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._~-]{1,255}", name):
        raise ValueError(f"a name is 1 to 255 letters, digits and - . _ ~, which {name[:80]!r} is not")
    if as_uuid(name) or name in ("detail", ".", ".."):
        raise ValueError("a name must not be a UUID, or a word that URLs already use")
    return name


def _mac(text: str) -> str:
    if address := mac_address(text):
        return address
    raise ValueError("this is not a MAC address such as 52:54:00:12:34:56")


Name = Annotated[str, AfterValidator(_usable_in_urls)]
Mac = Annotated[str, AfterValidator(_mac)]
# Clients send null for an object that they have nothing to put in.
Object = Annotated[
    dict[str, Any], BeforeValidator(lambda value: {} if value is None else value), Field(default={})
]
Reason = Annotated[str, Field(max_length=4096)]


Group = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{0,255}$", to_lower=True)]
_ANY_31 = Annotated[Label | None, Since(1, 31)]


class FixedInterfaces(Input):
    """The driver decides these. A client may still name them, as long as it names the driver's own."""

    console_interface: _ANY_31 = None
    management_interface: _ANY_31 = None
    power_interface: _ANY_31 = None
    raid_interface: _ANY_31 = None
    vendor_interface: _ANY_31 = None
    network_interface: Annotated[Label | None, Since(1, 20)] = None
    storage_interface: Annotated[Label | None, Since(1, 33)] = None
    rescue_interface: Annotated[Label | None, Since(1, 38)] = None
    bios_interface: Annotated[Label | None, Since(1, 40)] = None
    firmware_interface: Annotated[Label | None, Since(1, 86)] = None


class NodeSettings(FixedInterfaces):
    """What an operator may set and change."""

    driver: Label
    name: Annotated[Name | None, Since(1, 5)] = None
    description: Annotated[Reason | None, Since(1, 51)] = None
    driver_info: Object
    properties: Object
    extra: Object
    inspect_interface: _ANY_31 = None
    boot_interface: _ANY_31 = None
    deploy_interface: _ANY_31 = None
    resource_class: Annotated[Annotated[str, Field(max_length=80)] | None, Since(1, 21)] = None
    chassis_uuid: UuidText | None = None
    parent_node: Annotated[ShortText | None, Since(1, 83)] = None
    instance_uuid: UuidText | None = None
    instance_info: Object
    network_data: Annotated[Object, Since(1, 66)]
    maintenance: bool = False
    maintenance_reason: Reason | None = None
    conductor_group: Annotated[
        Group, BeforeValidator(lambda text: "" if text is None else text), Since(1, 46)
    ] = ""
    shard: Annotated[ShortText | None, Since(1, 82)] = None
    owner: Annotated[ShortText | None, Since(1, 50)] = None
    lessee: Annotated[ShortText | None, Since(1, 65)] = None
    automated_clean: Annotated[bool | None, Since(1, 47)] = None
    retired: Annotated[bool, Since(1, 61)] = False
    retired_reason: Annotated[Reason | None, Since(1, 61)] = None
    disable_power_off: Annotated[bool | None, Since(1, 95)] = None

    def columns(self) -> dict[str, Any]:
        offered = drivers.named(self.driver).interfaces
        for name in FixedInterfaces.model_fields:
            if getattr(self, name) not in (None, own := offered[name.removesuffix("_interface")]):
                raise Invalid(
                    f"{name}: {getattr(self, name)} is not supported. The driver {self.driver} has {own}."
                )
        if self.disable_power_off:
            raise Invalid("disable_power_off: this is not supported.")
        return self.model_dump(exclude={*FixedInterfaces.model_fields, "disable_power_off"})


class _Link(Input):
    switch_id: Annotated[str, Field(pattern=r"^[0-9A-Fa-f:.-]{12,23}$")] | None = None  # Or an OpenFlow id.
    port_id: SpecValue | None = None
    switch_info: SpecValue | None = None
    hostname: ShortText | None = None
    network_type: Literal["managed", "unmanaged"] | None = None
    vtep_logical_switch: ShortText | None = Field(default=None, alias="vtep-logical-switch")
    vtep_physical_switch: ShortText | None = Field(default=None, alias="vtep-physical-switch")


def _link(given: dict[str, Any]) -> dict[str, Any]:
    try:
        link: BaseModel = json_input.validate(TypeAdapter(_Link), given, known=list(_Link.model_fields))
    except Invalid as error:
        raise ValueError(error.message) from None
    values = link.model_dump(exclude_none=True, by_alias=True)
    return values | ({"switch_id": mac} if (mac := mac_address(values.get("switch_id"))) else {})


class PortDetails(Input):
    name: Annotated[Name | None, Since(1, 88)] = None
    pxe_enabled: Annotated[bool, Since(1, 19)] = True
    local_link_connection: Annotated[Object, AfterValidator(_link), Since(1, 19)]
    physical_network: Annotated[Annotated[str, Field(min_length=1, max_length=64)] | None, Since(1, 34)] = (
        None
    )
    is_smartnic: Annotated[bool, Since(1, 53)] = False
    extra: Object
