"""Carrying out a node's current step. Each looks at the machine first, so repeating one does no harm."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from inventory_api import bmc_access, drivers, gates, identity, nodes, provisioning, reports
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
_TURN_LASTS = 30.0  # After an outage, those that missed their turn must not all go at once.


class _Work:
    """One look at one node."""

    def __init__(self, run: Run, node: Row, bmc: Bmc | None) -> None:
        self.run, self.node, self.bmc, self.conf = run, node, bmc, run.runtime.conf
        if bmc:  # So that the conversation ends before another worker can begin one.
            run.renew(before_action=bmc.time_limit)

    def next(self, conn: sa.Connection, step: Step, **values: Any) -> Outcome:
        nodes.change(conn, self.node, step=step, **{"deadline": None} | values)
        return Again()

    def seconds_until(self, moment: datetime) -> float:
        with self.run.runtime.db.read() as conn:
            return clock.seconds_until(conn, moment)

    def reach_power(self, target: Power, then: Callable[[sa.Connection, dict[str, Any]], object]) -> Outcome:
        """Call `then` once the machine is there. A deadline on the node means that the BMC has been asked."""
        if target == Power.ON and self.bmc and self.node.deadline is None and (wait := self._wait_for_turn()):
            return Again(wait)
        reading = self.bmc.power() if self.bmc else None
        if self.bmc is None or reading is None or (reading.state == target and reading.settled):
            with self.run.write() as conn:
                then(conn, {"power_state": target} if drivers.named(self.node.driver).has_power else {})
            return Again()
        soft, options = target == Power.OFF and self.node.intent.get("soft", False), self.conf.conductor
        usual = options.soft_power_off_timeout if soft else options.power_state_change_timeout
        timeout, asked = self.node.intent.get("timeout") or usual, f"{'soft ' * soft}{target}"
        if self.node.deadline is None:
            if reading.state != target:
                self.bmc.set_power(target, soft=soft)
            with self.run.write() as conn:
                nodes.change(conn, self.node, deadline=clock.after(conn, timeout))
                events.record(
                    conn, nodes.subject(self.node), "power", f"Asked {self.bmc.address} for {asked}."
                )
            return Again(_POWER_POLL / 5)
        if self.seconds_until(self.node.deadline) <= 0:
            raise BmcError(f"The BMC at {self.bmc.address} did not reach {asked} within {timeout} s.")
        return Again(_POWER_POLL)

    def _wait_for_turn(self) -> float:
        """A rack that is switched on all at once can trip its breaker."""
        if not (interval := self.conf.conductor.power_on_interval):
            return 0
        turn = self.node.intent.get("power_on_at")
        if turn and (wait := self.seconds_until(datetime.fromisoformat(turn))) > -_TURN_LASTS:
            return max(wait, 0)
        with self.run.write() as conn:
            turn = gates.next_power_on(conn, interval)
            self.node = nodes.change(
                conn, self.node, intent=self.node.intent | {"power_on_at": turn.isoformat()}
            )
            return max(clock.seconds_until(conn, turn), 0)


def _verify(work: _Work) -> Outcome:
    seen = {"power_state": work.bmc.power().state} if work.bmc else {}
    _learn_identity(work)
    with work.run.write() as conn:
        why = "the BMC answers." if work.bmc else "there is no BMC to check."
        provisioning.finish(conn, work.node, why, **seen)
    return Done()


def _identify(work: _Work) -> Outcome:
    _learn_identity(work)
    interface = "agent" if work.node.intent.get("with_ramdisk") else work.node.inspect_interface
    with work.run.write() as conn:
        if interface == "fake":
            provisioning.inspected(conn, work.node, "the fake inspect interface looks at nothing.")
            return Done()
        return work.next(conn, Step.READ_INVENTORY if interface == "redfish" else Step.STOP_FOR_BOOT)


def _learn_identity(work: _Work) -> None:
    """A new node has no ports, so this is what its callback or its joining agent is recognised by."""
    if work.bmc:
        signals = work.bmc.signals()
        with work.run.write() as conn:
            nodes.get(conn, work.node.uuid, lock=True)
            identity.remember(conn, work.node.uuid, "bmc", signals)
        with work.run.runtime.db.read() as conn:
            provisioning.refuse_twin_of_host(conn, work.node)


def _read_inventory(work: _Work) -> Outcome:
    assert work.bmc
    work.run.renew(before_action=work.bmc.time_limit + work.conf.redfish.inventory_timeout)
    report = reports.Packed.of(work.bmc.report())
    with work.run.write() as conn:
        node = nodes.change(conn, work.node, **provisioning.processing(conn), intent={"unmanaged": True})
        reports.store(conn, node, reports.BMC, report)
    return Again()


def _stop_for_boot(work: _Work) -> Outcome:
    return work.reach_power(Power.OFF, lambda conn, seen: work.next(conn, Step.SET_BOOT_DEVICE, **seen))


def _set_boot_device(work: _Work) -> Outcome:
    if work.bmc:
        work.bmc.set_boot_device(
            "pxe", persistent=False, uefi=bmc_access.boots_with_uefi(work.conf, work.node)
        )
    why = "it will boot from the network." if work.bmc else "boot it into the ramdisk yourself."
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
    if work.node.intent.get("in_place"):
        return _wait(
            work, f"Timeout: the running machine sent no report within {timeout} s. Is its agent up?"
        )
    return _wait(
        work,
        f"Timeout: no ramdisk called back within {timeout} s. Check network boot, and events of "
        "kind callback. "
        "If its motherboard or boot NIC is new, run 'rackwright node replace'.",
    )


def _await_processing(work: _Work) -> Outcome:
    return _wait(work, "The callback was stored, but no inspector service has processed it.")


def _wait(work: _Work, reason: str) -> Outcome:
    if (left := work.seconds_until(work.node.deadline)) > 0:
        return Again(left)
    with work.run.write() as conn:
        provisioning.fail(conn, work.node, reason, power_off=True)
    return Again()


def _stop_ramdisk(work: _Work) -> Outcome:
    return work.reach_power(
        Power.OFF, lambda conn, seen: provisioning.inspected(conn, work.node, "inspected.", **seen)
    )


def _stop_for_reboot(work: _Work) -> Outcome:
    return work.reach_power(Power.OFF, lambda conn, seen: work.next(conn, Step.CHANGE_POWER, **seen))


def _change_power(work: _Work) -> Outcome:
    return work.reach_power(
        Power(work.node.target_power_state),
        lambda conn, seen: provisioning.finish(conn, work.node, "", target_power_state=None, **seen),
    )


_WAITS: dict[Step, Callable[[_Work], Outcome]] = {
    Step.AWAIT_CALLBACK: _await_callback,
    Step.PROCESS_CALLBACK: _await_processing,
}
_WITH_BMC: dict[Step, Callable[[_Work], Outcome]] = {
    Step.VERIFY: _verify,
    Step.IDENTIFY: _identify,
    Step.READ_INVENTORY: _read_inventory,
    Step.STOP_FOR_BOOT: _stop_for_boot,
    Step.SET_BOOT_DEVICE: _set_boot_device,
    Step.BOOT_RAMDISK: _boot_ramdisk,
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
        if node.step in _WAITS:
            return _WAITS[node.step](_Work(run, node, None))
        try:
            with bmc_access.connected(run.runtime, node) as bmc:
                return _WITH_BMC[node.step](_Work(run, node, bmc))
        except (BmcError, Invalid, SetupError) as error:
            tries = _TRIES_TO_VERIFY if node.step == Step.VERIFY else _TRIES
            if isinstance(error, BmcError) and error.may_pass and run.lease.failures + 1 < tries:
                raise
            with run.write() as conn:
                current = nodes.get(conn, node.uuid, lock=True)
                if (current.step, current.driver_info) != (node.step, node.driver_info):
                    return Again()
                if isinstance(error, BmcError):  # What it last said of the power may no longer hold.
                    current = nodes.change(conn, current, power_state=None)
                provisioning.fail(conn, current, error.message, power_off=node.step == Step.BOOT_RAMDISK)
            return Again()
    except nodes.NodeChanged:  # A callback or an abort came first.
        return Again()
