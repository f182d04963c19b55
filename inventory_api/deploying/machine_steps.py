"""The steps of a deploy or a cleaning that go to the BMC."""

from collections.abc import Callable

from inventory_api import bmc_access, provisioning
from inventory_api.boot import media
from inventory_api.deploying import guards, plans
from inventory_api.states import DEPLOYING, Power, Step
from inventory_api.work import Work
from rackwright_common.db import clock
from rackwright_common.reconciler.handlers import Again, Outcome


def boot_timeout(work: Work) -> int:
    options, is_deploy = work.conf.conductor, work.node.provision_state in DEPLOYING
    return int(options.deploy_callback_timeout if is_deploy else options.clean_callback_timeout)


def _stop_machine(work: Work) -> Outcome:
    with work.run.runtime.db.read() as conn:
        guards.refuse_erasing(conn, work.node)
    return _power_off(work)


def _set_ramdisk_boot(work: Work) -> Outcome:
    why = media.aim_at_ramdisk(work)
    # The machine is off, so whoever next asks for a token belongs to the boot that follows.
    with work.run.write() as conn:
        boots = {"boots": work.node.intent.get("boots", 0) + 1}
        plans.go_on(conn, work.node, boots, why, **provisioning.NO_TOKEN)
    return Again()


def _start_ramdisk(work: Work) -> Outcome:
    _refuse_in_maintenance(work)
    has_booted = work.node.agent_token_digest is not None
    timeout = work.conf.api.ramdisk_heartbeat_timeout if has_booted else boot_timeout(work)
    return work.reach_power(
        Power.ON, lambda conn, seen: plans.go_on(conn, work.node, deadline=clock.after(conn, timeout), **seen)
    )


def _power_off(work: Work) -> Outcome:
    _refuse_in_maintenance(work)
    return work.reach_power(Power.OFF, lambda conn, seen: plans.go_on(conn, work.node, **seen))


def _eject_media(work: Work) -> Outcome:
    media.eject(work)
    with work.run.write() as conn:
        plans.go_on(conn, work.node)
    return Again()


def _set_disk_boot(work: Work) -> Outcome:
    assert work.bmc
    uefi = work.node.intent.get("uefi", bmc_access.boots_with_uefi(work.conf, work.node))
    work.bmc.set_boot_device("disk", persistent=True, uefi=uefi)
    with work.run.write() as conn:
        plans.go_on(conn, work.node)
    return Again()


def _start_system(work: Work) -> Outcome:
    _refuse_in_maintenance(work)
    return work.reach_power(Power.ON, lambda conn, seen: plans.go_on(conn, work.node, **seen))


def _refuse_in_maintenance(work: Work) -> None:
    """Someone may have their hands in the machine. Once the BMC has been asked, the step only watches."""
    if work.node.deadline is None:
        guards.refuse_in_maintenance(work.node)


HANDLERS: dict[Step, Callable[[Work], Outcome]] = {
    Step.STOP_MACHINE: _stop_machine,
    Step.SET_RAMDISK_BOOT: _set_ramdisk_boot,
    Step.START_RAMDISK: _start_ramdisk,
    Step.POWER_OFF: _power_off,
    Step.EJECT_MEDIA: _eject_media,
    Step.SET_DISK_BOOT: _set_disk_boot,
    Step.START_SYSTEM: _start_system,
}
