"""Runs on a host, out of the unpacked bundle, with nothing but Python's own library.

Each version gets its own folder. The agent is switched to it only once it has been seen to start and to
reach the server, so a failure leaves the one before it running.
"""

import argparse
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

_HERE = Path(__file__).parent
_UNIT = "rackwright-agent.service"
_UNIT_FILE, _OPTIONS_FILE = Path("/etc/systemd/system", _UNIT), Path("/etc/default/rackwright-agent")
_COMMANDS = {"rackwright": "rackwright.cli.main:main", "rackwright-call": "state_engine.__main__:run"}
_CHECK = "import rackwright.agent.agent, rackwright.client, state_api.host.engine_main, state_engine.cli"
_JOB_GRACE = 15
_PLAIN = "--allow-plain-http"


class Failure(Exception):
    pass


def main(digest: str, words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "rackwright-agent.run",
        description="Install or upgrade the agent, join with RACKWRIGHT_JOIN_TOKEN, and start it under "
        f"systemd. Other options are the agent's, such as --name and --libvirt, and are kept in "
        f"{_OPTIONS_FILE}.",
        allow_abbrev=False,
    )
    parser.add_argument("--url", help="the server; needed only the first time")
    parser.add_argument("--join", metavar="TOKEN", help="in place of the variable")
    parser.add_argument("--prefix", type=Path, default="/opt/rackwright-agent", help="default: %(default)s")
    parser.add_argument("--no-service", action="store_true", help="install and join, and leave systemd alone")
    parser.add_argument(_PLAIN, action="store_true", help="as the agent's option; it is added to those kept")
    given, options = parser.parse_known_args(words)
    if not given.no_service and not (os.geteuid() == 0 and Path("/run/systemd/system").is_dir()):
        raise Failure(
            "This needs root and systemd. To start the agent yourself, add --no-service and --prefix."
        )
    os.umask(0o022)  # Users run 'rackwright run' from it.
    (prefix := given.prefix.absolute()).mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        release = _install(prefix / "releases" / digest[:12])
        if not (options or given.no_service):
            options = _saved_options()
        options += [_PLAIN] * (given.allow_plain_http and _PLAIN not in options)
        _join(release, [*options, *(["--url", given.url] if given.url else [])], given.join)
        before = (prefix / "current").resolve()
        _link(prefix / "current", release)
        if given.no_service:
            print(f"Start it with: {shlex.join([f'{prefix}/current/bin/rackwright', 'agent', *options])}")
        else:
            _serve(prefix, options)
        if before != release:
            _remove_old(prefix / "releases", keep={release, before})


def _install(release: Path) -> Path:
    if (release / "complete").exists():
        return release
    shutil.rmtree(release, ignore_errors=True)
    python = Path(sys.executable)
    if python.is_relative_to(_HERE):
        shutil.copytree(_HERE / "python", release / "python", symlinks=True)
        python = release / "python/bin/python3"
    # With the system's packages, since libvirt's binding comes from there.
    _run(
        [python, "-I", "-m", "venv", "--without-pip", "--system-site-packages", release], "Cannot make a venv"
    )
    python = release / "bin/python"
    site = _run(
        [python, "-I", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"], "Python failed"
    )
    for wheel in sorted(_HERE.glob("wheels/*.whl")):
        with zipfile.ZipFile(wheel) as content:
            content.extractall(site)
    for name, entry in _COMMANDS.items():
        module, function = entry.split(":")
        (release / "bin" / name).write_text(f"#!{python} -I\nfrom {module} import {function}\n{function}()\n")
        (release / "bin" / name).chmod(0o755)
    _run(
        [python, "-I", "-c", _CHECK],
        "The agent does not start here. See --wheels of 'rackwright agent bundle'",
    )
    os.sync()
    (release / "complete").touch()
    print(f"Installed in {release}.", flush=True)
    return release


def _join(release: Path, options: list[str], token: str | None) -> None:
    env = os.environ | ({"RACKWRIGHT_JOIN_TOKEN": token} if token else {})
    if subprocess.run([release / "bin/rackwright", "agent", "--join-only", *options], env=env).returncode:
        raise Failure("The agent was not started or changed.")


def _saved_options() -> list[str]:
    with suppress(FileNotFoundError):
        for line in _OPTIONS_FILE.read_text().splitlines():
            if line.startswith("OPTIONS="):
                return shlex.split(" ".join(shlex.split(line.removeprefix("OPTIONS="))))
    return []


def _serve(prefix: Path, options: list[str]) -> None:
    unit = (_HERE / _UNIT).read_text().replace("/usr/bin/env rackwright", f"{prefix}/current/bin/rackwright")
    if options != _saved_options():
        quoted = shlex.join(options).replace("\\", "\\\\").replace('"', '\\"')
        _write(_OPTIONS_FILE, f'OPTIONS="{quoted}"\n')
    _write(_UNIT_FILE, unit)
    started, wanted = prefix / "started", _fingerprint((prefix / "current").resolve(), unit, options)
    is_new = not started.exists() or started.read_text() != wanted
    for name in _COMMANDS:
        if not os.path.lexists(link := Path("/usr/local/bin", name)):
            link.symlink_to(prefix / "current/bin" / name)
    _run(["systemctl", "daemon-reload"], "systemd failed")
    _run(["systemctl", "enable", _UNIT], "systemd failed")
    if is_new and f"/{_UNIT}" in Path("/proc/self/cgroup").read_text():
        later = [f"--on-active={_JOB_GRACE}", "--timer-property=AccuracySec=1"]
        _run(["systemd-run", *later, "systemctl", "restart", _UNIT], "systemd failed")
        print(f"The agent restarts in {_JOB_GRACE} s, so that it can report this job first.")
    else:
        _run(["systemctl", "restart" if is_new else "start", _UNIT], f"See 'journalctl -u {_UNIT}'")
        print("The agent runs." if is_new else "The agent runs, and was up to date.")
    _write(started, wanted)


def _fingerprint(release: Path, unit: str, options: list[str]) -> str:
    """Of all that the agent reads only when it starts: the server's URL and CA are in its state folder."""
    (parser := argparse.ArgumentParser(allow_abbrev=False)).add_argument(
        "--state-dir", default="/var/lib/rackwright-agent"
    )
    folder = Path(parser.parse_known_args(options)[0].state_dir)
    files = [path.read_text() for name in ("identity.json", "ca.pem") if (path := folder / name).exists()]
    return hashlib.sha256(repr([release, unit, options, files]).encode()).hexdigest()


def _remove_old(releases: Path, keep: set[Path]) -> None:
    """A job under 'rackwright run' may still be using an older one."""
    commands = b""
    for process in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            commands += process.read_bytes()
    for release in set(releases.iterdir()) - keep:
        if bytes(release) not in commands:
            shutil.rmtree(release, ignore_errors=True)


def _link(link: Path, target: Path) -> None:
    (draft := link.with_suffix(".new")).unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_name(f".{path.name}.new")).open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _run(command: list[str | Path], failure: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise Failure(f"{failure}: {(done.stderr or done.stdout).strip().rpartition(chr(10))[2]}")
    return done.stdout.strip()


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2:])
    except (Failure, OSError) as error:
        sys.exit(f"Error: {error}")
