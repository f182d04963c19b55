"""A database and a broker of a test's own, on loopback, that it may kill."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa
from kombu import Connection

from tests.harness.commands import free_port
from tests.harness.servers import connect
from tests.harness.waiting import until

PASSWORD = "hush-of-the-server"


class _Server:
    """PostgreSQL refuses to run as root, so all of them then run as nobody."""

    def __init__(self, parent=None):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="rackwright-", dir=parent)), free_port()
        self._as, self._process = {}, None
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        self._process = self.launch(self.command())

        def answers():
            assert self._process.poll() is None, (self.folder / "log").read_text()[-3000:]
            return self.answers()

        until(answers, limit=180)

    def kill(self):
        family = self.send(signal.SIGKILL)
        until(lambda: not any(map(_is_alive, family)))
        if self._process:
            self._process.wait()

    def send(self, number):
        """To it and all its children."""
        if not self._process or self._process.poll() is not None:
            return []
        (parent := psutil.Process(self._process.pid)).suspend()  # So that it starts no more meanwhile.
        family = [*parent.children(recursive=True), parent]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
        return family

    def launch(self, command):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8"} | self.variables()
        with (self.folder / "log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(list(map(str, command)), cwd=self.folder, env=env, **streams, **self._as)

    def run(self, *command):
        assert self.launch(command).wait() == 0, (self.folder / "log").read_text()

    def variables(self):
        return {}


class _Database(_Server):
    def answers(self):
        try:
            connect(self.kind, self.url).close()
        except sa.exc.OperationalError:
            return False
        return True


class PostgreSQL(_Database):
    kind = "postgresql"

    def prepare(self):
        self.url = f"postgresql://rackwright:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.run(
            _find("initdb"), "-D", "data", "-U", "rackwright", "-A", "trust", "--no-sync", "--wal-segsize=1"
        )

    def command(self):
        own = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300")
        return [_find("postgres"), "-D", "data", "-p", self.port, *(f"--{each}" for each in own)]


class MariaDB(_Database):
    kind = "mariadb"

    def prepare(self):
        self.url = f"mysql://root@127.0.0.1:{self.port}/rackwright"
        self.run(_find("mariadb-install-db"), *self._common(), "--auth-root-authentication-method=normal")
        (self.folder / "init.sql").write_text("CREATE DATABASE IF NOT EXISTS rackwright;\n")

    def command(self):
        own = ("bind-address=127.0.0.1", f"port={self.port}", "max-connections=300")
        files = (f"socket={self.folder}/socket", f"init-file={self.folder}/init.sql")
        return [_find("mariadbd"), *self._common(), *(f"--{each}" for each in (*own, *files))]

    def _common(self):
        return "--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=16M"


class RabbitMQ(_Server):
    """With its own epmd, so that it meets no other Erlang node."""

    def prepare(self):
        self.url = f"rabbit://guest:{PASSWORD}@127.0.0.1:{self.port}/"
        self._ports = free_port(), free_port()
        (self.folder / "plugins").write_text("[].\n")
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\ndefault_pass = {PASSWORD}\n"
        )
        self._epmd = self.launch([_find("epmd")])

    def __exit__(self, *error):
        if epmd := getattr(self, "_epmd", None):
            epmd.kill()
            epmd.wait()
        super().__exit__()

    def command(self):
        return [_find("rabbitmq-server")]

    def variables(self):
        erlang = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none"
        own = {
            "NODENAME": "private@localhost",
            "DIST_PORT": self._ports[1],
            "CONF_ENV_FILE": self.folder / "none",
            "CONFIG_FILE": self.folder / "rabbitmq.conf",
            "ADVANCED_CONFIG_FILE": self.folder / "none.config",
            "ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "MNESIA_BASE": self.folder / "data",
            "LOG_BASE": self.folder,
            "SERVER_ADDITIONAL_ERL_ARGS": erlang,
        }
        epmd = {"ERL_EPMD_ADDRESS": "127.0.0.1", "ERL_EPMD_PORT": str(self._ports[0])}
        return {f"RABBITMQ_{name}": str(value) for name, value in own.items()} | epmd

    def answers(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        with suppress(OSError), Connection("127.0.0.1", "guest", PASSWORD, port=self.port) as line:
            return bool(line.connect())
        return False


DATABASES = {server.kind: server for server in (PostgreSQL, MariaDB)}


def _find(name):
    """Debian's rabbitmq-server on the path is a wrapper that changes user."""
    first = [
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
        "/usr/lib/rabbitmq/bin",
    ]
    if not (path := shutil.which(name, path=":".join([*first, os.environ["PATH"], "/usr/sbin"]))):
        pytest.skip(f"{name} is not installed.")
    return path


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
