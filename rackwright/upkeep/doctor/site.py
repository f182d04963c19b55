"""Checks of what the database says about the whole site."""

import socket
import time
from collections import Counter
from collections.abc import Iterator

from rackwright.upkeep import sealed
from rackwright.upkeep.doctor import Finding, ok
from rackwright_common import SERVICE_NAMES, VERSION, key_files, processes
from rackwright_common.db import clock
from rackwright_common.db import schema as schemas
from rackwright_common.errors import some
from rackwright_common.reconciler import tasks as task_rows
from rackwright_common.runtime import Runtime
from scheduler import hosts as host_rows
from scheduler import restored

_MOST_SKEW = 5.0
_STUCK_AFTER_FAILURES, _LATE_AFTER = 3, 120


def schema(runtime: Runtime) -> Iterator[Finding]:
    schemas.require_current(runtime.db)
    yield ok(f"It is {schemas.revisions()[-1]}, which is this version's.")


def services(runtime: Runtime) -> Iterator[Finding]:
    with runtime.db.read() as conn:
        running = processes.running(conn)
    copies = Counter(each.service for each in running)
    if not running:
        yield Finding("failed", "None runs.", "Run 'systemctl start rackwright', or rackwright.target.")
    elif not copies[processes.ALL_IN_ONE] and (
        absent := [name for name in SERVICE_NAMES if not copies[name]]
    ):
        units = " ".join(f"rackwright-{name}" for name in absent)
        advice = f"Run 'systemctl start {units}', and see 'journalctl -u rackwright-{absent[0]}'."
        yield Finding("failed", f"No copy runs of {', '.join(absent)}.", advice)
    else:
        yield ok(", ".join(f"{count} {name}" for name, count in sorted(copies.items())) + ".")
    if others := [each for each in running if each.version != VERSION]:
        yield Finding(
            "warning", f"These are not version {VERSION}: {processes.named(others)}.", "Restart them."
        )


def clocks(runtime: Runtime) -> Iterator[Finding]:
    with runtime.db.read() as conn:
        ahead = {each.machine: each.clock_ahead for each in processes.running(conn)}
        ahead[socket.gethostname()] = -clock.now(conn).timestamp() + time.time()
    wrong = {machine: seconds for machine, seconds in ahead.items() if abs(seconds) > _MOST_SKEW}
    for machine, seconds in wrong.items():
        said = f"{machine} is {abs(seconds):.0f} s {'ahead of' if seconds > 0 else 'behind'} the database."
        yield Finding("warning", said, "Run 'timedatectl set-ntp true' there and on the database's machine.")
    if not wrong:
        yield ok(f"All are within {max(map(abs, ahead.values())):.2f} s of the database's.")


def keys(runtime: Runtime) -> Iterator[Finding]:
    own = key_files.read(path := runtime.vault.key_file)
    opened, lost = sealed.census(runtime.db, own)
    with runtime.db.read() as conn:
        others = processes.elsewhere(conn, runtime.state_path)
    if lost:
        advice = "Copy it from another server or a backup."
        yield Finding("failed", f"No key in {path} opens {sealed.listed(lost)}.", advice)
    elif unlike := [each for each in others if each.key_ids != [key.id for key in own]]:
        advice = "Copy the newer file over the older."
        yield Finding("warning", f"{path} differs from the one in {processes.folders(unlike)}.", advice)
    elif len(own) > 1:
        step = "rotate" if any(key.is_next for key in own) else "prune"
        yield Finding("warning", "A rotation is not finished.", f"Run 'rackwright keys {step}'.")
    else:
        yield ok(f"They open every secret ({opened}).")
    if own and path.stat().st_mode & 0o077:
        yield Finding("warning", f"Others may read {path}.", f"Run 'chmod 600 {path}'.")


def hosts(runtime: Runtime) -> Iterator[Finding]:
    with runtime.db.read() as conn:
        everyone = host_rows.everyone(conn)
    down = [host.name for host in everyone if not host.up]
    older = [
        host.name for host in everyone if host.up and host.capabilities and host.agent_version != VERSION
    ]
    if down:
        advice = "See 'journalctl -u rackwright-agent' there. Remove one with 'rackwright host retire'."
        yield Finding("warning", f"{len(down)} of {len(everyone)} are down: {some(down)}.", advice)
    if older:
        advice = "Run 'rackwright agent bundle', and then the line from 'rackwright host token' on them."
        yield Finding("warning", f"These have an agent that is not version {VERSION}: {some(older)}.", advice)
    if differing := [host.name for host in everyone if host.disabled_reason == restored.REASON]:
        advice = "Save what you need there. 'rackwright host enable' ends the workloads that it lacks."
        yield Finding("warning", f"These differ from the restored backup: {some(differing)}.", advice)
    if not (down or older or differing):
        yield ok(f"None of the {len(everyone)} is known to be down." if everyone else "None has joined.")


def tasks(runtime: Runtime) -> Iterator[Finding]:
    with runtime.db.read() as conn:
        stuck = {task.kind: task for task in reversed(task_rows.failing(conn, _STUCK_AFTER_FAILURES))}
        late = [row for row in task_rows.backlog(conn) if row.oldest < clock.after(conn, -_LATE_AFTER)]
    for task in stuck.values():
        said = f"{task.kind} {task.subject}".strip() + f" has failed {task.failures} times: {task.last_error}"
        yield Finding("warning", said, "Mend that. It is tried again every 30 s.")
    if late:
        said = f"Work has waited over {_LATE_AFTER} s: {some([f'{row.due} {row.kind}' for row in late])}."
        yield Finding("warning", said, "Start the service that does it, or more copies of it.")
    if not (stuck or late):
        yield ok("None is late or keeps failing.")
