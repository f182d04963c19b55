"""The agent's duty towards the state service: run each job at most once, and see its result stored."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rackwright_common.atomic_files import remove_durably, write_atomically
from rackwright_common.host.duty import Duty, Host
from rackwright_common.remote import RemoteError
from state_api.host.engine_process import INTERRUPTED, EngineProcess
from state_api.host.tree_cache import TreeCache

_NOT_BEGUN = None


class StateJobs(Duty):
    """A job's journal file holds what to report if the agent dies now, or null while nothing has run."""

    on_work = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        folder = host.state_dir / "states"
        self._journal = folder / "journal"
        folder.mkdir(mode=0o700, exist_ok=True)
        self._journal.mkdir(exist_ok=True)
        self._trees, self._engine = TreeCache(folder, host.link), EngineProcess(folder)

    def run(self) -> None:
        jobs = self.host.link.call("state", "GET", "/v1/agent/jobs")["jobs"]
        for entry in set(self._journal.iterdir()) - {self._journal / job["uuid"] for job in jobs}:
            entry.unlink()
        for job in jobs:
            if self._engine.stopped:
                return
            entry = self._journal / job["uuid"]
            if entry.exists():
                result = json.loads(entry.read_bytes())
            else:  # If the server saw it begin, then the journal was lost.
                result = _NOT_BEGUN if job["status"] == "pending" else INTERRUPTED
            self._report(job, self._carry_out(job, entry) if result is _NOT_BEGUN else result)
            remove_durably(entry)

    def interrupt(self) -> None:
        self._engine.stop()

    def _carry_out(self, job: Mapping[str, Any], entry: Path) -> Mapping[str, Any]:
        try:
            file_roots = self._trees.lay_out(job["tree_digest"])
            write_atomically(entry, json.dumps(_NOT_BEGUN))
            self.host.link.call("state", "POST", f"/v1/agent/jobs/{job['uuid']}/start")
            write_atomically(entry, json.dumps(INTERRUPTED))
        except (RemoteError, OSError) as error:
            if isinstance(error, RemoteError) and error.may_pass:
                raise
            return {"error": f"The job was not run: {error}"}
        grains = {"agent_state_dir": str(self.host.state_dir)}
        config = {
            "id": self.host.name,
            "file_roots": file_roots,
            "pillar_roots": {"base": []},
            "grains": grains,
        }
        if self.host.sysfs != Path("/sys"):  # Simulated hosts share a machine, and need not take turns.
            config["lock_file"] = str(self.host.state_dir / "states/state.lock")
        result = self._engine.run(job, config)
        write_atomically(entry, json.dumps(result))
        return result

    def _report(self, job: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        path = f"/v1/agent/jobs/{job['uuid']}/result"
        try:
            self.host.link.call("state", "PUT", path, result)
        except RemoteError as error:
            if error.status not in (400, 413):
                raise
            # Sending the same again would fail for ever, and hold up every later job.
            self.host.link.call(
                "state", "PUT", path, {"error": f"The job ran, but its result was refused: {error}"}
            )
