"""The agent's duties towards the scheduler."""

import shutil

from rackwright_common import VERSION
from rackwright_common.host.duty import Duty, Host, Report
from scheduler.host import hardware


class Heartbeat(Duty):
    def run(self) -> None:
        self.interval = self.host.link.call("placement", "POST", "/agent/heartbeat")["report_interval"]


class CapacityReport(Report):
    service, path = "placement", "/agent/capacity"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        host.libvirt_is_away.watchers.append(self.due.set)

    def look(self) -> dict[str, object]:
        processor = hardware.processor(self.host.sysfs)
        # A diskless machine or a container lists no disks. The state folder's filesystem is what it has.
        disk = sum(hardware.disks(self.host.sysfs).values()) or shutil.disk_usage(self.host.state_dir).total
        return {
            "cpus": processor.count,
            "memory_mb": hardware.memory_kb(self.host.sysfs) // 1024,
            "disk_gb": disk // 2**30,
            "architecture": processor.architecture,
            "cpu_flags": processor.flags,
            "cpu_model": processor.model_name[:255],
            "cpu_sockets": processor.sockets,
            "runs_guests": bool(self.host.libvirt_uri) and not self.host.libvirt_is_away.holds,
            "agent_version": VERSION,
        }
