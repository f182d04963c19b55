"""What a host says of one device. Hosts are not trusted, so everything has a bound."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from accel_agent import profiles
from accel_agent.pci.functions import ADDRESS
from accel_agent.pci.settings import CUSTOM, MAX_UNITS, TYPES
from rackwright_common.http.models import Amount, LenientInput
from scheduler.vocabulary import ResourceClass


def _device_class(name: str) -> str:
    """A host that offered VCPU as a device would change what that class means for every other host."""
    if not profiles.is_device_class(name):
        raise ValueError("this is not a class of device")
    return name


def _cut(length: int) -> BeforeValidator:
    return BeforeValidator(lambda value: value[:length] if isinstance(value, str) else value)


PciAddress = Annotated[str, Field(pattern=f"^{ADDRESS}$")]
PciId = Annotated[str, Field(pattern="^[0-9a-f]{4}$")]
Short = Annotated[str, _cut(255)]
Sentence = Annotated[str, _cut(1000)]
Key = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
Bare = Annotated[str, Field(pattern=r"^[A-Za-z0-9_./:-]{0,200}$")]  # No shell needs it quoted.


class Handle(LenientInput):
    type: Literal["PCI", "MDEV", "MIG"] = "PCI"
    info: dict[Key, Short] = Field(default={}, max_length=8)
    variables: dict[Key, Bare] = Field(default={}, max_length=16)
    nodes: list[Bare] = Field(default=[], max_length=256)


class UnitSighting(LenientInput):
    part: Bare = ""
    address: PciAddress
    resource_class: Annotated[ResourceClass, AfterValidator(_device_class)]
    vgpu_type: Short | None = None
    traits: Annotated[
        list[Annotated[str, Field(pattern=f"^{CUSTOM}$")]],
        Field(max_length=64),
        AfterValidator(lambda names: sorted({*names, "OWNER_CYBORG"})),
    ]
    handle: Handle = Field(default_factory=Handle)
    withheld: Sentence | None = None
    obstacle: Sentence | None = None
    resets: bool = False


class Facts(LenientInput):
    driver: Short = ""
    kernel_driver: Short | None = None
    model: Short | None = None
    slot: Short | None = None
    numa_node: Amount | None = None
    bridges: list[Short] = Field(default=[], max_length=64)
    nearest_nics: list[PciAddress] = Field(default=[], max_length=256)
    fabric: Short | None = None
    links: dict[PciAddress, Annotated[int, Field(ge=0, le=255)]] = Field(default={}, max_length=64)
    details: dict[Key, Short] = Field(default={}, max_length=32)
    degraded: Sentence | None = None


class Fault(LenientInput):
    id: Short
    message: Sentence
    lasting: bool = False


class Sighting(LenientInput):
    address: PciAddress
    route: Annotated[str, Field(min_length=1, max_length=255)]
    serial: Short | None = None
    vendor_id: PciId
    product_id: PciId
    type: Annotated[str, Field(pattern=f"^({'|'.join(TYPES)})$")]
    facts: Facts
    faults: list[Fault] = Field(default=[], max_length=16)
    is_silent: bool = False  # It is off its own driver, which can then say nothing of it.
    units: list[UnitSighting] = Field(min_length=1, max_length=MAX_UNITS)

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        parts = {unit.part for unit in self.units}
        if len(parts) < len(self.units) or ("" in parts and len(parts) > 1):
            raise ValueError("its units overlap")
        return self
