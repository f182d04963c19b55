"""The examples at the end of each command's help. A test checks that each command has one, and takes it."""

import click

_ALL = """
accelerators clear gpu-1 0000:3b:00.0
accelerators forget gpu-1 0000:3b:00.0
accelerators list --problems
accelerators scan --all
accelerators topology
agent --join TOKEN --url https://server:5050
agent bundle
audit
boot settings kea --listen 10.1.0.1:5050
completion bash > ~/.local/share/bash-completion/completions/rackwright
db backup /var/backups/rackwright.zip
db copy postgresql://rackwright@db/rackwright
db restore /var/backups/rackwright.zip
db upgrade
db verify /var/backups/rackwright.zip
demo --keep --hosts 20
doctor
event list gpu-1
event list --kind callback
exec 'gpu-*' cmd.run nvidia-smi
flavor suggest --create
group create replicas --policy anti-affinity
group delete replicas
group list
host disable gpu-1 --reason 'A fan has failed'
host drain gpu-1 --deadline 2h
host enable gpu-1 gpu-2
host list --csv > hosts.csv
host retire gpu-1 --dead
host revoke gpu-1
host show gpu-1
host token --uses 40 --aggregate rack-a --enable
init --listen-address 0.0.0.0 --network-boot
job cancel 803a9167
job follow 803a9167
job list
job retry 803a9167
job show 803a9167
keys prune
keys rotate
node deploy 'gpu-*' --image debian --join --converge --enable
node diff gpu-1
node follow 'gpu-*'
node import machines.xlsx --dry-run
node list --condition trouble
node logs gpu-1 -o logs.tar.gz
node outliers
node replace gpu-1
node show gpu-1
node try-rules gpu-1 rule.yaml
queue list
quota set lab --gpus 16
quota show lab
ramdisk build --package firmware-realtek
ramdisk upload
release 0b6f3c0e-7f1c-4a55-9d0e-3c1f6a2b8e47
run --gpus 2 -- python train.py
schedule PGPU=8 VCPU=32 --dry-run
serve --listen 0.0.0.0:5050
server explain train
server list --host gpu-1
server renew train 12h
service scheduler --config-file /etc/rackwright/rackwright.conf
state apply 'gpu-*' --test
state approve gpu-1
state drift
state grains gpu-1
state graph web --dot | dot -Tsvg > web.svg
state hosts
state lint --file-root .
status --check
usage show --start 2026-03-01 --by project --csv
user create ada --project lab
user delete ada
user disable ada
user enable ada
user grant ada reader --system
user list
user password ada
user projects
user revoke ada reader --system
"""


def of(command: click.Command, path: str) -> list[str]:
    """Not those of its subcommands."""
    verbs = command.commands if isinstance(command, click.Group) else {}
    own = (line for line in _ALL.splitlines() if f"{line} ".startswith(f"{path} "))
    return [line for line in own if f"{line} ".removeprefix(f"{path} ").partition(" ")[0] not in verbs]


def attach(command: click.Command, path: str) -> None:
    if lines := of(command, path):
        command.epilog = "\b\nFor example:" + "".join(f"\n  rackwright {line}" for line in lines)
    for name, each in command.commands.items() if isinstance(command, click.Group) else ():
        attach(each, f"{path} {name}")
