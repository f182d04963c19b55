"""Dropping DHCP requests in the kernel, in a table of our own that is replaced whole."""

import re
import subprocess

from inventory_api.boot import programs
from inventory_api.boot.admission import Admission
from rackwright_common.errors import SetupError

# The client's address inside the request, in bits from the UDP header. Behind a relay the frame's is the
# relay's.
_CLIENT_MAC = "@th,288,48"


def enforce(interface: str, admission: Admission) -> None:
    requests = f'iifname "{interface}" udp dport {{ 67, 4011 }}'
    macs = ", ".join(f"0x{mac.replace(':', '')}" for mac in sorted(admission.exceptions))
    if macs:
        rule = f"{requests} {_CLIENT_MAC} {'' if admission.strangers else '!= '}{{ {macs} }} drop"
    else:
        rule = "" if admission.strangers else f"{requests} drop"
    chain = f"chain dhcp {{\ntype filter hook input priority 0;\n{rule}\n}}"
    _run(f"{_removal(interface)}table {_table(interface)} {{\n{chain}\n}}\n")


def remove(interface: str) -> None:
    _run(_removal(interface))


def _table(interface: str) -> str:
    return "ip rackwright_" + re.sub(r"\W", "_", interface)


def _removal(interface: str) -> str:
    """Declared first, so that deleting it cannot fail."""
    return f"table {_table(interface)}\ndelete table {_table(interface)}\n"


def _run(script: str) -> None:
    command = [programs.find("nft", "nftables"), "-f", "-"]
    done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=60)
    if done.returncode:
        raise SetupError(
            f"The MAC filter cannot be set: {done.stderr.strip().partition(chr(10))[0][:300]}. It needs root."
        )
