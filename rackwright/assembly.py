"""Running one service, or all of them, in this process. Both ways take the same path."""

import gc
import logging
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from oslo_config import cfg
from oslo_policy import policy

from rackwright.backends import BACKENDS
from rackwright.portal import first_start
from rackwright.portal.api import dashboard
from rackwright.portal.service import SERVICE as PORTAL
from rackwright.upkeep import keys
from rackwright_common import metrics, processes, state_folder
from rackwright_common.auth import keystone, noauth
from rackwright_common.auth.policy import Policy
from rackwright_common.db import schema
from rackwright_common.errors import SetupError
from rackwright_common.http import mounting
from rackwright_common.http.api import Api
from rackwright_common.http.listener import Address, Listener
from rackwright_common.outbox.all_sinks import SINKS
from rackwright_common.reconciler.loop import Loop
from rackwright_common.remote import is_loopback
from rackwright_common.runtime import Runtime
from rackwright_common.tls.identity import Identity

LOG = logging.getLogger(__name__)

SERVICES = {service.name: service for service in (PORTAL, *BACKENDS)}
RULES = [rule for service in SERVICES.values() for rule in service.api.rules] + [metrics.READ]


@dataclass(frozen=True)
class Running:
    runtime: Runtime
    url: str
    is_well: Callable[[], bool]  # Whether its threads still work. The database has no say in this.


def mounts(name: str | None) -> dict[str, Api]:
    """Which API answers under which prefix. With no name, all do, and ramdisks still find /v1/continue."""
    if name is not None:
        return {"": SERVICES[name].api}
    root = replace(SERVICES["inspector"].api, routes=dashboard.at_root(SERVICES["inspector"].api.routes))
    return {service.api.prefix: service.api for service in SERVICES.values()} | {"": root}


@contextmanager
def running(conf: cfg.ConfigOpts, listen: str | None, name: str | None = None) -> Iterator[Running]:
    """Serve the named service, or all of them, until the block ends."""
    services = [SERVICES[name]] if name else list(SERVICES.values())
    address = Address.parse(listen) if listen else _configured_address(conf, name)
    _check_exposure(conf, address)
    rules = Policy(conf, RULES)
    with ExitStack() as stack:
        if name is None:
            state_folder.create(Path(conf.state_path))
            stack.enter_context(state_folder.held_alone(Path(conf.state_path), "serve"))
        listener = Listener(address)
        stack.callback(listener.close)
        runtime = Runtime(conf)
        stack.callback(runtime.close)
        runtime.listening_on = listener.address.host, listener.address.port
        runtime.is_all_in_one = name is None
        if name is None:
            schema.upgrade(runtime.db)
        else:
            schema.require_current(runtime.db)
        keys.check_at_start(runtime)
        processes.announce(runtime, name or processes.ALL_IN_ONE)
        for sink in SINKS:
            sink.enlist(runtime)
        identity = runtime.part(Identity)
        if keystone.is_on(conf):
            runtime.part(keystone.Keystone)
        elif PORTAL in services:
            first_start.ensure_admin(runtime, listener.address.url + ("" if name else PORTAL.api.prefix))
        for service in services:
            if service.start:
                service.start(runtime)
        runtime.part(metrics.Metrics).sources += [service.gauges for service in services if service.gauges]
        loop = Loop(runtime, [reconciler for service in services for reconciler in service.reconcilers])
        loop.start()
        stack.callback(loop.stop)
        listener.serve(mounting.mount(mounts(name), runtime, rules), identity.context)
        stack.callback(listener.close)  # First of all, so that requests in flight still have the rest.
        yield Running(runtime, listener.address.url, lambda: loop.is_alive() and listener.answers(10))


def tune_process() -> None:
    # By default one busy thread delays each of another's database round trips by 5 ms.
    # At 0.5 ms, the switching itself took a tenth of a callback's CPU.
    sys.setswitchinterval(0.002)
    # A parsed report is thousands of lists that reference counting frees. By default each one would
    # set off collections that walk every imported module.
    gc.set_threshold(50_000)
    with suppress(ValueError, OSError):  # Every host keeps connections open.
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def list_policies() -> list[policy.RuleDefault]:
    """For oslopolicy-sample-generator."""
    return [policy.RuleDefault(rule.name, rule.default, rule.description) for rule in RULES]


def _configured_address(conf: cfg.ConfigOpts, name: str | None) -> Address:
    """One file serves every service, and they cannot share a port."""
    port = conf.listen_port if name in (None, "inspector") else SERVICES[str(name)].api.port
    return Address(conf.listen_address.strip("[]"), port)


def _check_exposure(conf: cfg.ConfigOpts, address: Address) -> None:
    if is_loopback(address.host):
        return
    if noauth.is_on(conf):
        raise SetupError(f"auth_strategy noauth2 believes any caller, so it may not listen on {address}.")
    if conf.ssl.allow_plain_http:
        LOG.warning("With [ssl] allow_plain_http, passwords and tokens may cross %s unencrypted.", address)
