"""The agent's duty towards the accelerator service: report devices, and prepare and clean them."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from accel_agent.host import attaching, reporting, virtual_functions
from accel_agent.host.attaching import Attacher, Attachment
from accel_agent.host.journal import Journal
from accel_agent.host.lookout import Lookout, Named
from accel_agent.pci.model import Device
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Duty, Host, accept_version

LOG = logging.getLogger(__name__)

_ATTACHMENTS = "/v2/agent/attachments"


class Devices(Duty):
    """The server hears of a change to a device before it hears that the change is complete."""

    on_work = describes_hardware = True
    interval = 20.0

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._lookout = Lookout(host)
        self._journal = Journal(host.state_dir, self._lookout.machine.boot_id)
        self._looked_at = -self.interval
        self._reported: object = None
        self._noted: Sequence[str] = ()
        self._vf_problems: list[str] = []
        self._must_ask = True

    def hear_of_work(self) -> None:
        self._must_ask = True

    def forget_what_was_seen(self) -> None:
        self._looked_at = -self.interval

    def run(self) -> None:
        is_stale = time.monotonic() - self._looked_at > self.interval / 2
        # A job that has just ended may have been what kept a GPU busy.
        if looked := is_stale or any(unit.busy for each in self._lookout.devices for unit in each.units):
            self._look()
        if (
            self._must_ask
            or self._vf_problems
            or self._amiss()
            or not all(map(self._is_intact, self._journal.entries))
        ):
            self._must_ask = False
            try:
                if self._obey(is_fresh=looked):
                    self._must_ask = True
            except BaseException:
                self._must_ask = True
                raise

    def _obey(self, *, is_fresh: bool) -> bool:
        """Returns whether something failed that is worth trying again."""
        desired = self.host.link.call("accelerator", "GET", _ATTACHMENTS)
        work = [each for each in desired["attachments"] if not self._is_settled(each)]
        strays = self._journal.entries.keys() - {each["uuid"] for each in desired["attachments"]}
        if work or self._journal.entries or self._amiss():
            accept_version(self.host.state_dir / "devices.version", desired["version"])
        if (work or strays or self._amiss()) and not is_fresh:
            self._look()
        self._divide(desired["held"])
        if not work and not strays:
            return False
        attacher = Attacher(self._lookout, desired["held"], self._journal, self.host.link)
        failures = [_attempt(partial(attacher.undo, uuid)) for uuid in strays]
        results = [
            {
                "uuid": each["uuid"],
                "version": each["version"],
                "error": _attempt(partial(self._do, attacher, each)),
            }
            for each in sorted(work, key=lambda each: each["stage"] != "leaving")
        ]
        self._look()
        self.host.link.call("accelerator", "PUT", _ATTACHMENTS, {"results": results})
        return any(failures) or any(each["error"] for each in results)

    def _is_prepared(self, attachment: Attachment) -> bool:
        entry = self._journal.entries.get(attachment["uuid"])
        return bool(entry and entry.prepared == attachment["version"] and self._is_intact(attachment["uuid"]))

    def _is_intact(self, uuid: str) -> bool:
        return attaching.is_intact(uuid, self._journal.entries[uuid], self._lookout.machine)

    def _amiss(self) -> list[Device]:
        return [
            each for each in self._lookout.devices if virtual_functions.are_amiss(each, self._lookout.machine)
        ]

    def _is_settled(self, attachment: Attachment) -> bool:
        return attachment["stage"] == "ready" and not attachment["error"] and self._is_prepared(attachment)

    def _do(self, attacher: Attacher, attachment: Attachment) -> None:
        if attachment["stage"] == "leaving":
            attacher.clean(attachment)
        elif not self._is_prepared(attachment):
            attacher.prepare(attachment)

    def _divide(self, held: Sequence[Named]) -> None:
        amiss, problems = self._amiss(), []
        for device in amiss:
            parts = [each["part"] for each in held if self._lookout.find(each)[0] is device]
            if error := _attempt(partial(virtual_functions.mend, device, parts, self._lookout.machine)):
                problems.append(f"{device.function.address} cannot be given its virtual functions: {error}")
        if len(problems) < len(amiss) or problems != self._vf_problems:
            self._vf_problems = problems
            self._look()

    def _look(self) -> None:
        notes = [*self._lookout.look(), *self._vf_problems]
        report = {
            "devices": list(map(reporting.described, self._lookout.devices)),
            "left_out": self._lookout.left_out,
        }
        news = [note for note in notes if note not in self._noted]
        if report != self._reported or news:
            self._reported = None  # If the reply is lost, there is no telling what the server has.
            self.host.link.call("accelerator", "PUT", "/v2/agent/devices", {**report, "notes": news[:32]})
        for note in news:
            LOG.warning("%s", note)
        self._reported, self._noted, self._looked_at = report, notes, time.monotonic()


def _attempt(action: Callable[[], None]) -> str | None:
    """Returns what went wrong, which must not keep other devices waiting."""
    try:
        action()
    except (RackwrightError, OSError) as error:
        return str(error)
    except Exception as error:
        LOG.exception("An accelerator driver failed.")
        return f"its driver failed: {error!r}"
    return None
