"""The systemd units. `make samples` writes them to etc/systemd, and `rackwright init` for one machine."""

import sys
from pathlib import Path
from typing import NamedTuple

from rackwright_common import SERVICE_NAMES

USER = "rackwright"
ALL_IN_ONE, TARGET, AGENT = "rackwright.service", "rackwright.target", "rackwright-agent.service"
SYSUSERS = f'u {USER} - "Rackwright" /var/lib/rackwright\n'

_SUPERVISION = """\
Type=notify
WatchdogSec=30
Restart=always
RestartSec=2
TimeoutStopSec=45
"""
_SERVER = """\
[Unit]
Description={description}
Wants=network-online.target
After=network-online.target postgresql.service mariadb.service rabbitmq-server.service
{relation}
StartLimitIntervalSec=0

[Service]
ExecStart={program} {command} --config-file {config}
{supervision}TimeoutStartSec=15min
KillMode=mixed
SyslogIdentifier={name}
User={user}
Group={user}
UMask=0077
{state}
LimitNOFILE=65536

CapabilityBoundingSet=
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
PrivateDevices=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
LockPersonality=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""
_TARGET = f"""\
[Unit]
Description=Rackwright's separate services
Wants={" ".join(f"rackwright-{name}.service" for name in SERVICE_NAMES)}

[Install]
WantedBy=multi-user.target
"""
NETWORK_BOOT = """\
# For dnsmasq and the MAC filter. This is a drop-in for rackwright.service or rackwright-inspector.service.
[Service]
CapabilityBoundingSet=CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_NET_RAW
AmbientCapabilities=CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_NET_RAW
RestrictAddressFamilies=AF_PACKET
"""
_AGENT = """\
[Unit]
Description=Rackwright agent
Wants=network-online.target
After=network-online.target libvirtd.service virtqemud.service
StartLimitIntervalSec=0

# It is root and has no sandbox, because states configure the whole machine.
[Service]
EnvironmentFile=-/etc/default/rackwright-agent
Environment=HOME=/root
ExecStart={program} agent $OPTIONS
{supervision}# The host was revoked or retired.
RestartPreventExitStatus=77
# What a state has started outlives the agent.
KillMode=process
OOMPolicy=continue
SyslogIdentifier=rackwright-agent
StateDirectory=rackwright-agent

[Install]
WantedBy=multi-user.target
"""


class Places(NamedTuple):
    program: str = "/usr/bin/env rackwright"
    config: Path = Path("/etc/rackwright/rackwright.conf")
    state: Path = Path("/var/lib/rackwright")


def server_units(places: Places) -> dict[str, str]:
    own = f"StateDirectory={places.state.name}\nStateDirectoryMode=0700"
    shared = {
        "program": places.program,
        "config": quoted(places.config),
        "supervision": _SUPERVISION,
        "user": USER,
        "state": own if places.state == Places().state else f"ReadWritePaths={quoted(places.state)}",
    }
    units = {
        f"rackwright-{name}.service": _SERVER.format(
            description=f"Rackwright's {name} service",
            relation=f"PartOf={TARGET}",
            command=f"service {name}",
            name=f"rackwright-{name}",
            **shared,
        )
        for name in SERVICE_NAMES
    }
    all_in_one = _SERVER.format(
        description="Rackwright, with all services in one process",
        relation=f"Conflicts={TARGET}",
        command="serve",
        name="rackwright",
        **shared,
    )
    return {ALL_IN_ONE: all_in_one, TARGET: _TARGET} | units


def agent_unit() -> str:
    return _AGENT.format(program=Places().program, supervision=_SUPERVISION)


def samples() -> dict[str, str]:
    others = {AGENT: agent_unit(), "network-boot.conf": NETWORK_BOOT, "rackwright.sysusers": SYSUSERS}
    return server_units(Places()) | others


def quoted(path: Path) -> str:
    """`init` refuses the other characters that a unit file would read as more than text."""
    return f'"{path}"' if " " in str(path) else str(path)


if __name__ == "__main__":
    for file_name, text in samples().items():
        Path(sys.argv[1], file_name).write_text(text)
