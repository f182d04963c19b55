"""A small machine to test on: a tree, a folder for states to change, and a configuration."""

import json
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent
from threading import Thread
from typing import Any

import pytest
import yaml

from state_engine.cli import main
from tests.harness.salt import Salt


def cases(name):
    text = (Path(__file__).parent / "cases" / name).read_text(encoding="utf-8")
    return [pytest.param(case, id=title) for title, case in yaml.load(text, yaml.CSafeLoader).items()]


@dataclass
class Lab:
    base: Path
    capsys: pytest.CaptureFixture[str]
    status: int = 0

    @property
    def root(self) -> Path:
        return self.base / "tree"

    @property
    def work(self) -> Path:
        return self.base / "work"

    def configure(self, **options: Any) -> None:
        defaults = {
            "id": "web1",
            "file_roots": {"base": [str(self.root)]},
            "pillar_roots": {"base": [str(self.base / "pillar")]},
            "grains": {"os_family": "Debian", "roles": ["web", "db"], "rack": {"row": 7}, "shell": "/bin/sh"},
            "cachedir": str(self.base / "cache"),
            "lock_file": str(self.base / "cache/state.lock"),
        }
        (self.base / "minion").write_text(json.dumps(defaults | options))

    def write(self, name: str, text: str) -> None:
        """Adds a file to the tree. WORK in the text stands for the folder that states may change."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n").replace("WORK", str(self.work)), encoding="utf-8")

    def set_pillar(self, text):
        self.write("../pillar/top.sls", "base: {'*': [main]}")
        self.write("../pillar/main.sls", text)

    def command(self, *words: str) -> list[str]:
        return ["--local", "-c", str(self.base), "--out", "json", "--retcode-passthrough", *words]

    def call(self, *words: str) -> Any:
        self.status = main(self.command(*words))
        return json.loads(self.capsys.readouterr().out)["local"]

    def apply(self, sls: str, *words: str) -> dict[str, Any]:
        """Applies the text as an SLS, and gives the results by ID."""
        self.write("main.sls", sls)
        results = self.call("state.apply", "main", *words)
        assert isinstance(results, dict), results
        return {result["__id__"]: result for result in results.values()}

    def one(self, function: str, *words: str, **arguments: Any) -> Any:
        """Applies one state, and gives its result."""
        items = [{key: value} for key, value in arguments.items()]
        return self.apply(json.dumps({"it": {function: items}}, ensure_ascii=False), *words)["it"]


@pytest.fixture
def lab(tmp_path: Path, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> Lab:
    lab = Lab(tmp_path, capsys)
    lab.root.mkdir()
    lab.work.mkdir()
    lab.configure()
    monkeypatch.setenv("HOME", str(lab.work))
    return lab


@pytest.fixture(scope="session")
def salt_process(tmp_path_factory):
    with Salt(tmp_path_factory.mktemp("salt")) as salt:
        yield salt


@pytest.fixture
def salt(salt_process, lab):
    """Calls a function of Salt 3006's, with the lab's configuration."""
    return partial(salt_process.call, lab.base / "minion")


@pytest.fixture
def web(lab):
    """Serves the folder `web` of the tree."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=lab.root / "web")) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
