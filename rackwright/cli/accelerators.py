"""rackwright accelerators"""

from pathlib import Path

import click

from rackwright.cli import output
from rackwright.cli.contexts import as_json, sysfs_root


@click.group()
def accelerators() -> None:
    """Look at this machine's accelerators. No server is needed."""


@accelerators.command()
@sysfs_root
@as_json
def scan(sysfs_root: Path, as_json: bool) -> None:
    """List the accelerators in sysfs. Nothing is changed."""
    from accel_agent.pci import discovery, functions

    if not (sysfs_root / "bus").is_dir():
        raise click.BadParameter(
            f"{sysfs_root} has no folder 'bus', so it is not a sysfs.", param_hint="--sysfs-root"
        )
    found = discovery.accelerators(functions.read_all(sysfs_root))
    if as_json:
        output.print_json([each.summary() for each in found])
        return
    rows = (
        (
            each.function.address,
            each.kind.type,
            f"{each.function.vendor_id}:{each.function.product_id}",
            each.function.numa_node,
            " ".join(each.nearest_nics) or None,
            " ".join(sorted(each.kind.traits)),
        )
        for each in found
    )
    output.print_table(
        ("Address", "Type", "Ids", "NUMA", "Nearest NICs", "Traits"),
        rows,
        empty="No accelerators were found.",
    )
