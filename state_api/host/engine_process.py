"""One run of the state engine, in its own process, so that it can be stopped and leaves no memory behind."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rackwright_common.atomic_files import write_atomically

_ENDED_BY_SIGNAL = 130
INTERRUPTED = {
    "interrupted": True,
    "error": "The agent stopped during the run. Some states may have been applied, so it is not repeated.",
}


class EngineProcess:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.stopped = False

    def run(self, job: Mapping[str, Any], minion_config: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the result as the State API takes it."""
        config = {**minion_config, "cachedir": str(self._folder / "cache")}
        write_atomically(self._folder / "minion", json.dumps(config, ensure_ascii=False))
        # With -P, nothing in the working directory is imported in place of our packages.
        command = [sys.executable, "-P", "-m", "state_api.host.engine_main"]
        command += ["--local", "-c", str(self._folder), "--out", "json", "state.apply"]
        command += [*([",".join(job["sls"])] if job["sls"] else []), f"test={job['test']}", "queue=True"]
        lifeline, our_end = os.pipe()
        try:
            return self._run(command, lifeline, job["timeout"])
        finally:
            os.close(lifeline)
            os.close(our_end)

    def _run(self, command: list[str], lifeline: int, timeout: float) -> dict[str, Any]:
        with self._lock:
            if self.stopped:
                return dict(INTERRUPTED)
            self._process = process = subprocess.Popen(
                command,
                stdin=lifeline,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            self._end(process)
            return {"error": f"The run was stopped after [state] job_timeout, {timeout} s."}
        result = _result(output, errors, process.returncode)
        cut_short = process.returncode == _ENDED_BY_SIGNAL or (self.stopped and "states" not in result)
        return result | INTERRUPTED if cut_short else result

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            if self._process and self._process.poll() is None:
                self._end(self._process)

    @staticmethod
    def _end(process: subprocess.Popen[bytes]) -> None:
        """Ask first, so that the engine can end the command that it is running."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(3)
                return


def _result(output: bytes, errors: bytes, status: int) -> dict[str, Any]:
    try:
        returned = _storable(json.loads(output)["local"])
    except (ValueError, LookupError):
        said = _storable(errors.decode(errors="replace")[-2000:]).strip()
        return {"error": f"The state engine ended with status {status}. {said}"}
    return {"states": returned} if isinstance(returned, dict) else {"error": "\n".join(map(str, returned))}


def _storable(value: Any) -> Any:
    """Commands print what they like, but the API takes neither NUL nor broken Unicode."""
    if isinstance(value, str):
        return value.replace("\0", "\\0").encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    return [_storable(item) for item in value] if isinstance(value, list) else value
