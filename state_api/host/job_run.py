"""One step of one job on this host. It is begun at most once."""

import json
import logging
import random
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs
from rackwright_common.host.duty import Host
from rackwright_common.remote import RemoteError
from state_api.host.engine_process import EngineProcess
from state_api.host.journal import Journal
from state_api.host.own_grains import OwnGrains
from state_api.host.protocol import INTERRUPTED, Step, applies_states
from state_api.host.tree_cache import TreeCache

LOG = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Workplace:
    host: Host
    folder: Path
    journal: Journal
    trees: TreeCache
    grains: OwnGrains

    @classmethod
    def of(cls, host: Host) -> "Workplace":
        folder = host.state_dir / "states"
        folder.mkdir(mode=0o700, exist_ok=True)
        journal, trees = Journal(folder / "journal"), TreeCache(folder, host.link)
        return cls(host, folder, journal, trees, OwnGrains(host, folder))


def entry_name(job: Mapping[str, Any]) -> str:
    return f"{job['uuid']}.{job['step']}" if job["step"] else str(job["uuid"])


class JobRun:
    def __init__(self, place: Workplace, job: Mapping[str, Any]) -> None:
        self.job, self.name, self.ended = job, entry_name(job), threading.Event()
        self._place, self._engine, self._path = place, EngineProcess(), f"/v1/agent/jobs/{job['uuid']}"

    @property
    def takes_turns(self) -> bool:
        return self.job["step"] != Step.CALL or applies_states(self.job["function"])

    def stop(self) -> None:
        self._engine.stop()

    def carry_out(self) -> None:
        """Leaves its result in the journal, or nothing to report if it did not begin."""
        journal = self._place.journal
        try:
            if self.job["step"] == Step.REBOOT:
                self._reboot()
                return
            with ExitStack() as stack:
                trees = self._place.trees
                roots = self._patiently(lambda: stack.enter_context(trees.laid_out(self.job["tree_digest"])))
                call = self._begin(INTERRUPTED)
                self.call_engine(call, roots)
        except (RackwrightError, OSError) as error:
            is_called_off = isinstance(error, RemoteError) and (error.may_pass or error.status in (401, 409))
            if not is_called_off:
                journal.write(self.name, {"error": f"The job could not be run: {error}"})

    def call_engine(self, call: Mapping[str, Any], roots: Mapping[str, list[str]]) -> None:
        place, journal = self._place, self._place.journal
        options = {"id": place.host.name, "file_roots": roots, "cachedir": str(place.folder / "cache")}
        if place.host.sysfs != sysfs.REAL:  # Simulated hosts share a machine, and need not take turns.
            options["lock_file"] = str(place.folder / "state.lock")
        order = {
            **call,
            "options": call["options"] | options,
            "grains": place.grains.fixed,
            "config_dir": str(place.grains.config_dir),
            "journal": str(journal.path(self.name)),
        }
        with journal.for_engine() as held:
            ending = self._engine.run(order, self._answer, call["timeout"], held)
        result = journal.read(self.name) or INTERRUPTED
        if self._engine.timed_out and result.get("interrupted"):
            why = f"The run was stopped after {call['timeout']} s, the job's timeout."
            journal.write(self.name, {**result, "interrupted": False, "error": why})
        elif result == INTERRUPTED and not self._engine.stopped.is_set():
            journal.write(self.name, {"error": ending.strip()})

    def _begin(self, if_cut_short: Mapping[str, Any]) -> Any:
        """Between its two entries the server may or may not have heard, but nothing has been run."""
        if self._engine.stopped.is_set():
            raise RemoteError("The agent is stopping.", status=503)
        self._place.journal.write(self.name, None)
        call = self._ask("POST", f"{self._path}/start", {"step": self.job["step"]})
        self._place.journal.write(self.name, if_cut_short)
        return call

    def _reboot(self) -> None:
        host = self._place.host
        if not (boot_id := sysfs.boot_id(host.sysfs)) or host.reboot is None:
            lack = "its agent has no --reboot-command" if boot_id else "it has no boot id to tell a reboot by"
            raise RackwrightError(f"The host cannot be rebooted: {lack}.")
        self._begin({"leaving_boot": boot_id})
        LOG.info("Rebooting, for the job %s.", self.job["uuid"])
        host.reboot()

    def _answer(self, what: str, terms: Mapping[str, Any]) -> object:
        if what == "facts":
            return json.dumps(self._ask("GET", "/v1/agent/facts")["facts"])
        if what == "pillar":
            return self._ask("POST", f"{self._path}/pillar")["rendered"]
        if what == "read_mine":
            return self._ask("POST", f"{self._path}/mine", terms)["values"]
        if what == "write_mine":
            return self._ask("PUT", "/v1/agent/mine", terms)
        self._place.grains.note_custom(terms["grains"])
        return None

    def _ask(self, method: str, path: str, body: object = None) -> Any:
        return self._patiently(lambda: self._place.host.link.call("state", method, path, body, timeout=120))

    def _patiently(self, action: Callable[[], T]) -> T:
        """A run outlasts an outage of the server."""
        pause = 0.25
        while True:
            try:
                return action()
            except RemoteError as error:
                if not error.may_pass or self._engine.stopped.wait(pause * random.uniform(0.5, 1)):
                    raise
            pause = min(pause * 2, 8)
