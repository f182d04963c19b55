"""Running the rackwright command, and the stock clients, as their users do."""

import io
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import pytest
import requests

from rackwright.cli.main import main
from tests.harness.waiting import until

ROOT = Path(__file__).parents[2]
RACKWRIGHT = [sys.executable, "-m", "rackwright"]


def environment(**more):
    """Without the developer's own clouds."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OS_")} | more


def run(command, *, expect=0, env=None, **more):
    command = list(map(str, command))
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=900, env=env or environment(), **more
    )
    assert done.returncode == expect, f"{command}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def rackwright(*arguments, **more):
    return run([*RACKWRIGHT, *arguments], **more)


def peer(name, environment="peers"):
    path = ROOT / f".venv-{environment}/bin" / name
    if not path.exists():
        pytest.skip(f"{name} is not installed. Run make test-all.")
    return path


def openstack(state_dir, *arguments, as_json=True, **more):
    env = environment(OS_CLIENT_CONFIG_FILE=str(state_dir / "clouds.yaml"), OS_CLOUD="rackwright")
    done = run([peer("openstack"), *arguments, *(["-f", "json"] if as_json else [])], env=env, **more)
    return json.loads(done.stdout) if as_json else done


def _ports():
    """Below those that the kernel gives to connections, from a block that no other test process uses."""
    with socket.socket(socket.AF_UNIX) as claim:
        for first in range(10_000, 32_000, 500):
            with suppress(OSError):
                claim.bind(f"\0rackwright-test-ports-{first}")
                break
        else:
            raise RuntimeError("Too many test processes are running.")
        for port in itertools.cycle(range(first, first + 500)):
            try:
                socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield port


_PORTS, _CHOOSING = _ports(), threading.Lock()


def free_port():
    with _CHOOSING:
        return next(_PORTS)


class Daemon:
    """A process in the background, with its output in a file."""

    def __init__(self, log, command):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, env=environment()
            )

    @property
    def output(self):
        return self._log.read_text()

    def says(self, pattern):
        def said():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not ended, self.output
            return found

        return until(said, limit=120)

    def answers(self, ask):
        """Wait until `ask` reaches it and returns something."""

        def answered():
            assert self.process.poll() is None, self.output
            with suppress(requests.ConnectionError):
                return ask()

        until(answered, limit=180)

    @property
    def url(self):
        return self.says(r"[Ss]erving .*at (https?://[\d.:]+)")[1]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


def command(*words, expect=0):
    """The rackwright command in this process. Returns what it printed, on one line."""
    with (
        redirect_stdout(said := io.StringIO()),
        redirect_stderr(said),
        mock.patch.object(sys, "argv", ["rackwright", *map(str, words)]),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    assert ending.value.code == expect, said.getvalue()
    return " ".join(said.getvalue().split())


def config_of(folder):
    return "--config-file", folder / "rackwright.conf"


def copy_source(folder):
    """Building it leaves files behind, so that is not done in the checkout."""
    for name in run(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT
    ).stdout.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
