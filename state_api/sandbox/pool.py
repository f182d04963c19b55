"""The service's side: a few worker processes, started when needed, that end by themselves when idle."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rackwright_common.errors import Conflict, Unavailable
from rackwright_common.runtime import Runtime
from state_api.host import exact_json, layout
from state_api.sources import snapshots

WORKERS = min(os.cpu_count() or 1, 8)
_COMMAND = (sys.executable, "-P", "-m", "state_api.sandbox.worker_main")
# Nothing else of the service's environment, which may hold the database's URL.
_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
_QUEUE_SECONDS = 25
_KEEP_SECONDS = 3600
_NO_PILLAR = exact_json.dumps({"pillar": {}, "secrets": []})


class Sandbox:
    """A failure of the work itself is a Conflict."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._cache = runtime, runtime.state_path.absolute() / "cache/pillar"
        self._slots, self._laying_out = threading.Semaphore(WORKERS), threading.Lock()
        self._idle: list[subprocess.Popen[bytes]] = []
        runtime.on_close(self._close)

    def pillar(self, digest: str | None, grains: Mapping[str, Any], terms: Mapping[str, Any]) -> str:
        """`pillar` and `secrets`, as exact JSON. `terms` may have `pillarenv`, `saltenv` and `pillar`."""
        if digest is None:
            return _NO_PILLAR
        return self._ask(
            "pillar", folder=str(self._laid_out(digest)), grains=grains, terms=exact_json.dumps(terms)
        )

    def matching(self, hosts: Mapping[str, Any], target: str, matcher: str, nodegroups: object) -> set[str]:
        """`hosts` gives each name's grains."""
        return set(
            json.loads(self._ask("match", hosts=hosts, target=target, matcher=matcher, nodegroups=nodegroups))
        )

    def forget_old(self) -> None:
        """Delete the plain copies of pillar trees that nothing has needed for a while."""
        for folder in self._cache.glob("*"):
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    shutil.rmtree(folder.rename(folder.with_name(f"old-{folder.name[-64:]}")))

    def _laid_out(self, digest: str) -> Path:
        folder = self._cache / digest
        with self._laying_out:
            if not folder.exists():
                bundle = snapshots.pillar_bundle(self._runtime, digest)
                contents = bundle.pop("contents")
                self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft = Path(tempfile.mkdtemp(dir=self._cache))
                for part in ("pillar", "modules"):
                    layout.write(draft / part, bundle[part], lambda file: base64.b64decode(contents[file]))
                    bundle[part] = layout.roots(folder / part, bundle[part])
                (draft / "bundle.json").write_text(json.dumps(bundle))
                for path in draft.rglob("*"):  # After a power cut, an empty file would be an empty pillar.
                    os.fsync(descriptor := os.open(path, os.O_RDONLY))
                    os.close(descriptor)
                with suppress(OSError):  # Another copy of the service was quicker.
                    draft.rename(folder)
            os.utime(folder)
        return folder

    def _ask(self, task: str, **terms: object) -> str:
        state = self._runtime.conf.state
        bounds = {
            "seconds": state.pillar_timeout,
            "megabytes": state.pillar_memory_mb,
            "commands": state.pillar_commands,
        }
        request = json.dumps(bounds).encode() + b"\n" + json.dumps({"task": task, **terms}).encode() + b"\n"
        if not self._slots.acquire(timeout=_QUEUE_SECONDS):
            raise Unavailable("Too many hosts are waiting for their pillar.", headers={"Retry-After": "5"})
        try:
            line = self._exchange(request)
        finally:
            self._slots.release()
        verdict, _, text = line.decode().rstrip("\n").partition(" ")
        if verdict != "ok":
            raise Conflict(json.loads(text))
        return text

    def _exchange(self, request: bytes) -> bytes:
        while True:
            try:
                worker, is_new = self._idle.pop(), False
            except IndexError:
                worker, is_new = _start(), True
            assert worker.stdin
            assert worker.stdout
            with suppress(OSError):
                worker.stdin.write(request)
                worker.stdin.flush()
                if (line := worker.stdout.readline()).endswith(b"\n"):
                    self._idle.append(worker)
                    return line
            _end(worker)
            if is_new:
                raise Unavailable(f"The process that renders pillar ended with status {worker.returncode}.")

    def _close(self) -> None:
        while self._idle:
            _end(self._idle.pop())


def _start() -> subprocess.Popen[bytes]:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return subprocess.Popen(
        _COMMAND, env=env, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )


def _end(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
