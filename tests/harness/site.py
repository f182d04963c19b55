"""Rackwright in this process, on a free port and a real database."""

import functools
from contextlib import ExitStack

from rackwright import assembly, options
from rackwright.simulator.rack import Rack
from rackwright_common.auth import passwords, users
from tests.harness.api import Http, User

PASSWORD = "correct horse"


@functools.cache
def _password_hash():
    return passwords.hashed(PASSWORD, 1)


def write_config(folder, database_url, extra=""):
    path = folder / "rackwright.conf"
    path.write_text(
        f"[DEFAULT]\nstate_path = {folder}/state\n[database]\nconnection = {database_url}\n"
        f"[identity]\npassword_hash_rounds = 1\n{extra}"
    )
    return path


def load_config(folder, database_url, extra=""):
    conf, warnings = options.load([write_config(folder, database_url, extra)], None)
    assert not warnings
    return conf


class Site:
    def __init__(self, folder, database_url, config=""):
        self.folder, self.state_dir, self._database_url = folder, folder / "state", database_url
        self.url, self._stack = "http://127.0.0.1:0", ExitStack()
        self.start(config)

    def start(self, config=""):
        """After stop(), on the same port and database."""
        self.conf = load_config(self.folder, self._database_url, config)
        running = self._stack.enter_context(assembly.running(self.conf, self.url.removeprefix("http://")))
        self.runtime, self.url, self.anyone = running.runtime, running.url, Http(running.url)

    def stop(self):
        self._stack.close()

    def close(self):
        if "rack" in vars(self):
            self.rack.close()
        self.stop()

    @functools.cached_property
    def admin(self):
        return User.admin_of(self.state_dir)

    @functools.cached_property
    def rack(self):
        return Rack(self.folder / "rack", self.url)

    def add_user(self, name, role, project):
        """Signed in. A project of None means the system."""
        with self.runtime.db.write() as conn:
            users.grant(conn, users.create(conn, name, _password_hash()), role, project)
        return User.sign_in(self.url, name, PASSWORD)

    def write_states(self, files):
        for name, text in files.items():
            path = self.state_dir / "states" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
