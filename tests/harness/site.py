"""Rackwright in this process, on a free port and a real database."""

import functools
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rackwright import assembly, options
from rackwright.simulator import hardware
from rackwright.simulator.rack import Rack
from rackwright_common.auth import passwords, users
from rackwright_common.db import schema
from rackwright_common.db.database import Database
from tests.harness.api import Http, User

PASSWORD = "correct horse"


@functools.cache
def _password_hash():
    return passwords.hashed(PASSWORD, 1)


@functools.cache
def _migrated_sqlite():
    """Migrating takes longer than most tests."""
    with tempfile.TemporaryDirectory() as name:
        with closing(Database(load_config(Path(name), f"sqlite:///{name}/db"))) as db:
            schema.upgrade(db)
        return Path(name, "db").read_bytes()


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_config(folder, database_url, extra=""):
    path = folder / "rackwright.conf"
    path.write_text(
        f"[DEFAULT]\nstate_path = {folder}/state\n[database]\nconnection = {database_url}\n"
        f"[identity]\npassword_hash_rounds = 1\n[conductor]\npower_on_interval = 0.01\n{extra}"
    )
    return path


def load_config(folder, database_url, extra=""):
    patient = "[DEFAULT]\nservice_down_time = 3600\n"  # A scripted host sends no heartbeats.
    conf, warnings = options.load([write_config(folder, database_url, patient + extra)], None)
    assert not warnings
    return conf


class Site:
    def __init__(self, folder, database_url, config=""):
        self.folder, self.state_dir, self._database_url = folder, folder / "state", database_url
        is_sqlite = database_url in ("", f"sqlite:///{folder}/rackwright.db")
        if (
            is_sqlite
            and not (file := (folder if database_url else self.state_dir) / "rackwright.db").exists()
        ):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.write_bytes(_migrated_sqlite())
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

    def call_back(self, body):
        """Post as a ramdisk does, and return the node once that is processed."""
        return self.admin.inspected(self.anyone.post("/v1/continue", body)["uuid"])

    def inspect_again(self, node, body):
        self.admin.post(f"/v1/introspection/{node['uuid']}?manage_boot=0")
        return self.call_back(body)

    @contextmanager
    def options(self, section, **values):
        for name, value in values.items():
            self.conf.set_override(name, value, group=section)
        try:
            yield
        finally:
            for name in values:
                self.conf.clear_override(name, group=section)

    @contextmanager
    def rules(self, *rules):
        """In either dialect."""
        routes = [
            "/v1/rules" if "action" in rule["actions"][0] else "/baremetal/v1/inspection_rules"
            for rule in rules
        ]
        made = [
            f"{route}/{self.admin.post(route, rule)['uuid']}"
            for route, rule in zip(routes, rules, strict=True)
        ]
        try:
            yield
        finally:
            for path in made:
                self.admin.delete(path)

    def write_states(self, files):
        write_files(self.state_dir / "states", files)

    def write_pillar(self, files):
        write_files(self.state_dir / "pillar", files)

    def start_machines(self, *names, model=hardware.L4_SERVER, **terms):
        """With real agents, which have reported all that they know."""
        machines = [self.rack.add(name, model) for name in names]
        for machine in machines:
            machine.start_agent(self.admin.join_token(**terms))
        for name in names:
            self.admin.pinned(name)
        return machines
