"""The inventory's options."""

from oslo_config import cfg

from inventory_api.boot.subnets import Subnet
from rackwright_common.config import NETWORKS, OptionGroups, Parsed

OPTIONS: OptionGroups = {
    "DEFAULT": [
        cfg.Opt(
            "provisioning_networks",
            type=NETWORKS,
            default=[],
            help="The networks from which ramdisks are heard, such as 10.1.0.0/24. By default: loopback, the "
            "subnets of [firewall] dnsmasq_interface, and those in [dnsmasq] subnet.",
        ),
        cfg.StrOpt(
            "isolinux_bin", default="/usr/lib/ISOLINUX/isolinux.bin", help="For virtual CDs under BIOS."
        ),
        cfg.StrOpt(
            "ldlinux_c32", default="/usr/lib/syslinux/modules/bios/ldlinux.c32", help="It goes with that."
        ),
    ],
    "api": [
        cfg.IntOpt(
            "ramdisk_heartbeat_timeout",
            default=300,
            min=1,
            help="Seconds that a ramdisk which has booted may fail to answer.",
        ),
    ],
    "conductor": [
        cfg.IntOpt(
            "power_state_change_timeout",
            default=60,
            min=1,
            help="Seconds that a machine has to change its power.",
        ),
        cfg.IntOpt(
            "soft_power_off_timeout", default=600, min=1, help="Seconds that it has to shut itself down."
        ),
        cfg.FloatOpt(
            "power_on_interval",
            default=1.0,
            min=0,
            help="Seconds between one machine's power-on and the next's, site-wide.",
        ),
        cfg.FloatOpt(
            "sync_power_state_interval",
            default=60,
            min=0,
            help="Seconds between readings of each BMC. 0 means never.",
        ),
        cfg.IntOpt(
            "power_state_sync_max_retries",
            default=3,
            min=1,
            help="Failed readings in a row that put a node in maintenance, until its BMC answers again.",
        ),
        cfg.IntOpt(
            "inspect_wait_timeout",
            default=1800,
            min=1,
            help="Seconds that a ramdisk has to boot and call back.",
        ),
        cfg.IntOpt(
            "deploy_callback_timeout", default=1800, min=1, help="Seconds that it has to boot for a deploy."
        ),
        cfg.IntOpt(
            "clean_callback_timeout", default=1800, min=1, help="Seconds that it has to boot for cleaning."
        ),
        cfg.BoolOpt(
            "automated_clean",
            default=True,
            help="Erase a deployed node before it is available again, unless its own field says otherwise.",
        ),
        cfg.StrOpt(
            "bootloader",
            default="ipa.bootloader",
            help="The name or id of the image of an EFI system partition, for virtual CDs under UEFI.",
        ),
        cfg.StrOpt("deploy_kernel", default="ipa.kernel", help="The name or id of the kernel's image."),
        cfg.StrOpt("deploy_ramdisk", default="ipa.initramfs", help="The name or id of the ramdisk's image."),
    ],
    "deploy": [
        cfg.StrOpt(
            "default_boot_mode",
            default="uefi",
            choices=["uefi", "bios"],
            help="How IPMI is told to boot a node that has no boot_mode capability yet.",
        ),
        cfg.IntOpt("write_timeout", default=7200, min=1, help="Seconds that writing an image may take."),
        cfg.IntOpt("erase_timeout", default=7 * 86400, min=1, help="Seconds that one clean step may take."),
        cfg.IntOpt(
            "join_timeout", default=3600, min=1, help="Seconds that a deployed system has to boot and join."
        ),
        cfg.IntOpt(
            "erase_devices_priority",
            default=0,
            min=0,
            help="Above 0, automated cleaning erases whole disks, and not only their metadata.",
        ),
        cfg.IntOpt(
            "shred_random_overwrite_iterations",
            default=1,
            min=0,
            help="Passes of random data, before one of zeros, over a disk that cannot erase itself.",
        ),
        cfg.BoolOpt(
            "continue_if_disk_secure_erase_fails",
            default=False,
            help="Overwrite a disk that fails to erase itself. That may leave data in an SSD's spare blocks.",
        ),
        cfg.URIOpt(
            "external_http_url",
            schemes=["http", "https"],
            help="Where BMCs reach the inspector service for virtual CDs. By default, where machines do.",
        ),
    ],
    "ipmi": [
        cfg.IntOpt(
            "command_retry_timeout",
            default=30,
            min=1,
            help="Seconds that a conversation with a BMC may take.",
        )
    ],
    "redfish": [
        cfg.IntOpt("read_timeout", default=20, min=1, help="Seconds that a BMC has to answer one request."),
        cfg.IntOpt(
            "inventory_timeout",
            default=300,
            min=1,
            help="Seconds that it has to list the machine's hardware.",
        ),
    ],
    # Here, because it also decides which machines may boot.
    "processing": [
        cfg.StrOpt(
            "node_not_found_hook",
            choices=[("enroll", "It becomes a node."), ("", "It is refused.")],
            help="What happens when an unknown machine calls back.",
        ),
        cfg.IntOpt(
            "keep_reports_days",
            default=365,
            min=1,
            help="Days that a report is kept. A node's newest from each source always stays.",
        ),
    ],
    "discovery": [
        cfg.Opt(
            "bmc_networks",
            type=NETWORKS,
            default=[],
            help="The networks of your BMCs. A password goes to an address that came from a callback only if "
            "the address is in one of them.",
        ),
    ],
    "firewall": [
        cfg.StrOpt(
            "dnsmasq_interface", regex=r"^[\w.:@-]{1,15}$", help="The interface that machines boot from."
        )
    ],
    "dnsmasq": [
        cfg.MultiOpt(
            "subnet",
            item_type=Parsed(Subnet.parse, "subnet"),
            default=[],
            help="Switches network boot on. Repeat it for each subnet. '10.1.0.0/24 "
            "range=10.1.0.100-10.1.0.200' leases addresses, and may add router=ADDRESS and dns=ADDRESS. "
            "'10.1.0.0/24 proxy' leaves that to another DHCP server. A subnet behind a relay needs its "
            "router.",
        ),
        cfg.IntOpt("lease_time", default=600, min=120, help="Seconds that an address is leased for."),
    ],
    "pxe": [
        cfg.StrOpt(
            "kernel_append_params",
            default="nofb vga=normal",
            regex=r"^[ -~]*$",
            help="More for the kernel's command line.",
        ),
        cfg.ListOpt(
            "collectors",
            default=["default", "logs", "pci-devices", "numa-topology", "dmi-decode", "lldp"],
            help="What the ramdisk collects. lldp listens for 30 s; extra-hardware adds much detail.",
        ),
        cfg.URIOpt(
            "inspector_url",
            schemes=["http", "https"],
            help="Where machines reach the Introspection API, without /v1. By default, this "
            "process's port on the boot interface.",
        ),
        cfg.ListOpt(
            "ipxe_folders",
            default=["/usr/lib/ipxe", "/usr/share/ipxe"],
            help="Where to look for undionly.kpxe and snponly.efi.",
        ),
    ],
    "pxe_filter": [
        cfg.StrOpt(
            "driver",
            default="dnsmasq",
            choices=[
                ("dnsmasq", "Our dnsmasq ignores them."),
                ("nftables", "Their requests are dropped, whichever DHCP server runs on this machine."),
                ("none", "They get a lease. The boot script still sends them back to their disks."),
                ("iptables", "The same as nftables."),
                ("noop", "The same as none."),
            ],
            help="How DHCP is kept from machines that neither run our ramdisk nor were deployed here.",
        ),
        cfg.BoolOpt("deny_unknown_macs", default=False, help="Never boot a MAC that no node has."),
        cfg.FloatOpt(
            "sync_period", default=15, min=0.1, help="Seconds between checks of dnsmasq and the filter."
        ),
    ],
    "image": [
        cfg.IntOpt("image_size_cap", default=2**40, min=1, help="The largest image, in bytes."),
        cfg.StrOpt(
            "store",
            choices=[
                ("file", "In images/ in the state folder, which all machines with services must share."),
                ("database", "In the database. Each machine keeps a cache."),
            ],
            help="Where new images' data goes. The default is file with SQLite, and database otherwise.",
        ),
    ],
}
