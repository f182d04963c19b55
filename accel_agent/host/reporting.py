"""A device as the server wants to hear of it: see accel_agent.sightings."""

from accel_agent.pci.model import Device, Unit


def described(device: Device) -> dict[str, object]:
    function = device.function
    own = "driver", "kernel_driver", "model", "slot", "nearest_nics", "fabric", "links", "details", "degraded"
    return {
        "address": function.address,
        "route": function.route,
        "serial": device.serial,
        "vendor_id": function.vendor_id,
        "product_id": function.product_id,
        "type": device.kind.type,
        "facts": {name: getattr(device, name) for name in own}
        | {"numa_node": function.numa_node, "bridges": function.bridges},
        "faults": [fault._asdict() for fault in device.faults],
        "is_silent": device.is_silent,
        "units": list(map(_unit, device.units)),
    }


def _unit(unit: Unit) -> dict[str, object]:
    own = "part", "address", "resource_class", "vgpu_type", "resets", "obstacle"
    return {name: getattr(unit, name) for name in own} | {
        "traits": sorted(unit.traits),
        "handle": {
            "type": unit.handle_type,
            "info": unit.handle_info,
            "variables": unit.variables,
            "nodes": [*unit.nodes, *unit.shared_nodes],
        },
        "withheld": unit.why_not,
    }
