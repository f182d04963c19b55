"""Records on each port the switch and the switch's port that it is cabled to."""

from inspector.findings import Findings
from inventory_api.signals import mac_address


def record_cables(found: Findings) -> None:
    for mac, neighbour in found.neighbours.items():
        switch, port = mac_address(neighbour.get("switch_chassis_id")), neighbour.get("switch_port_id")
        if switch and port:
            name = (
                {"switch_info": neighbour["switch_system_name"]}
                if neighbour.get("switch_system_name")
                else {}
            )
            found.port(mac)["local_link_connection"] = {"switch_id": switch, "port_id": port, **name}
        else:
            found.warnings.append(
                f"The switch of {mac} gave no MAC or no port id, so the cable is not recorded."
            )


NAME = "local_link_connection"
HOOK = record_cables
