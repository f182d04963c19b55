"""rackwright accelerators scan, and topology. They read this machine, and need no server."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import output
from rackwright.cli.parameters import Command, as_json, device_file, device_file_for, sysfs_root, with_outcome

if TYPE_CHECKING:
    from accel_agent.pci.discovery import Survey
    from accel_agent.pci.model import Device, PciFunction


def _of_a_machine(command: Command) -> Command:
    topology = click.option(
        "--topology",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="An hwloc or NCCL XML file. Alone, its machine is shown. With --sysfs-root, it overrides that.",
    )
    return sysfs_root(topology(device_file(command)))


@click.command()
@_of_a_machine
@click.option("--all", "everything", is_flag=True, help="List NICs and NVMe drives too.")
@as_json
def scan(everything: bool, as_json: bool, **source: Any) -> None:
    """List this machine's accelerators. No server is needed, and nothing is changed."""
    from accel_agent.pci.names import Names

    survey = _survey(**source)
    found = survey.devices if everything else survey.accelerators
    if as_json:
        output.print_json([each.summary() for each in found])
        return
    names = Names()
    rows = (
        (
            each.function.address,
            each.kind.type,
            each.function.ids,
            each.function.numa_node,
            _briefly(each.nearest_nics),
            " ".join(filter(None, (each.details.get("link_width"), each.details.get("link_speed")))) or None,
            each.details.get("iommu_group"),
            each.kernel_driver,
            each.model or names.of(each.function),
        )
        for each in found
    )
    headings = "Address", "Type", "Ids", "NUMA", "Nearest NICs", "Link", "IOMMU", "Driver", "Model"
    output.print_table(headings, rows, empty="No accelerators were found.")
    if found:
        click.echo()
        output.print_table(("Address", "Offers", "Traits"), (row for each in found for row in _offers(each)))
    output.say_each(f"{each.function.address} {remark}." for each in found for remark in _remarks(each))


@click.command()
@_of_a_machine
@click.option("--all", "everything", is_flag=True, help="Draw every PCI function.")
@with_outcome
def topology(everything: bool, **source: Any) -> object:
    """Draw where this machine's accelerators, NICs and drives sit, as lspci -tv does."""
    from accel_agent.pci import guards, tree
    from accel_agent.pci.names import Names

    survey, names = _survey(**source), Names()
    devices = {device.function.address: device for device in survey.devices}

    def describe(function: "PciFunction") -> str:
        device = devices.get(function.address)
        notes = [function.address, *([] if function.numa_node is None else [f"NUMA {function.numa_node}"])]
        if device and (device.fabric or device.links):
            notes.append(
                f"linked to {device.fabric or ' '.join(f'{a} x{n}' for a, n in device.links.items())}"
            )
        return f"{device.kind.type + ' ' if device else ''}{names.of(function)} ({', '.join(notes)})"

    shown = [
        each
        for each in survey.functions
        if each.address in devices
        or (everything and not each.class_code.startswith(guards.BRIDGE_CLASSES[1]))
    ]
    output.say_each(tree.lines(shown, describe) or ["No accelerators, NICs or NVMe drives were found."])
    return [
        {"address": each.address, "ids": each.ids, "numa_node": each.numa_node, "bridges": each.bridges}
        for each in shown
    ]


def _survey(sysfs_root: Path, topology: Path | None, device_file: Path | None) -> "Survey":
    from accel_agent.pci import discovery, topology_files
    from accel_agent.pci.settings import Settings

    root_is_given = (
        click.get_current_context().get_parameter_source("sysfs_root") != click.core.ParameterSource.DEFAULT
    )
    if topology and not root_is_given:
        return discovery.described_in(
            topology, discovery.checked_settings(device_file) if device_file else Settings()
        )
    if not (sysfs_root / "bus").is_dir():
        raise click.BadParameter(
            f"{sysfs_root} has no folder 'bus', so it is not a sysfs.", param_hint="--sysfs-root"
        )
    path = device_file_for(sysfs_root, device_file)
    settings = discovery.checked_settings(path) if path and path.exists() else Settings()
    if topology:
        topology_files.read(topology)
        settings = replace(settings, topology=topology)
    survey = discovery.survey(discovery.machine_at(sysfs_root.absolute(), settings))
    output.say_each((f"Warning: {note}" for note in survey.notes), err=True)
    return survey


def _offers(device: "Device") -> Iterator[tuple[str, str, str]]:
    from collections import Counter

    if not device.is_offered:
        return iter([(device.function.address, "nothing", device.left_out or "it is not in the device file")])
    kinds = Counter((unit.resource_class, " ".join(sorted(unit.traits))) for unit in device.units)
    return ((device.function.address, f"{count} {name}", traits) for (name, traits), count in kinds.items())


def _remarks(device: "Device") -> Iterator[str]:
    yield from (f"has a fault: {fault.message}" for fault in device.faults)
    if device.is_silent:
        yield f"is only for guests, because it is on {device.kernel_driver or 'no driver'}"
    if "nvml" in device.details:
        yield "shows no memory, MIG slices, NVLinks or processes until rackwright[nvidia] is installed"
    if device.degraded:
        yield f"is degraded: {device.degraded}"
    yield from dict.fromkeys(
        f"is not offered, because {unit.why_not}" for unit in device.units if unit.why_not
    )
    yield from dict.fromkeys(
        f"cannot go to a guest, because {unit.obstacle}" for unit in device.units if unit.obstacle
    )


def _briefly(addresses: list[str]) -> str | None:
    shown = [address.removeprefix("0000:") for address in addresses]
    return " ".join(shown if len(shown) <= 4 else [*shown[:3], f"and {len(shown) - 3} more"]) or None
