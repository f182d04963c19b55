"""A real Placement, from its own environment, on loopback."""

from contextlib import contextmanager

from tests.harness.api import Http
from tests.harness.commands import Daemon, free_port, peer

CONFIG = """[api]
auth_strategy = noauth2
[placement_database]
connection = {database}
sync_on_startup = true
[oslo_policy]
enforce_new_defaults = false
"""
FOR_WIDE_TREES = """[placement]
max_allocation_candidates = 1000
allocation_candidates_generation_strategy = breadth-first
[workarounds]
optimize_for_wide_provider_trees = true
"""


@contextmanager
def placement(folder, database_url, config=""):
    """Gives a client of it, and its process."""
    program, port = peer("gunicorn", "placement"), free_port()
    folder.mkdir(exist_ok=True)
    database = database_url.replace("postgresql://", "postgresql+psycopg2://")
    (folder / "placement.conf").write_text(CONFIG.format(database=database) + config)
    options = ["--bind", f"127.0.0.1:{port}", "--no-control-socket", "--timeout", 600]
    options += ["--env", f"OS_PLACEMENT_CONFIG_DIR={folder}"]
    daemon = Daemon(folder / "log", [program, *options, "placement.wsgi.api:application"])
    api = Http(f"http://127.0.0.1:{port}", "admin")
    try:
        daemon.answers(lambda: api.get("/traits", headers={"OpenStack-API-Version": "placement 1.39"}))
        yield api, daemon.process
    finally:
        daemon.stop()
