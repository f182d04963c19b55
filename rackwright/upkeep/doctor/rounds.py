"""Running every check. One that fails does not stop those that can do without it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import sqlalchemy as sa
from oslo_config import cfg

from rackwright.upkeep.doctor import Finding, machine, peers, site
from rackwright_common.db import faults
from rackwright_common.errors import RackwrightError
from rackwright_common.runtime import Runtime

Check = Callable[[Runtime], Iterable[Finding]]

_FIRST: dict[str, Check] = {"database": peers.database, "schema": site.schema}
_ALWAYS: dict[str, Check] = {
    "broker": peers.broker,
    "keystone": peers.keystone,
    "disk": machine.disk,
}
_WITH_DATABASE: dict[str, Check] = {
    "services": site.services,
    "clocks": site.clocks,
    "keys": site.keys,
    "certificates": machine.certificates,
    "boot files": machine.boot_files,
    "images": machine.image_files,
    "hosts": site.hosts,
    "tasks": site.tasks,
}


def examine(conf: cfg.ConfigOpts, *, send_alert: bool) -> Iterator[tuple[str, Finding]]:
    if missing := peers.missing_database(conf):
        yield "database", missing
        return
    with closing(Runtime(conf)) as runtime:
        for name, check in _FIRST.items():
            yield from (found := _run(name, check, runtime))
            if is_unusable := any(finding.status == "failed" for _, finding in found):
                break
        checks = (
            _ALWAYS
            | ({} if is_unusable else _WITH_DATABASE)
            | ({"alerts": peers.alert} if send_alert else {})
        )
        for name, check in checks.items():
            yield from _run(name, check, runtime)


def _run(name: str, check: Check, runtime: Runtime) -> list[tuple[str, Finding]]:
    found: list[Finding] = []
    try:
        found.extend(check(runtime))
    except RackwrightError as error:  # Ours name an option or a file, or end in what to do.
        cause, _, advice = error.message.rpartition(". ")
        found.append(Finding("failed", *((f"{cause}.", advice) if cause else (advice, "Correct that."))))
    except sa.exc.SQLAlchemyError as error:
        found.append(
            Finding(
                "failed", f"The database failed: {faults.describe(error)}", "See its log, and run this again."
            )
        )
    return [(name, finding) for finding in found]
