"""Talking to a running Rackwright over HTTP, and the steps that many tests share."""

import functools
import itertools
from uuid import uuid4

import yaml

from rackwright.procedures import state_runs
from rackwright_common.auth import secret_values
from rackwright_common.remote import direct_session
from state_api.host import exact_json
from tests.harness.waiting import until

LATEST = "baremetal 1.96, compute 2.88, placement 1.39, accelerator 2.3"
H100, L4 = "2330", "27b8"
_numbers = itertools.count(1)


class Http:
    """`expect` is the status that the reply must have. By default it must be a success."""

    def __init__(self, url, token=None):
        self.url, self.token = url, token

    def request(self, method, path, body=None, *, expect=None, headers=(), **more):
        headers = {"X-Auth-Token": self.token, "OpenStack-API-Version": LATEST, **dict(headers)}
        with direct_session() as session:
            url = path if "://" in path else self.url + path
            reply = session.request(method, url, json=body, headers=headers, timeout=90, **more)
        if expect != "any":
            assert reply.status_code == expect if expect else reply.ok, (
                f"{method} {path}: {reply.status_code} {reply.text}"
            )
        return reply

    def call(self, method, path, body=None, **more):
        reply = self.request(method, path, body, **more)
        return reply.json() if reply.content else None

    get = functools.partialmethod(call, "GET")
    post = functools.partialmethod(call, "POST")
    put = functools.partialmethod(call, "PUT")
    patch = functools.partialmethod(call, "PATCH")
    delete = functools.partialmethod(call, "DELETE")

    def refusal(self, status, method, path, body=None, **more):
        return self.request(method, path, body, expect=status, **more).text


def sign_in_body(name, password, scope=None):
    user = {"name": name, "password": password, "domain": {"name": "Default"}}
    return {"auth": {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope}}


