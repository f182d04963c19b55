"""What users ask for meanwhile. Each kind notes what was acknowledged, and later checks how that ended."""

import itertools
import json
import threading
from collections import Counter

import requests

from tests.compute_api.clouds import COMPUTE, HOST, SERVERS
from tests.harness.waiting import until

PATIENCE = 240


class Work(threading.Thread):
    def __init__(self, rng, admin, stop):
        super().__init__(daemon=True)
        self.rng, self.admin, self._ending = rng, admin, stop
        self.outcomes, self.failure = Counter(), None

    def run(self):
        try:
            while not self._ending.wait(self.rng.uniform(0, 2 * self.pace)):
                self.step()
        except BaseException as error:
            self.failure = error

    def ask(self, method, path, body=None, **more):
        """The reply if it is a success. The proxy answers 502 and 504 for a service that dies."""
        try:
            reply = self.admin.request(method, path, body, expect="any", **more)
        except requests.RequestException:
            return None
        assert reply.ok or reply.status_code in (400, 404, 409, 502, 503, 504), f"{path}: {reply.text}"
        assert reply.status_code != 503 or "Retry-After" in reply.headers
        return reply if reply.ok else None


class Inspections(Work):
    pace = 1.0

    def __init__(self, names, *common):
        super().__init__(*common)
        self._names, self._asked = names, Counter()

    def step(self):
        name = self.rng.choice(self._names)
        if self.ask("PUT", f"/baremetal/v1/nodes/{name}/states/provision", {"target": "inspect"}):
            self._asked[name] += 1

    def check(self):
        for name in self._names:
            node = until(lambda: not (n := self.admin.node(name))["target_provision_state"] and n, PATIENCE)  # noqa: B023
            assert node["provision_state"] == "manageable" or node["last_error"], node
            moves = [each for each in all_events(self.admin, name) if each["action"] == "state"]
            ends = [each for each in moves if each["details"]["from"] in ("inspecting", "inspect wait")]
            good = sum(each["details"]["to"] == "manageable" for each in ends)
            bad = [each["message"] for each in ends if each["details"]["to"] == "inspect failed"]
            assert all(message.partition(": ")[2] for message in bad)
            assert good + len(bad) >= self._asked[name], self.admin.story(name)
            self.outcomes.update(inspected=good, inspection_failed=len(bad))


class Servers(Work):
    """Creates, moves and deletes. It asks for a little more than fits."""

    pace = 0.2

    def __init__(self, agents, *common):
        super().__init__(*common)
        self._agents, self._numbers = agents, itertools.count()
        self._made, self._maybe_deleted, self._deleted, self._moves = set(), set(), set(), Counter()

    def step(self):
        if not (listed := self.ask("GET", f"{SERVERS}/detail")):
            return
        servers = listed.json()["servers"]
        if len(servers) < self.rng.randrange(2, 6):
            new = {"name": f"s{next(self._numbers)}", "flavorRef": self._flavor(), "imageRef": "lease"}
            if reply := self.ask("POST", SERVERS, {"server": new}):
                self._made.add(reply.json()["server"]["id"])
            return
        server = self.rng.choice(servers)
        path, status = f"{SERVERS}/{server['id']}", server["status"]
        if status == "VERIFY_RESIZE" and self.rng.random() < 0.9:
            self.ask("POST", f"{path}/action", {self.rng.choice(["confirmResize", "revertResize"]): None})
        elif status == "ACTIVE" and self.rng.random() < 0.7:
            action = self.rng.choice([{"migrate": None}, {"resize": {"flavorRef": self._flavor()}}])
            self._moves[server["id"]] += bool(self.ask("POST", f"{path}/action", action))
        elif status == "ERROR" or self.rng.random() < (0.5 if status == "ACTIVE" else 0.1):
            self._note_failure(server)
            self._maybe_deleted.add(server["id"])
            if self.ask("DELETE", path):
                self._deleted.add(server["id"])

    def check(self):
        servers = until(self._at_rest, PATIENCE)
        assert self._made - self._maybe_deleted <= servers.keys()
        assert not self._deleted & servers.keys()
        for server in servers.values():
            self._note_failure(server)
            if server["status"] == "VERIFY_RESIZE":
                self.admin.post(f"{SERVERS}/{server['id']}/action", {"confirmResize": None})
        servers = until(self._at_rest, PATIENCE)
        for uuid, count in (+self._moves).items():
            moves = self.admin.get(f"{COMPUTE}/os-migrations?instance_uuid={uuid}")["migrations"]
            assert len(moves) >= count
            for move in moves:
                assert move["status"] in ("confirmed", "reverted") or move["reason"], move
                self.outcomes[f"move_{move['status']}"] += 1
        wanted = {(each[HOST], uuid) for uuid, each in servers.items() if each["status"] == "ACTIVE"}
        until(lambda: {(host, each["uuid"]) for host, each in self._leases()} == wanted, PATIENCE)
        held = [(host, device["address"]) for host, each in self._leases() for device in each["devices"]]
        assert len(held) == len(set(held))
        self.outcomes.update(created=len(self._made), moves=self._moves.total(), deleted=len(self._deleted))

    def _flavor(self):
        return self.rng.choice(["cpu", "gpu1", "gpu1", "gpu2"])

    def _note_failure(self, server):
        if server["status"] == "ERROR" and not server["OS-EXT-STS:task_state"]:
            assert server["fault"]["message"]
            self.outcomes["server_failed"] += server["id"] not in self._maybe_deleted

    def _at_rest(self):
        servers = self.admin.get(f"{SERVERS}/detail")["servers"]
        is_busy = any(each["OS-EXT-STS:task_state"] for each in servers)
        return not is_busy and _Found({each["id"]: each for each in servers})

    def _leases(self):
        for agent in self._agents:
            for path in (agent.state_dir / "leases").glob("*.json"):
                try:
                    yield agent.name, json.loads(path.read_text()) | {"uuid": path.stem}
                except FileNotFoundError:
                    continue


class _Found(dict):
    def __bool__(self):
        return True


class Jobs(Work):
    """Each job adds a line to a file on every host, so one that ran twice shows."""

    pace = 3.0

    def __init__(self, agents, *common):
        super().__init__(*common)
        self._agents, self._numbers, self._marks = agents, itertools.count(), {}

    def step(self):
        mark = f"job-{next(self._numbers)}"
        job = {"target": "*", "sls": ["mark"], "arguments": [f"pillar={{mark: {mark}}}"]}
        if self.rng.random() < 0.3:
            job["rollout"] = {"batch": "2", "max_failures": "100%"}
        if reply := self.ask("POST", "/state/v1/jobs", job):
            self._marks[reply.json()["uuid"]] = mark

    def check(self):
        for job in self._marks:
            until(lambda: self.admin.job(job)["finished"], PATIENCE)  # noqa: B023
        for agent in self._agents:
            ran = Counter((agent.state_dir / "marks").read_text().split())
            assert max(ran.values()) == 1, ran
            for job, mark in self._marks.items():
                result = self.admin.result(job, agent.name)
                assert ran[mark] if result["status"] == "succeeded" else result["error"], result
                self.outcomes[f"job_{result['status']}"] += 1


def all_events(admin, subject=None):
    page = admin.get("/identity/events", params={"subject": subject})
    found = page["events"]
    while page.get("next"):
        found += (page := admin.get(page["next"]))["events"]
    return found
