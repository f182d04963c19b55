"""The agent's duty towards the state service: report its grains, run its jobs, and see each result stored."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

from rackwright_common.errors import RackwrightError, SetupError
from rackwright_common.host import sysfs
from rackwright_common.host.duty import Duty, Host
from rackwright_common.remote import RemoteError
from state_api.host.job_run import JobRun, Workplace, entry_name
from state_api.host.protocol import INTERRUPTED, Step

LOG = logging.getLogger(__name__)

_SURVEY_SECONDS = 120
_STOP_SECONDS = 6
_NEVER_BEGUN = {"interrupted": True, "error": "The host lost touch before it began. Nothing was run."}


class StateJobs(Duty):
    """State runs take turns. Other jobs run at once, though those that came together keep their order."""

    on_jobs = True
    interval = 300.0

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._place = Workplace.of(host)
        self._runs: dict[str, JobRun] = {}
        self._last_turn: JobRun | None = None
        self._sent_grains: object = None
        self._telling, self._stopping = threading.Lock(), threading.Event()
        self._has_started = False

    def run(self) -> None:
        if not self._has_started:
            self._place.journal.wait_for_engines()
            self._get_pinned()
            self._has_started = True
        self._report_grains()
        busy = dict(self._runs)  # Before asking: the answer may be older than a run's end.
        jobs = self.host.link.call("state", "GET", "/v1/agent/jobs")["jobs"]
        self._place.journal.keep_only({*busy, *map(entry_name, jobs)}, spare_drafts=bool(busy))
        new = []
        for job in jobs:
            if run := busy.get(name := entry_name(job)):
                if job["cancelled"]:
                    run.stop()
                continue
            # If the server saw it begin and there is no entry, then the journal was lost.
            result = self._place.journal.read(name, None if job["status"] == "pending" else INTERRUPTED)
            if result or job["cancelled"] or job["status"] == "lost":
                self._report(job, result or _NEVER_BEGUN)
            else:
                new.append(JobRun(self._place, job))
        self._begin(new)

    def interrupt(self) -> None:
        self._stopping.set()
        for run in list(self._runs.values()):
            run.stop()

    def finish(self) -> None:
        give_up_at = time.monotonic() + _STOP_SECONDS
        for run in list(self._runs.values()):
            run.ended.wait(max(0.0, give_up_at - time.monotonic()))

    def _begin(self, runs: list[JobRun]) -> None:
        queue = []
        for run in runs if not self._stopping.is_set() else ():
            self._runs[run.name] = run
            queue.append((run, self._last_turn if run.takes_turns else None))
            self._last_turn = run if run.takes_turns else self._last_turn
        if queue:
            threading.Thread(target=self._work_through, args=(queue,), daemon=True).start()

    def _work_through(self, queue: list[tuple[JobRun, JobRun | None]]) -> None:
        for run, before in queue:
            is_settled = False
            try:
                if before:
                    before.ended.wait()
                run.carry_out()
                if result := self._place.journal.read(run.name):
                    self._report_grains()  # First, so that the next job's target sees what this one changed.
                    self._report(run.job, result)
                    is_settled = True
            except Exception as error:
                if not isinstance(error, RemoteError):
                    LOG.warning("Job %s: %s", run.name, error, exc_info=not isinstance(error, OSError))
                    self._stopping.wait(5)
            finally:
                del self._runs[run.name]
                run.ended.set()
                if not is_settled:  # `run` is tried until it works.
                    self._stopping.wait(0.25)
                    self.due.set()

    def _report(self, job: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        if "leaving_boot" in result:
            if result["leaving_boot"] == sysfs.boot_id(self.host.sysfs):
                return  # It is not asked to reboot twice. The server gives up in time.
            result = {}
        if job["step"] == Step.CONVERGE and not result.get("error"):  # The server then counts the GPUs.
            if not self.host.survey.complete(_SURVEY_SECONDS, afresh=True):
                result = {**result, "error": "The host's hardware could not be looked at after its reboot."}
            if self._stopping.is_set():
                return
        path, step = f"/v1/agent/jobs/{job['uuid']}/result", {"step": job["step"]}
        try:
            self.host.link.call("state", "PUT", path, {**result, **step})
        except RemoteError as error:
            if error.status not in (400, 413):
                raise
            # Sending the same again would fail for ever.
            refused = {"error": f"The job ran, but its result was refused: {error}"}
            self.host.link.call("state", "PUT", path, refused | step)
        self._place.journal.remove(entry_name(job))

    def _get_pinned(self) -> None:
        """The first grains are pinned together with the hardware, so both must be complete."""
        standing = self.host.link.call("state", "GET", "/v1/agent/grains")
        if standing["pinned"]:
            return
        if digest := standing["tree_with_grains"]:
            run = JobRun(self._place, {"uuid": "grains", "step": Step.CALL})
            with self._place.trees.laid_out(digest) as roots:
                run.call_engine({"function": "grains.ls", "words": [], "options": {}, "timeout": 60}, roots)
        self.host.survey.complete(_SURVEY_SECONDS)
        for pause in (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32):
            standing = self.host.link.call("state", "GET", "/v1/agent/grains")
            if not standing["is_inspecting"] or self._stopping.wait(pause):
                break
        if self._stopping.is_set():
            raise RackwrightError("The agent is stopping.")

    def _report_grains(self) -> None:
        with self._telling:
            try:
                if (grains := self._place.grains.current()) != self._sent_grains:
                    self.host.link.call("state", "PUT", "/v1/agent/grains", {"grains": grains})
                    self._sent_grains = grains
            except (SetupError, RemoteError) as error:
                if isinstance(error, RemoteError) and error.status not in (400, 413):
                    raise
                LOG.warning("This host's grains are not reported: %s", error)  # A job may mend them.
