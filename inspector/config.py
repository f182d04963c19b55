"""The inspector's options."""

import json

from oslo_config import cfg, types

from rackwright_common.config import OptionGroups, Parsed, network

_DEFAULT_HOOKS = (
    "ramdisk_error,scheduler,root_disk_selection,validate_interfaces,capabilities,traits,pci_devices,"
    "accelerators,numa,lldp_basic,local_link_connection,physnet_cidr_map,extra_hardware"
)


def _alias(text: str) -> tuple[str, str, str]:
    try:
        alias = json.loads(text)
        return str(alias["vendor_id"]).lower(), str(alias["product_id"]).lower(), str(alias["name"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            'it must be like {"vendor_id": "10de", "product_id": "2330", "name": "h100"}.'
        ) from None


def _named_network(text: str) -> tuple[object, str]:
    subnet, _, name = text.rpartition(":")
    if "/" not in subnet or not 0 < len(name) <= 64:
        raise ValueError("each entry must be like 10.1.0.0/24:physnet1.")
    return network(subnet), name


OPTIONS: OptionGroups = {
    "DEFAULT": [
        cfg.StrOpt(
            "listen_address",
            default="127.0.0.1",
            help="Where 'rackwright serve' and the inspector service listen, unless --listen is given.",
        ),
        cfg.PortOpt("listen_port", default=5050, help="Their port."),
    ],
    "processing": [
        cfg.StrOpt("default_processing_hooks", default=_DEFAULT_HOOKS, help="The usual hooks."),
        cfg.StrOpt(
            "processing_hooks",
            default="$default_processing_hooks",
            help="The hooks that each report goes through, in order. raid_device is the one not "
            "on by default.",
        ),
        cfg.StrOpt(
            "add_ports",
            default="pxe",
            choices=[
                ("pxe", "The one that booted the ramdisk. If there is none, as for active."),
                ("active", "Those with an IP address or, if none has one, with a link."),
                ("all", "Every one with a MAC address."),
                ("disabled", "None."),
            ],
            help="Which interfaces become ports.",
        ),
        cfg.StrOpt(
            "keep_ports",
            default="all",
            choices=[
                ("all", "Every one."),
                ("present", "Those whose MAC the machine has."),
                ("added", "Those that add_ports would add."),
            ],
            help="Which of a node's ports an inspection keeps.",
        ),
        cfg.BoolOpt(
            "overwrite_existing",
            default=True,
            help="Replace the properties and port details that a node has.",
        ),
        cfg.BoolOpt(
            "update_pxe_enabled",
            default=True,
            help="Make the port that booted the only one with pxe_enabled.",
        ),
        cfg.BoolOpt("power_off", default=True, help="Power a machine off after its inspection."),
        cfg.BoolOpt(
            "disk_partitioning_spacing", default=True, help="Leave 1 GiB of the root disk out of local_gb."
        ),
        cfg.BoolOpt(
            "permit_active_introspection",
            default=False,
            help="Hold active nodes to be always waiting for a callback, for "
            "ironic-collect-introspection-data.",
        ),
        cfg.StrOpt(
            "store_data",
            default="database",
            choices=[
                ("database", "Keep the last ten of each node."),
                ("none", "Drop each once it is processed."),
            ],
            help="What becomes of reports. Inventories, reapply, diffs and dry runs need them.",
        ),
        cfg.StrOpt("ramdisk_logs_dir", help="Also write the logs of failed inspections into this folder."),
        cfg.BoolOpt("always_store_ramdisk_logs", default=False, help="Write those of the others there too."),
    ],
    "discovery": [
        cfg.StrOpt("enroll_node_driver", default="manual-management", help="The driver of discovered nodes."),
        cfg.DictOpt(
            "enroll_node_fields", default={}, help="More of their fields, such as resource_class:gpu."
        ),
        cfg.ListOpt(
            "enabled_bmc_address_version",
            item_type=types.String(choices=["4", "6"]),
            default=["4", "6"],
            help="The IP versions of BMC address to put in their driver_info, the preferred first.",
        ),
    ],
    "inspection_rules": [
        cfg.StrOpt("built_in_rules", help="A YAML file with a list of rules, read at start.")
    ],
    "capabilities": [
        cfg.BoolOpt("boot_mode", default=True, help="Record the boot mode as a capability."),
        cfg.DictOpt(
            "cpu_flags",
            default={
                "vmx": "cpu_vt",
                "svm": "cpu_vt",
                "aes": "cpu_aes",
                "pse": "cpu_hugepages",
                "pdpe1gb": "cpu_hugepages_1g",
                "smx": "cpu_txt",
            },
            help="The capability that each CPU flag gives.",
        ),
    ],
    "pci_devices": [
        cfg.MultiOpt(
            "alias",
            item_type=Parsed(_alias, "JSON"),
            default=[],
            help='Count a kind of device as a capability: {"vendor_id": "10de", "product_id": "2330", '
            '"name": "h100"}.',
        ),
    ],
    "accelerators": [
        cfg.StrOpt(
            "known_devices",
            help="A YAML file whose list pci_devices has the vendor_id, device_id, type and device_info of "
            "more accelerators. Agents older than 6.3 report no PCI class, so theirs are found only by it.",
        ),
    ],
    "port_physnet": [
        cfg.ListOpt(
            "cidr_map",
            item_type=Parsed(_named_network, "network:name"),
            default=[],
            help="The physical network of ports with an address in each subnet, such as "
            "10.1.0.0/24:physnet1.",
        ),
    ],
}
