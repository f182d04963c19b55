"""Seeded nonsense on every route: whatever arrives, the answer is never a 500."""

import copy
import random
import re
from urllib.parse import quote

import pytest

from tests.harness.api import H100, gpu_report, sign_in_body

pytestmark = pytest.mark.slow

ODD = [
    None,
    True,
    -1,
    0,
    2**31,
    10**30,
    1.5,
    "",
    " ",
    "x" * 300,
    "é🖥",
    "'; --%s",
    "a\nb",
    "../..",
    "[",
    "²",
    [],
    [[]],
    [None],
    {},
    {"": ""},
]
UUID = "11111111-2222-3333-4444-555555555555"
MACHINE = {
    "interfaces": [{"name": "a", "mac_address": "52:54:00:00:00:09"}],
    "system_vendor": {"serial_number": "S9"},
    "cpu": {"count": 1, "flags": ["aes"]},
    "disks": [{"size": 1}],
}
PROVIDER = "11111111-2222-3333-4444-666666666666"
HOLDING = {
    "allocations": {PROVIDER: {"resources": {"VCPU": 1}}},
    "project_id": "p",
    "user_id": "u",
    "consumer_generation": None,
    "consumer_type": "JOB",
}
# A body that each route would take, to be spoiled one value at a time.
BODIES = {
    "POST /identity/v3/auth/tokens": sign_in_body("nobody", "password", {"project": {"name": "admin"}}),
    "POST /identity/hosts/tokens": {"uses": 1, "expires_in": 5, "enable": True, "rejoin": "h"},
    "POST /identity/hosts/join": {
        "token": "t",
        "credential": "rwh_" + "a" * 43,
        "name": "n",
        "inventory": MACHINE,
    },
    "POST /baremetal/v1/nodes": {
        "driver": "redfish",
        "name": None,
        "uuid": None,
        "resource_class": "a",
        "description": "d",
        "inspect_interface": "agent",
        "driver_info": {"redfish_password": "p"},
        "properties": {"a": 1},
    },
    "PATCH /baremetal/v1/nodes/n": [
        {"op": "add", "path": "/extra/a", "value": 1},
        {"op": "replace", "path": "/driver_info", "value": {}},
        {"op": "replace", "path": "/properties", "value": {}},
        {"op": "remove", "path": "/description"},
    ],
    "PUT /baremetal/v1/nodes/n/states/provision": {"target": "abort"},
    "PUT /baremetal/v1/nodes/n/states/power": {"target": "power on"},
    "POST /baremetal/v1/ports": {
        "address": "52:54:00:00:00:01",
        "node_ident": "n",
        "pxe_enabled": True,
        "extra": {},
    },
    "PATCH /baremetal/v1/ports/port": [
        {
            "op": "add",
            "path": "/local_link_connection",
            "value": {"switch_id": "02:00:00:00:00:01", "port_id": "1"},
        },
        {"op": "add", "path": "/node_uuid", "value": UUID},
        {"op": "add", "path": "/portgroup_uuid", "value": None},
    ],
    "POST /baremetal/v1/portgroups": {"node_uuid": UUID, "mode": 1, "address": None, "name": None},
    "POST /baremetal/v1/allocations": {
        "resource_class": "a",
        "candidate_nodes": ["n"],
        "traits": [],
        "node": None,
    },
    "POST /baremetal/v1/nodes/n/replacement": {
        "discovered_node": None,
        "macs": ["52:54:00:00:00:05"],
        "inspect": False,
    },
    "POST /baremetal/v1/node_imports": {
        "dry_run": True,
        "nodes": [
            {
                "place": "row 1",
                "node": {
                    "driver": "ipmi",
                    "driver_info": {
                        "ipmi_address": "127.0.0.1",
                        "ipmi_port": 1,
                        "redfish_address": None,
                        "redfish_system_id": None,
                    },
                    "extra": {"serial_number": "S"},
                    "ports": [{"address": "52:54:00:00:00:06"}],
                },
            }
        ],
    },
    "POST /v1/rules/dry_run": {
        "node": "inspected",
        "rules": [
            {
                "conditions": [{"op": "!lt", "args": ["{item}", 1], "loop": [2]}],
                "actions": [
                    {"op": "set-attribute", "args": ["/driver_info", {}]},
                    {"op": "extend-port-attribute", "args": ["52:54:00:00:00:09", "/extra/a", 1]},
                    {"op": "set-capability", "args": ["a", "b"]},
                ],
            },
            {
                "conditions": [{"op": "in-net", "field": "cpus", "value": "::/0"}],
                "actions": [{"action": "add-trait", "name": "CUSTOM_A"}],
            },
        ],
    },
    "POST /image/v2/images": {"name": "i", "id": None, "tags": ["a"], "min_disk": 1, "other": "x"},
    "POST /v1/continue": {
        "inventory": MACHINE,
        "boot_interface": "01-52-54-00-00-00-09",
        "error": None,
        "pci_devices": [{"class": "03"}],
    },
    "POST /placement/schedule": {
        "resources": {"VCPU": 1, "PGPU": 1},
        "count": 1,
        "dry_run": True,
        "availability_zone": "nova",
        "required_traits": ["CUSTOM_A"],
    },
    "POST /placement/schedule/capacity": {
        "members": [
            {"resources": {"VCPU": 1}, "count": 2, "any_traits": ["HW_CPU_X86_AVX2"], "aggregates": []}
        ],
        "hints": {"different_host": [UUID], "build_near_host_ip": "127.0.0.1", "cidr": "/8", "group": None},
        "extra_specs": {"capabilities:free_ram_mb": ">= 1"},
        "image_properties": {"hw_architecture": "x86_64", "img_hv_requested_version": ">=1"},
        "pack_by": "availability_zone",
        "spread_by": "host",
        "spread_limit": 2,
    },
    "POST /placement/groups": {"name": "g", "policy": "anti-affinity", "max_server_per_host": 2},
    "POST /placement/resource_providers": {"name": "p2", "uuid": None, "parent_provider_uuid": PROVIDER},
    f"PUT /placement/resource_providers/{PROVIDER}": {"name": "p", "parent_provider_uuid": None},
    f"PUT /placement/resource_providers/{PROVIDER}/aggregates": {
        "aggregates": [UUID],
        "resource_provider_generation": 1,
    },
    f"PUT /placement/resource_providers/{PROVIDER}/traits": {
        "traits": ["HW_NUMA_ROOT"],
        "resource_provider_generation": 1,
    },
    f"POST /placement/resource_providers/{PROVIDER}/inventories": {
        "resource_class": "VGPU",
        "total": 4,
        "reserved": 0,
        "allocation_ratio": 1.0,
        "step_size": 1,
    },
    f"PUT /placement/allocations/{UUID}": HOLDING,
    "POST /placement/reshaper": {
        "inventories": {PROVIDER: {"resource_provider_generation": 1, "inventories": {"VCPU": {"total": 8}}}},
        "allocations": {UUID: HOLDING},
    },
    "PATCH /placement/hosts/h": {"enabled": True, "disabled_reason": "r"},
    "POST /accelerator/v2/device_profiles": [
        {
            "name": "p",
            "uuid": None,
            "description": "d",
            "groups": [{"resources:PGPU": "1", "trait:CUSTOM_A": "required"}],
        }
    ],
    "POST /accelerator/v2/accelerator_requests": {"device_profile_name": "p"},
    "PATCH /accelerator/v2/accelerator_requests": {
        UUID: [
            {"op": "add", "path": "/hostname", "value": "h"},
            {"op": "add", "path": "/device_rp_uuid", "value": PROVIDER},
            {"op": "add", "path": "/instance_uuid", "value": UUID},
        ]
    },
    "POST /accelerator/v2/attributes": {"deployable_id": 1, "key": "k", "value": "v"},
    f"PATCH /accelerator/v2/deployables/{UUID}/program": [
        {"op": "replace", "path": "/program", "value": [{"image_uuid": UUID}]}
    ],
    "PUT /accelerator/v2/agent/attachments": {"results": [{"uuid": UUID, "version": 1, "error": "e"}]},
    "POST /compute/v2.1/flavors": {
        "flavor": {"name": "f2", "id": None, "vcpus": 1, "ram": 1, "disk": 0, "swap": 0, "description": "d"}
    },
    "POST /compute/v2.1/flavors/f/os-extra_specs": {"extra_specs": {"resources:VCPU": "1", "other": "x"}},
    "POST /compute/v2.1/os-aggregates": {"aggregate": {"name": "a2", "availability_zone": "z"}},
    "PUT /compute/v2.1/os-aggregates/1": {"aggregate": {"name": "a", "availability_zone": None}},
    "POST /compute/v2.1/os-aggregates/1/action": {
        "set_metadata": {"metadata": {"availability_zone": None, "k": "v"}}
    },
    "POST /compute/v2.1/servers": {
        "server": {
            "name": "s",
            "flavorRef": "f",
            "imageRef": "lease",
            "availability_zone": "nova",
            "host": "h",
            "metadata": {"a": "b"},
            "networks": "auto",
            "max_count": 1,
            "key_name": None,
            "user_data": None,
        },
        "os:scheduler_hints": {"wait": "1s", "priority": 0, "expires": 9, "group": "g"},
    },
    "POST /compute/v2.1/leases": {
        "name": "s",
        "host_uuid": UUID,
        "gpus": 1,
        "vcpus": 1,
        "hints": {"wait": 0},
    },
    f"POST /compute/v2.1/servers/{UUID}/action": {"resize": {"flavorRef": "f"}},
    "POST /compute/v2.1/os-keypairs": {
        "keypair": {"name": "k", "public_key": "ssh-rsa AAAA", "user_id": "u"}
    },
    "POST /compute/v2.1/os-server-groups": {
        "server_group": {"name": "g", "policy": "anti-affinity", "rules": {"max_server_per_host": 2}}
    },
    "PUT /compute/v2.1/os-quota-sets/admin": {"quota_set": {"gpus": 99, "force": True}},
    "POST /state/v1/jobs": {"target": "*", "sls": ["a"], "test": True},
    "PUT /placement/agent/capacity": {
        "cpus": 1,
        "memory_mb": 1,
        "disk_gb": 1,
        "architecture": "x",
        "cpu_flags": ["a"],
    },
    "PUT /accelerator/v2/agent/devices": {
        "devices": [
            gpu_report(
                0,
                H100,
                serial="s",
                faults=[{"id": "a", "message": "m"}],
                facts={"bridges": ["a"], "links": {"0000:11:00.0": 1}, "fabric": "f", "details": {"a": "b"}},
                unit={
                    "handle": {"info": {"a": "b"}, "variables": {"A": "b"}, "nodes": ["/dev/a"]},
                    "withheld": None,
                },
            )
        ],
        "notes": ["n"],
    },
    "PUT /introspection/v1/agent/inventory": {"inventory": MACHINE},
    "PUT /compute/v2.1/agent/workloads": {
        "version": 0,
        "held": {UUID: None},
        "busy": [UUID],
        "guests": {UUID: {"running": True, "addresses": ["::1"], "folder": "/a"}},
    },
    f"PUT /state/v1/agent/jobs/{UUID}/result": {"states": {"a": {"result": True}}, "error": None},
}