class User(Http):
    @classmethod
    def sign_in(cls, url, name, password, scope=None):
        reply = Http(url).request(
            "POST", "/identity/v3/auth/tokens", sign_in_body(name, password, scope), expect=201
        )
        return cls(url, reply.headers["X-Subject-Token"])

    @classmethod
    def admin_of(cls, state_dir):
        auth = yaml.safe_load((state_dir / "clouds.yaml").read_text())["clouds"]["rackwright"]["auth"]
        return cls.sign_in(auth["auth_url"].removesuffix("/identity"), auth["username"], auth["password"])

    def events(self, subject):
        return self.get("/identity/events", params={"subject": subject})["events"][::-1]

    def story(self, subject):
        return "\n".join(event["message"] for event in self.events(subject))

    def node(self, name):
        return self.get(f"/baremetal/v1/nodes/{name}")

    def enrol(self, name, driver_info=None, **fields):
        """Without driver_info, a node with no BMC that waits for a callback."""
        driver = (
            {"driver": "redfish", "driver_info": driver_info}
            if driver_info
            else {"driver": "fake-hardware", "inspect_interface": "agent"}
        )
        return self.post("/baremetal/v1/nodes", {"name": name, **driver, **fields}, expect=201)

    def provision(self, name, verb, state):
        self.put(f"/baremetal/v1/nodes/{name}/states/provision", {"target": verb}, expect=202)
        return self.node_in(name, state)

    def node_in(self, name, state):
        def settled():
            node = self.node(name)
            ended = not node["target_provision_state"] and not node["target_power_state"]
            return node if ended or node["provision_state"] == state == "inspect wait" else None

        node = until(settled)
        assert node["provision_state"] == state, node["last_error"]
        return node

    def await_callback(self, name, mac):
        """A node that is ready for a ramdisk with this MAC."""
        node = self.enrol(name)
        self.post("/baremetal/v1/ports", {"node_uuid": node["uuid"], "address": mac})
        self.provision(name, "manage", "manageable")
        return self.provision(name, "inspect", "inspect wait")

    def awaiting(self, **fields):
        """A node with no ports that waits for a callback."""
        uuid = self.post(
            "/baremetal/v1/nodes", {"driver": "fake-hardware", "inspect_interface": "agent", **fields}
        )["uuid"]
        self.provision(uuid, "manage", "manageable")
        return self.provision(uuid, "inspect", "inspect wait")

    def inspected(self, name):
        """The node, once its inspection has ended either way."""
        until(lambda: self.get(f"/introspection/v1/introspection/{name}")["finished"])
        return self.node(name)

    def ports_of(self, node):
        return {
            port["address"]: port
            for port in self.get(f"/baremetal/v1/nodes/{node['uuid']}/ports/detail")["ports"]
        }

    def join_token(self, **terms):
        return self.post("/identity/hosts/tokens", {"enable": True, **terms}, expect=201)["token"]

    def host(self, name):
        return self.get(f"/placement/hosts/{name}")

    def free(self, name, resource_class):
        return self.host(name)["resources"].get(resource_class, {}).get("free")

    def add_host(self, name, *, cpus=16, memory_mb=65536, gpus=(), zone=None, enable=True, guests=False):
        host = ScriptedHost(self.url, name)
        host.join(self.join_token(enable=enable))
        capacity = {
            "cpus": cpus,
            "memory_mb": memory_mb,
            "disk_gb": 1000,
            "architecture": "x86_64",
            "cpu_flags": ["avx2"],
            "runs_guests": guests,
        }
        host.put("/placement/agent/capacity", capacity)
        host.report_gpus(gpus)
        if zone:
            self.put_in_aggregate(self.aggregate(f"{zone}-{name}", zone), name)
        return host

    def add_provider(self, name, inventories=(), *, traits=(), aggregates=(), root="/placement", **fields):
        """Through the Placement API. An inventory is a total, or all of its terms."""
        path = f"{root}/resource_providers"
        uuid = self.post(path, {"name": name, **fields})["uuid"]
        terms = {
            key: each if isinstance(each, dict) else {"total": each}
            for key, each in dict(inventories).items()
        }
        for kind, names in (("resource_classes", terms), ("traits", traits)):
            for custom in (each for each in names if each.startswith("CUSTOM_")):
                self.put(f"{root}/{kind}/{custom}")
        parts = {"inventories": terms, "traits": list(traits), "aggregates": list(aggregates)}
        for generation, (part, value) in enumerate((part, value) for part, value in parts.items() if value):
            self.put(f"{path}/{uuid}/{part}", {part: value, "resource_provider_generation": generation})
        return uuid

    def schedule(self, resources=None, expect=200, **terms):
        return self.post("/placement/schedule", {"resources": resources or {}, **terms}, expect=expect)

    def hosts_for(self, resources=None, **terms):
        return [each["host"] for each in self.schedule(resources, **terms)["placements"]]

    def set_metadata(self, aggregate, **metadata):
        self.post(f"/compute/v2.1/os-aggregates/{aggregate}/action", {"set_metadata": {"metadata": metadata}})

    def rack(self, name, *hosts, **metadata):
        self.set_metadata(number := self.aggregate(name), rack=name, **metadata)
        for host in hosts:
            self.put_in_aggregate(number, host)
        return number

    def aggregate(self, name, zone=None):
        return self.post(
            "/compute/v2.1/os-aggregates", {"aggregate": {"name": name, "availability_zone": zone}}
        )["aggregate"]["id"]

    def put_in_aggregate(self, aggregate, host, **more):
        return self.post(
            f"/compute/v2.1/os-aggregates/{aggregate}/action", {"add_host": {"host": host}}, **more
        )

    def flavor(self, name, *groups, vcpus=2, specs=()):
        self.post(
            "/compute/v2.1/flavors",
            {"flavor": {"id": name, "name": name, "vcpus": vcpus, "ram": 1024, "disk": 10}},
        )
        specs = dict(specs)
        if groups:
            self.post("/accelerator/v2/device_profiles", [{"name": name, "groups": groups}], expect=201)
            specs["accel:device_profile"] = name
        self.post(f"/compute/v2.1/flavors/{name}/os-extra_specs", {"extra_specs": specs})
        return name

    def create_server(self, flavor, name="job", **fields):
        body = {"server": {"name": name, "flavorRef": flavor, "imageRef": "lease", **fields}}
        return self.post("/compute/v2.1/servers", body, expect=202)["server"]["id"]

    def server(self, uuid):
        return self.get(f"/compute/v2.1/servers/{uuid}")["server"]

    def decided(self, uuid):
        """The server, once it has a host or has been refused."""
        return until(lambda: (s := self.server(uuid))["OS-EXT-STS:task_state"] != "scheduling" and s)

    def built(self, uuid):
        return until(lambda: (s := self.server(uuid))["status"] != "BUILD" and s)

    def is_gone(self, uuid):
        return self.request("GET", f"/compute/v2.1/servers/{uuid}", expect="any").status_code == 404

    def upload(self, name, data, **fields):
        uuid = self.post("/image/v2/images", {"name": name, **fields}, expect=201)["id"]
        self.put(f"/image/v2/images/{uuid}/file", data=data, expect=204)
        return uuid

    def devices(self, host=None):
        return self.get("/accelerator/v2/devices/detail", params={"hostname": host})["devices"]

    def units(self, host=None):
        return [unit for device in self.devices(host) for unit in device["units"]]

    def arqs(self, instance=None):
        return self.get("/accelerator/v2/accelerator_requests", params={"instance": instance})["arqs"]

    def ask_for(self, *groups):
        """The uuids of new requests, from a new profile."""
        profile = [{"name": (name := f"profile-{next(_numbers)}"), "groups": groups}]
        self.post("/accelerator/v2/device_profiles", profile, expect=201)
        made = self.post("/accelerator/v2/accelerator_requests", {"device_profile_name": name}, expect=201)
        return [arq["uuid"] for arq in made["arqs"]]

    def bind(self, arqs, units, host, instance=None, expect=202, **more):
        """Returns the instance, or the refusal."""
        instance = instance or str(uuid4())
        values = (
            {"hostname": host, "device_rp_uuid": unit["provider_uuid"], "instance_uuid": instance}
            for unit in units
        )
        body = {
            arq: [{"op": "add", "path": f"/{name}", "value": value} for name, value in each.items()]
            for arq, each in zip(arqs, values, strict=True)
        }
        reply = self.request("PATCH", "/accelerator/v2/accelerator_requests", body, expect=expect, **more)
        return instance if reply.ok else reply.text

    def unbind(self, *arqs, expect=202):
        removal = [
            {"op": "remove", "path": f"/{name}"} for name in ("hostname", "device_rp_uuid", "instance_uuid")
        ]
        body = dict.fromkeys(arqs, removal)
        return self.request("PATCH", "/accelerator/v2/accelerator_requests", body, expect=expect).text

    def resolved(self, instance):
        until(lambda: all(arq["state"] != "BindStarted" for arq in self.arqs(instance)))
        return self.arqs(instance)

    def apply_states(self, target="*", **terms):
        return self.post("/state/v1/jobs", {"target": target, **terms}, expect=201)["uuid"]

    def execute(self, target, function, *arguments, **terms):
        return self.apply_states(target, function=function, arguments=arguments, **terms)

    def job(self, job):
        return self.get(f"/state/v1/jobs/{job}")

    def statuses(self, job):
        return {host["name"]: host["status"] for host in self.job(job)["hosts"]}

    def finished(self, job):
        until(lambda: self.job(job)["finished"])
        return self.statuses(job)

    def matches(self, target, matcher="compound", **terms):
        return self.post("/state/v1/matches", {"target": target, "matcher": matcher, **terms})["hosts"]

    def pinned(self, name):
        """Its grains, once it has joined and reported them."""
        path = f"/state/v1/hosts/{name}/grains"
        return until(lambda: (found := self.get(path, expect="any")).get("pinned") and found)

    def approve(self, name):
        self.post(f"/state/v1/hosts/{name}/grains/approval", {"digest": self.pinned(name)["digest"]})

    def standing(self, name):
        return next(host for host in self.get("/state/v1/hosts")["hosts"] if host["name"] == name)

    def result(self, job, host):
        path = f"/state/v1/jobs/{job}/hosts/{host}"
        return until(lambda: (found := self.get(path))["status"] not in state_runs.UNFINISHED and found)


