"""rackwright ramdisk"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from inventory_api.boot import ramdisk as building
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import FOLDER, with_outcome
from rackwright_common.errors import SetupError

if TYPE_CHECKING:
    from rackwright.client import Client


@click.group()
def ramdisk() -> None:
    """Build and upload the image that machines are inspected and deployed with."""


@ramdisk.command()
@click.option(
    "--output", "-o", type=FOLDER, default="ramdisk", show_default=True, help="The folder to write."
)
@click.option("--suite", default="bookworm", show_default=True, help="The Debian release.")
@click.option("--mirror", default="http://deb.debian.org/debian", show_default=True, help="Its archive.")
@click.option("--agent", default=building.AGENT, show_default=True, help="The agent, as pip names it.")
@click.option(
    "--package", "packages", multiple=True, help="Another Debian package, such as firmware-realtek."
)
@with_outcome
def build(output: Path, suite: str, mirror: str, agent: str, packages: tuple[str, ...]) -> object:
    """Build a kernel and a ramdisk with ironic-python-agent, for this machine's architecture.

    It needs root, debootstrap, cpio and zstd, and changes nothing outside the output folder.
    """
    building.build(building.Recipe(suite, mirror, agent, packages), output, click.echo)
    click.echo(
        f"Wrote {building.KERNEL}, {building.INITRAMFS} and {building.BOOTLOADER} in {output}. "
        f"Next: rackwright ramdisk upload {output}"
    )
    return {
        "files": [str(output / name) for name in (building.KERNEL, building.INITRAMFS, building.BOOTLOADER)]
    }


@ramdisk.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@with_client
@with_outcome
def upload(client: "Client", paths: tuple[Path, ...]) -> object:
    """Make these the images that machines boot.

    Give the folder that build wrote, or a kernel and a ramdisk, such as the agent's upstream ones.
    """
    if len(paths) > 2:
        raise click.UsageError("Give one folder, or a kernel and a ramdisk.")
    names = {building.KERNEL: "aki", building.INITRAMFS: "ari"}
    files = paths if len(paths) == 2 else [(paths[0] if paths else Path("ramdisk")) / name for name in names]
    try:
        with files[0].open("rb") as kernel, files[1].open("rb") as initramfs:
            if kernel.read(2) != b"MZ" and b"HdrS" not in kernel.read(1024):
                raise SetupError(f"{files[0]} is not a Linux kernel. The kernel comes first.")
            kernel.seek(0)
            fields = [
                {"name": name, "disk_format": kind, "container_format": kind} for name, kind in names.items()
            ]
            created = [client.call("image", "POST", "/v2/images", each)["id"] for each in fields]
            # The kernel is last, so that the two belong together for all but a moment.
            for image_id, file in ((created[1], initramfs), (created[0], kernel)):
                client.request("image", "PUT", f"/v2/images/{image_id}/file", data=file)
        if len(paths) < 2 and (loader := files[0].with_name(building.BOOTLOADER)).exists():
            names[loader.name] = "raw"
            created.append(client.call("image", "POST", "/v2/images", {"name": loader.name})["id"])
            client.request("image", "PUT", f"/v2/images/{created[-1]}/file", data=loader.read_bytes())
    except OSError as error:
        raise SetupError(
            f"Cannot read {error.filename}: {error.strerror}. Run 'rackwright ramdisk build' first."
        ) from error
    for name, image_id in zip(names, created, strict=True):
        click.echo(f"{name} is now the image {image_id}.")
    return dict(zip(names, created, strict=True))
