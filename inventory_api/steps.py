"""Carrying out a node's current step. Each looks at the machine first, so repeating one does no harm."""

from collections.abc import Callable

from inventory_api import bmc_access, identity, nodes, provisioning, reports
from inventory_api.boot import media
from inventory_api.deploying import automatic, machine_steps, plans, ramdisk_steps
from inventory_api.drivers.interface import BmcError
from inventory_api.states import Power, Provision, Step
from inventory_api.work import Work
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import RackwrightError, Unavailable
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler.ledger import stamps

# For a BMC failure that may pass. With the loop's growing pauses, seven tries span 16 s.
_TRIES, _TRIES_TO_VERIFY = 7, 3


def _verify(work: Work) -> Outcome:
    seen = {"power_state": work.bmc.power().state} if work.bmc else {}
    _learn_identity(work)
    with work.run.write() as conn:
        if then_deploy := work.node.intent.get("then_deploy"):
            stamps.lock(conn)
        why = "the BMC answers." if work.bmc else "there is no BMC to check."
        adopted = work.node.provision_state == Provision.ADOPTING
        node = provisioning.finish(conn, work.node, why, adopted=adopted, **seen)
        if then_deploy:
            automatic.carry_on(conn, work.run.runtime, node)
    return Done()


def _identify(work: Work) -> Outcome:
    _learn_identity(work)
    interface = "agent" if work.node.intent.get("with_ramdisk") else work.node.inspect_interface
    with work.run.write() as conn:
        if interface == "fake":
            provisioning.inspected(conn, work.node, "the fake inspect interface looks at nothing.")
            return Done()
        return work.next(conn, Step.READ_INVENTORY if interface == "redfish" else Step.STOP_FOR_BOOT)


def _learn_identity(work: Work) -> None:
    """A new node has no ports, so this is what its callback or its joining agent is recognised by."""
    if work.bmc:
        signals = work.bmc.signals()
        with work.run.write() as conn:
            nodes.get(conn, work.node.uuid, lock=True)
            identity.remember(conn, work.node.uuid, "bmc", signals)
        with work.run.runtime.db.read() as conn:
            provisioning.refuse_twin_of_host(conn, work.node)


def _read_inventory(work: Work) -> Outcome:
    assert work.bmc
    work.run.renew(before_action=work.bmc.time_limit + work.conf.redfish.inventory_timeout)
    report = reports.Packed.of(work.bmc.report())
    with work.run.write() as conn:
        node = nodes.change(conn, work.node, **provisioning.processing(conn), intent={"unmanaged": True})
        reports.store(conn, node, reports.BMC, report)
    return Again()


def _stop_for_boot(work: Work) -> Outcome:
    return work.reach_power(Power.OFF, lambda conn, seen: work.next(conn, Step.SET_BOOT_DEVICE, **seen))


def _set_boot_device(work: Work) -> Outcome:
    why = media.aim_at_ramdisk(work)
    # The node waits before it is powered on, or a quick ramdisk would be refused.
    with work.run.write() as conn:
        provisioning.move(conn, work.node, Provision.INSPECT_WAIT, Step.BOOT_RAMDISK, why)
    return Again()


def _boot_ramdisk(work: Work) -> Outcome:
    timeout = work.conf.conductor.inspect_wait_timeout
    return work.reach_power(
        Power.ON,
        lambda conn, seen: work.next(conn, Step.AWAIT_CALLBACK, deadline=clock.after(conn, timeout), **seen),
    )


def _await_callback(work: Work) -> Outcome:
    timeout = work.conf.conductor.inspect_wait_timeout
    if work.node.intent.get("in_place"):
        return _wait(
            work, f"Timeout: the running machine sent no report within {timeout} s. Is its agent up?"
        )
    return _wait(
        work,
        f"Timeout: no ramdisk called back within {timeout} s. Check network boot, and events of "
        "kind callback. If its motherboard or boot NIC is new, run 'rackwright node replace'.",
    )


def _await_processing(work: Work) -> Outcome:
    return _wait(work, "The callback was stored, but no inspector service has processed it.")


def _wait(work: Work, reason: str) -> Outcome:
    if (left := work.seconds_until(work.node.deadline)) > 0:
        return Again(left)
    with work.run.write() as conn:
        provisioning.fail(conn, work.node, reason, power_off=True)
    return Again()


def _stop_ramdisk(work: Work) -> Outcome:
    media.eject(work)
    return work.reach_power(
        Power.OFF, lambda conn, seen: provisioning.inspected(conn, work.node, "inspected.", **seen)
    )


def _stop_for_reboot(work: Work) -> Outcome:
    return work.reach_power(Power.OFF, lambda conn, seen: work.next(conn, Step.CHANGE_POWER, **seen))


def _change_power(work: Work) -> Outcome:
    media.eject(work)
    return work.reach_power(
        Power(work.node.target_power_state),
        lambda conn, seen: provisioning.finish(conn, work.node, "", target_power_state=None, **seen),
    )


_WITHOUT_BMC: dict[Step, Callable[[Work], Outcome]] = {
    Step.AWAIT_CALLBACK: _await_callback,
    Step.PROCESS_CALLBACK: _await_processing,
    **ramdisk_steps.HANDLERS,
}
_WITH_BMC: dict[Step, Callable[[Work], Outcome]] = {
    Step.VERIFY: _verify,
    Step.IDENTIFY: _identify,
    Step.READ_INVENTORY: _read_inventory,
    Step.STOP_FOR_BOOT: _stop_for_boot,
    Step.SET_BOOT_DEVICE: _set_boot_device,
    Step.BOOT_RAMDISK: _boot_ramdisk,
    Step.STOP_RAMDISK: _stop_ramdisk,
    Step.STOP_FOR_REBOOT: _stop_for_reboot,
    Step.CHANGE_POWER: _change_power,
    **machine_steps.HANDLERS,
}


def advance(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        node = nodes.find(conn, run.subject)
    if node is None or node.step is None:
        return Done()
    try:
        if node.step in _WITHOUT_BMC:
            return _WITHOUT_BMC[node.step](Work(run, node, None))
        with bmc_access.connected(run.runtime, node) as bmc:
            return _WITH_BMC[node.step](Work(run, node, bmc))
    except nodes.NodeChanged:  # A callback, a heartbeat or an abort came first.
        return Again()
    except RackwrightError as error:
        tries = _TRIES_TO_VERIFY if node.step == Step.VERIFY else _TRIES
        may_pass = isinstance(error, Unavailable) or (isinstance(error, BmcError) and error.may_pass)
        if may_pass and run.lease.failures + 1 < tries:
            raise
        _give_up(run, node, error)
        return Again()


def _give_up(run: Run, node: Row, error: RackwrightError) -> None:
    with run.write() as conn:
        current = nodes.get_to_change(conn, node.uuid)
        if (current.step, current.driver_info) != (node.step, node.driver_info):
            return
        if bmc_failed := isinstance(error, BmcError):  # What it last said of the power may no longer hold.
            current = nodes.change(conn, current, power_state=None)
        if plans.is_followed(current):
            plans.give_up(conn, current, error.message, without_bmc=bmc_failed)
        else:
            provisioning.fail(conn, current, error.message, power_off=node.step == Step.BOOT_RAMDISK)
