"""Carrying out a node's current step. Each looks at the machine first, so repeating one does no harm."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from inventory_api import driver_secrets, drivers, identity, nodes, provisioning
from inventory_api.drivers.interface import Bmc, BmcError
from inventory_api.states import Power, Provision, Step
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, SetupError
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run

# For a BMC failure that may pass. With the loop's growing pauses, seven tries span 16 s.
_TRIES, _TRIES_TO_VERIFY = 7, 3
_POWER_POLL = 1.0


class _Work:
    """One look at one node."""

    def __init__(self, run: Run, node: Row) -> None:
        self.run, self.node, self.conf = run, node, run.runtime.conf
        self.driver = drivers.named(node.driver)

    def bmc(self) -> Bmc | None:
        """Renews the lease, so that the conversation ends before another worker can begin one."""
        if self.driver.bmc is None:
            return None
        bmc = self.driver.bmc(self.conf, driver_secrets.unsealed(self.run.runtime.vault, self.node))
        self.run.renew(before_action=bmc.time_limit)
        return bmc

    def next(self, conn: sa.Connection, step: Step | None, **values: Any) -> Outcome:
        nodes.change(conn, self.node, step=step, **{"deadline": None} | values)
        return Again() if step else Done()

    def seconds_left(self) -> float:
        with self.run.runtime.db.read() as conn:
            return clock.seconds_until(conn, self.node.deadline)

    def reach_power(self, target: Power, then: Callable[[sa.Connection, dict[str, Any]], object]) -> Outcome:
        """Call `then` once the machine is there. A deadline on the node means that the BMC has been asked."""
        bmc = self.bmc()
        reading = bmc.power() if bmc else None
        if bmc is None or reading is None or (reading.state == target and reading.settled):
            with self.run.write() as conn:
                then(conn, {"power_state": target} if bmc or self.driver.pretends_power else {})
            return Again()
        timeout = self.conf.conductor.power_state_change_timeout
        if self.node.deadline is None:
            if reading.state != target:
                bmc.set_power(target)
            with self.run.write() as conn:
                nodes.change(conn, self.node, deadline=clock.after(conn, timeout))
                events.record(conn, nodes.subject(self.node), "power", f"Asked {bmc.address} for {target}.")
            return Again(_POWER_POLL / 5)
        if self.seconds_left() <= 0:
            raise BmcError(f"The BMC at {bmc.address} did not reach {target} within {timeout} s.")
        return Again(_POWER_POLL)


def _verify(work: _Work) -> Outcome:
    bmc = work.bmc()
    seen = {"power_state": bmc.power().state} if bmc else {}
    _learn_identity(work, bmc)
    with work.run.write() as conn:
        provisioning.finish(
            conn, work.node, "the BMC answers." if bmc else "there is no BMC to check.", **seen
        )
    return Done()


def _identify(work: _Work) -> Outcome:
    _learn_identity(work, work.bmc())
    with work.run.write() as conn:
        if work.node.inspect_interface == "fake":
            why = "the fake inspect interface looks at nothing."
            provisioning.finish(conn, work.node, why, inspection_finished_at=clock.now(conn))
            return Done()
        return work.next(conn, Step.STOP_FOR_BOOT)


def _learn_identity(work: _Work, bmc: Bmc | None) -> None:
    """A new node has no ports, so this is what its callback or its joining agent is recognised by."""
    if bmc:
        signals = bmc.signals()
        with work.run.write() as conn:
            identity.remember(conn, work.node.uuid, "bmc", signals)
        with work.run.runtime.db.read() as conn:
            provisioning.refuse_twin_of_host(conn, work.node)


def _stop_for_boot(work: _Work) -> Outcome:
    return work.reach_power(Power.OFF, lambda conn, seen: work.next(conn, Step.SET_BOOT_DEVICE, **seen))


def _set_boot_device(work: _Work) -> Outcome:
    if bmc := work.bmc():
        bmc.boot_from_network_once()
    why = "it will boot from the network." if bmc else "boot it into the ramdisk yourself."
    # The node waits before it is powered on, or a quick ramdisk would be refused.
    with work.run.write() as conn:
        provisioning.move(conn, work.node, Provision.INSPECT_WAIT, Step.BOOT_RAMDISK, why)
    return Again()


def _boot_ramdisk(work: _Work) -> Outcome:
    timeout = work.conf.conductor.inspect_wait_timeout
    return work.reach_power(
        Power.ON,
        lambda conn, seen: work.next(conn, Step.AWAIT_CALLBACK, deadline=clock.after(conn, timeout), **seen),
    )


def _await_callback(work: _Work) -> Outcome:
    timeout = work.conf.conductor.inspect_wait_timeout
    return _wait(
        work, f"No ramdisk called back within {timeout} s. Check network boot, and events of kind callback."
    )


def _await_processing(work: _Work) -> Outcome:
    return _wait(work, "The callback was stored, but no inspector service has processed it.")


def _wait(work: _Work, reason: str) -> Outcome:
    if (left := work.seconds_left()) > 0:
        return Again(left)
    with work.run.write() as conn:
        provisioning.fail(conn, work.node, reason, power_off=True)
    return Again()


def _stop_ramdisk(work: _Work) -> Outcome:
    def finish(conn: sa.Connection, seen: dict[str, Any]) -> None:
        provisioning.finish(conn, work.node, "inspected.", inspection_finished_at=clock.now(conn), **seen)

    return work.reach_power(Power.OFF, finish)


def _stop_for_reboot(work: _Work) -> Outcome:
    return work.reach_power(Power.OFF, lambda conn, seen: work.next(conn, Step.CHANGE_POWER, **seen))


def _change_power(work: _Work) -> Outcome:
    target = Power(work.node.target_power_state)
    return work.reach_power(target, lambda conn, seen: work.next(conn, None, target_power_state=None, **seen))


_HANDLERS: dict[Step, Callable[[_Work], Outcome]] = {
    Step.VERIFY: _verify,
    Step.IDENTIFY: _identify,
    Step.STOP_FOR_BOOT: _stop_for_boot,
    Step.SET_BOOT_DEVICE: _set_boot_device,
    Step.BOOT_RAMDISK: _boot_ramdisk,
    Step.AWAIT_CALLBACK: _await_callback,
    Step.PROCESS_CALLBACK: _await_processing,
    Step.STOP_RAMDISK: _stop_ramdisk,
    Step.STOP_FOR_REBOOT: _stop_for_reboot,
    Step.CHANGE_POWER: _change_power,
}


def advance(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        node = nodes.find(conn, run.subject)
    if node is None or node.step is None:
        return Done()
    try:
        try:
            return _HANDLERS[node.step](_Work(run, node))
        except (BmcError, Invalid, SetupError) as error:
            tries = _TRIES_TO_VERIFY if node.step == Step.VERIFY else _TRIES
            if isinstance(error, BmcError) and error.may_pass and run.lease.failures + 1 < tries:
                raise
            with run.write() as conn:
                if isinstance(error, BmcError):  # What it last said of the power may no longer hold.
                    node = nodes.change(conn, node, power_state=None)
                provisioning.fail(conn, node, error.message, power_off=node.step == Step.BOOT_RAMDISK)
            return Again()
    except nodes.NodeChanged:  # A callback or an abort came first.
        return Again()