@pytest.fixture(scope="module")
def callers(shared_site):
    admin = shared_site.admin
    admin.await_callback("inspected", "52:54:00:00:00:09"), shared_site.call_back({"inventory": MACHINE})
    (
        admin.enrol("n", uuid=UUID),
        admin.flavor("f"),
        admin.aggregate("a"),
        shared_site.write_states({"a.sls": ""}),
    )
    admin.post("/baremetal/v1/ports", {"node_ident": "n", "name": "port", "address": "52:54:00:00:00:07"})
    admin.add_provider("p", {"VCPU": 8}, uuid=PROVIDER)
    host = admin.add_host("h", gpus=[H100])
    return lambda path: host if "/agent/" in path else admin


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*path, key))


def spoiled(body, place, odd):
    holder = node = [copy.deepcopy(body)]
    *route, last = (0, *place)
    for key in route:
        node = node[key]
    node[last] = odd
    return holder[0]


def statuses(replies):
    return [
        (reply.request.url, reply.request.body, reply.text) for reply in replies if reply.status_code >= 500
    ]


@pytest.mark.parametrize("route", BODIES)
def test_no_body_gives_a_500(callers, route):
    method, path = route.split()
    cases = [(place, odd) for place in places(BODIES[route]) for odd in ODD]
    chosen = random.Random(route).sample(cases, min(len(cases), 90))
    assert (
        statuses(
            callers(path).request(method, path, spoiled(BODIES[route], *case), expect="any")
            for case in chosen
        )
        == []
    )


def test_no_path_or_query_gives_a_500(shared_site, callers):
    texts = ["0", "-1", "9" * 30, "²", "é🖥", "x" * 300, "' OR '1", "%", "a\nb", "\0", UUID, "none"]
    replies, rng = [], random.Random(1)
    for template, operations in shared_site.anyone.get("/openapi.json")["paths"].items():
        for method, operation in operations.items():
            caller, plain = callers(template), re.sub("{.*?}", "x", template)
            if "{" in template:
                paths = [re.sub("{.*?}", quote(text, safe=""), template) for text in rng.sample(texts, 6)]
                replies += [caller.request(method, path, {}, expect="any") for path in paths]
            for name in (each["name"] for each in operation["parameters"] if each["in"] == "query"):
                base = {"wait": "0"} if template.endswith("/work") else {}
                replies += [
                    caller.request(method, plain, expect="any", params=base | {name: text})
                    for text in rng.sample(texts, 5)
                ]
    assert len(replies) > 500
    assert statuses(replies) == []