class ScriptedHost(Http):
    """Speaks the agent's protocol one call at a time, so that a test decides what a host says and when."""

    def __init__(self, url, name, *, mac=None, serial=None):
        super().__init__(url, secret_values.new(secret_values.HOST_CREDENTIAL))
        number = next(_numbers)
        self.name, self.serial = name, serial
        self.mac = mac or f"52:54:02:00:{number >> 8:02x}:{number & 255:02x}"

    def join(self, token, **more):
        machine = {"interfaces": [{"mac_address": self.mac}], "system_vendor": {"serial_number": self.serial}}
        body = {"token": token, "credential": self.token, "name": self.name, "inventory": machine}
        return self.post("/identity/hosts/join", body, **more)

    def report_gpus(self, product_ids, **more):
        """A None leaves its slot empty."""
        devices = [gpu_report(slot, product) for slot, product in enumerate(product_ids) if product]
        self.report(*devices, **more)

    def report(self, *devices, **more):
        self.put("/accelerator/v2/agent/devices", {"devices": devices}, **more)

    def attachments(self):
        return self.get("/accelerator/v2/agent/attachments")["attachments"]

    def confirm_devices(self, *errors, work=None):
        """The first attachments get the errors."""
        pairs = zip(
            self.attachments() if work is None else work,
            itertools.chain(errors, itertools.repeat(None)),
            strict=False,
        )
        results = [
            {"uuid": each["uuid"], "version": each["version"], "error": error} for each, error in pairs
        ]
        self.put("/accelerator/v2/agent/attachments", {"results": results})

    def report_grains(self, **grains):
        self.put("/state/v1/agent/grains", {"grains": grains})
        return self

    def open_jobs(self):
        return self.get("/state/v1/agent/jobs")["jobs"]

    def begin(self):
        """Its next job, once it has one."""
        job = until(self.open_jobs)[0]
        return job | self.post(f"/state/v1/agent/jobs/{job['uuid']}/start", {"step": job["step"]})

    def run_job(self, result=True, **report):
        """As if one state had this result."""
        job, state = self.begin(), {"__id__": "a", "__sls__": "web", "result": result, "changes": {}}
        report = report or {"states": {"test_|-a_|-a_|-nop": state}}
        self.put(f"/state/v1/agent/jobs/{job['uuid']}/result", {"step": job["step"], **report})
        return job

    def pillar(self, job):
        reply = self.post(f"/state/v1/agent/jobs/{job}/pillar")
        return exact_json.loads(reply["rendered"])["pillar"]

    def desired(self):
        return self.get("/compute/v2.1/agent/workloads")

    def confirm(self, desired=None, error=None):
        desired = desired or self.desired()
        held = {workload["stay"]: error for workload in desired["workloads"]}
        self.put("/compute/v2.1/agent/workloads", {"version": desired["version"], "held": held})


def gpu_report(slot, product_id, *, unit=(), facts=(), **more):
    address = more.get("address", f"0000:{slot + 16:02x}:00.0")
    whole = {"address": address, "resource_class": "PGPU", "traits": [f"CUSTOM_NVIDIA_{product_id.upper()}"]}
    return {
        "address": address,
        "route": f"pci0000:00/{slot:02x}.0/00.0",
        "vendor_id": "10de",
        "product_id": product_id,
        "type": "GPU",
        "facts": {"numa_node": 0, **dict(facts)},
        "units": [whole | dict(unit)],
        **more,
    }
