"""Both dialects. Conditions are tried with the dry run, which takes the same path as an inspection."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rackwright_common.errors import SetupError
from tests.harness.commands import rackwright
from tests.harness.reports import mac, report
from tests.harness.site import Site

IRONIC, INSPECTOR = "/baremetal/v1/inspection_rules", "/v1/rules"
LOG = [{"op": "log", "args": ["seen"]}]


@pytest.fixture(scope="module")
def tried(discovering):
    node = discovering.call_back(report(1, hostname="{node.driver_info}"))
    return lambda *rules, **more: discovering.admin.post(
        f"{INSPECTOR}/dry_run", {"node": node["uuid"], "rules": rules}, **more
    )


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ({"op": "eq", "args": ["{inventory[cpu][count]}", 64]}, True),
        ({"op": "eq", "args": {"values": ["{inventory.cpu.count}", "64"], "force_strings": True}}, True),
        ({"op": "!eq", "args": ["{node.driver}", "ipmi"]}, True),
        ({"op": "lt", "args": [9, "{inventory[cpu][frequency]}", 10000]}, True),
        ({"op": "ge", "args": ["{inventory[absent]}", 1]}, False),
        ({"op": "in-net", "args": ["{inventory[bmc_address]}", "10.2.0.0/16"]}, True),
        ({"op": "in-net", "args": ["{inventory[bmc_v6address]}", "::/0"]}, False),
        ({"op": "matches", "args": ["{inventory[system_vendor][serial_number]}", r"SN-\d{1,3}"]}, True),
        ({"op": "matches", "args": ["{inventory[system_vendor][manufacturer]}", "Ac"]}, False),
        (
            {
                "op": "contains",
                "args": {"value": "{inventory[system_vendor][manufacturer]}", "regex": "(?i)CM"},
            },
            True,
        ),
        ({"op": "one-of", "args": ["aes", "{inventory[cpu][flags]}"]}, True),
        ({"op": "is-none", "args": ["{node.name}"]}, True),
        ({"op": "is-true", "args": ["{plugin_data[auto_discovered]}"]}, True),
        ({"op": "is-false", "args": ["{inventory[disks][0][rotational]}"]}, True),
        ({"op": "eq", "args": ["{item[name]}", "eth1"], "loop": "{inventory[interfaces]}"}, True),
        (
            {
                "op": "eq",
                "args": ["{item[name]}", "eth1"],
                "loop": "{inventory[interfaces]}",
                "multiple": "all",
            },
            False,
        ),
        ({"op": "eq", "args": ["{item}", 2], "loop": [1, 2], "multiple": "last"}, True),
        ({"op": "is-none", "args": ["{node.items}"]}, True),
        ({"op": "is-none", "args": ["{node.driver.upper}"]}, True),
        ({"op": "ge", "field": "data://memory_mb", "value": 4096}, True),
        ({"op": "ne", "field": "node://driver", "value": "ipmi"}, True),
        ({"op": "gt", "field": "inventory.disks[*].size", "value": 500 * 2**30}, True),
        ({"op": "gt", "field": "inventory.disks[*].size", "value": 500 * 2**30, "multiple": "first"}, False),
        (
            {"op": "eq", "field": "inventory.interfaces[*].has_carrier", "value": True, "multiple": "all"},
            True,
        ),
        ({"op": "in-net", "field": "data://ipmi_address", "value": "10.2.0.0/16", "invert": True}, False),
        ({"op": "eq", "field": "data://absent", "value": 1, "invert": True}, False),
        ({"op": "eq", "field": "data://inventory.cpu.count[3]", "value": 1}, False),
        ({"op": "is-empty", "field": "node://driver.__class__"}, True),
    ],
)
def test_conditions(tried, condition, holds):
    actions = [{"action": "add-trait", "name": "CUSTOM_A"}] if "field" in condition else LOG
    [verdict] = tried({"conditions": [condition], "actions": actions})["rules"]
    assert (verdict["matched"], bool(verdict["why_not"])) == (holds, not holds)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"actions": [{"op": "log", "args": ["{node.__class__}"]}]}, "more than data"),
        ({"actions": [{"op": "log", "args": ["{node!r}"]}]}, "more than data"),
        ({"actions": [{"op": "log", "args": ["{node.uuid:>999999999}"]}]}, "more than data"),
        ({"actions": [{"op": "log", "args": ["{inventroy[cpu]}"]}]}, "Did you mean inventory?"),
        ({"actions": [{"op": "log", "args": ["{"]}]}, "lone brace"),
        ({"actions": [{"op": "set-atribute", "args": []}]}, "Did you mean set-attribute?"),
        (
            {"actions": [{"op": "set-attribute", "args": ["/a"]}]},
            "actions.0: set-attribute takes path, value",
        ),
        ({"actions": [{"op": "add-trait", "args": ["fast"]}]}, "neither standard nor"),
        ({"actions": [{"op": "api-call", "args": ["http://{inventory[hostname]}/"]}]}, "a fixed host"),
        (
            {"actions": LOG, "conditions": [{"op": "matches", "args": ["a", "("]}]},
            "conditions.0: the regular",
        ),
        ({"actions": LOG, "conditions": [{"op": "in-net", "args": ["a", "10/"]}]}, "is not a subnet"),
        ({"actions": LOG, "conditions": [{"op": "eq", "args": [1]}]}, "two or more"),
        ({"actions": LOG, "priority": 10000}, "priority"),
        ({"actions": [{"action": "fail"}]}, "fail takes msg"),
        (
            {
                "actions": [{"action": "fail", "message": "x"}],
                "conditions": [{"op": "eq", "field": "a[", "value": 1}],
            },
            "not a JSONPath",
        ),
        (
            {"actions": [{"action": "fail", "message": "x"}], "conditions": [{"op": "eq", "field": "a"}]},
            "needs a value",
        ),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_made(discovering, rule, message):
    assert message in discovering.admin.refusal(
        400, "POST", IRONIC if "op" in rule["actions"][0] else INSPECTOR, rule
    )


def test_what_a_machine_says_is_never_filled_in_again(tried):
    actions = [
        {"op": "set-attribute", "args": ["/extra/a", "{inventory[hostname]}"]},
        {"op": "set-attribute", "args": ["/extra/b", "{item}"], "loop": ["{inventory[hostname]}"]},
        {"op": "set-attribute", "args": ["/extra/c", "{inventory[absent]}"]},
    ]
    outcome = tried({"actions": actions})
    assert [change["after"] for change in outcome["changes"]] == ["{node.driver_info}"] * 2
    assert outcome["notes"] == ["A rule's set-attribute was skipped, because inventory.absent is missing."]


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"image": "gone"}, "there is no image gone"),
        ({"image": "http://127.0.0.1:1/a.raw", "checksum": "0" * 64, "aggregates": ["x"]}, "no aggregate x"),
    ],
)
def test_a_dry_run_says_what_a_deploy_would_lack(tried, terms, reason):
    for listed in ("SN-1", "SN-2"):
        notes = tried({"actions": [{"op": "deploy", "args": terms | {"allow": [listed]}}]})["notes"]
        assert reason in notes[-1]


def test_a_dry_run_that_fails_promises_no_deploy_and_no_call(tried):
    actions = [
        {"op": "deploy", "args": ["linux", ["SN-1"]]},
        {"op": "api-call", "args": ["http://127.0.0.1:1/"]},
        {"op": "fail", "args": ["no"]},
    ]
    outcome = tried({"actions": actions})
    assert (outcome["failure"][:9], outcome["notes"]) == ("no (rule ", [])


def test_every_action_in_both_dialects_in_order_of_priority(discovering, number):
    steps = [
        ("set-attribute", "/name", "r-{inventory[system_vendor][serial_number]}"),
        ("set-attribute", "extra.gone", 1),
        ("del-attribute", "/extra/gone"),
        ("extend-attribute", "/extra/order", "early"),
        ("set-capability", "tier", "gold"),
        ("unset-capability", "cpu_aes"),
        ("remove-trait", "HW_CPU_X86_AVX2"),
        ("set-plugin-data", "/site/a", [1]),
        ("extend-plugin-data", "/site/a", 1, True),
        ("unset-plugin-data", "/dmi"),
        ("set-port-attribute", mac(number).upper(), "/physical_network", "front"),
        ("extend-port-attribute", mac(number), "/extra/tags", "x"),
        ("del-port-attribute", mac(number), "/local_link_connection"),
        ("log", "It has {inventory[cpu][count]:03d} CPUs.", "warning"),
    ]
    late = [
        {"action": "extend-attribute", "path": "/extra/order", "value": "late"},
        {"action": "set-attribute", "path": "resource_class", "value": "cpus-{data[cpus]}"},
        {"action": "add-trait", "name": "CUSTOM_LATE"},
    ]
    elsewhere = {"scope": "other", "actions": [{"action": "fail", "message": "no"}]}
    early = {"priority": 5, "actions": [{"op": op, "args": arguments} for op, *arguments in steps]}
    with discovering.rules({"actions": late}, elsewhere, early):
        node = discovering.call_back(report(number))
    assert (node["name"], node["extra"], node["resource_class"]) == (
        f"r-SN-{number}",
        {"order": ["early", "late"]},
        "cpus-64",
    )
    assert (
        node["properties"]["capabilities"]
        == "boot_mode:uefi,cpu_hugepages:true,cpu_hugepages_1g:true,cpu_vt:true,tier:gold"
    )
    assert {"CUSTOM_LATE", "HW_CPU_X86_AVX2"} & set(node["traits"]) == {"CUSTOM_LATE"}
    port = discovering.admin.ports_of(node)[mac(number)]
    assert (port["physical_network"], port["extra"], port["local_link_connection"]) == (
        "front",
        {"tags": ["x"]},
        {},
    )
    data = discovering.admin.get(f"/v1/introspection/{node['name']}/data")
    assert (data["site"], "dmi" in data) == ({"a": [1]}, False)
    assert "It has 064 CPUs." in discovering.admin.story(node["name"])


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (["fail", "Only {inventory[memory][physical_mb]} MB"], "Only 262144 MB (rule "),
        (["set-attribute", "/name", "has space"], "bad value. name: a name is 1 to 255"),
        (["set-attribute", "/name", "taken"], "A node named taken already exists"),
        (["set-attribute", "/provision_state", "active"], "provision_state: a rule cannot set this"),
        (["set-attribute", "/properties", 1], "properties must stay an object"),
        (["set-attribute", "/driver", "agent_ssh"], "VirtualBMC"),
        (["extend-attribute", "/driver", 1], "action 2 (extend-attribute): /driver is not a list"),
        (["set-capability", "a", "b,boot_mode:bios"], "no comma"),
    ],
)
def test_a_rule_that_fails_leaves_the_node_with_the_reason_and_its_data(discovering, number, action, error):
    discovering.admin.request(
        "POST", "/baremetal/v1/nodes", {"name": "taken", "driver": "fake"}, expect="any"
    )
    actions = [{"op": "set-attribute", "args": ["/extra/a", 1]}, {"op": action[0], "args": action[1:]}]
    with discovering.rules({"actions": actions}):
        node = discovering.call_back(report(number))
    assert error in node["last_error"]
    assert (node["extra"], discovering.admin.get(f"/v1/introspection/{node['uuid']}/data")["cpus"]) == (
        {},
        64,
    )
    discovering.admin.post(f"/v1/introspection/{node['uuid']}/data/unprocessed", expect=202)
    node = discovering.admin.inspected(node["uuid"])
    assert (node["last_error"], node["properties"]["cpus"]) == (None, 64)


def test_api_call_quotes_what_it_fills_in_and_a_dry_run_makes_none(discovering, number, tried):
    paths = []

    class Listener(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(503 if len(paths) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/seen/{{inventory[hostname]}}"
        rule = {"actions": [{"op": "api-call", "args": {"url": url, "backoff_factor": 0}}]}
        assert tried(rule)["notes"] == [f"It would call 127.0.0.1:{server.server_port}."]
        with discovering.rules(rule):
            assert discovering.call_back(report(number, hostname="../a?b"))["last_error"] is None
        server.shutdown()
    assert paths == ["/seen/..%2Fa%3Fb"] * 2


def test_a_secret_in_a_rule_is_in_no_later_reply_and_not_in_the_database(site, admin):
    path, value = "/driver_info/ipmi_password", "hunter2"
    rules = [
        (INSPECTOR, {"actions": [{"action": "set-attribute", "path": path, "value": value}]}),
        (IRONIC, {"actions": [{"op": "set-attribute", "args": [path, value]}]}),
        (IRONIC, {"actions": [{"op": "set-attribute", "args": ["/driver_info", {"ipmi_password": value}]}]}),
        (
            IRONIC,
            {
                "actions": [
                    {
                        "op": "set-attribute",
                        "args": ["{item[k]}", "{item[v]}"],
                        "loop": [{"k": path, "v": value}],
                    }
                ]
            },
        ),
        (
            IRONIC,
            {
                "actions": [
                    {
                        "op": "set-attribute",
                        "args": ["/driver_info/{item[0]}", "{item[1]}"],
                        "loop": [["ipmi_password", value]],
                    }
                ]
            },
        ),
        (IRONIC, {"actions": [{"op": "set-attribute", "args": ["/extra/a", value]}], "sensitive": True}),
    ]
    made = [f"{route}/{admin.post(route, rule)['uuid']}" for route, rule in rules]
    admin.patch(made[1], [{"op": "replace", "path": "/priority", "value": 1}])
    assert value not in str([admin.get(each) for each in (*made, f"{IRONIC}?detail=true")])
    with site.runtime.db.read() as conn:
        assert value not in str(conn.exec_driver_sql("SELECT * FROM inspection_rules").all())
    admin.patch(made[-1], [{"op": "replace", "path": "/sensitive", "value": False}], expect=400)
    admin.delete(IRONIC, expect=204)
    assert (admin.get(IRONIC)["inspection_rules"], len(admin.get(INSPECTOR)["rules"])) == ([], 1)
    assert admin.post(
        INSPECTOR, rules[0][1], headers={"X-OpenStack-Ironic-Inspector-API-Version": "1.5"}, expect=200
    )


def test_built_in_rules_and_the_dry_run_command(start_site, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("- description: name it\n  actions: [{op: set-attribute, args: [/name, built-in]}]\n")
    site = start_site(
        "[processing]\nnode_not_found_hook = enroll\n[inspection_rules]\nbuilt_in_rules = rules.yaml\n"
    )
    node = site.call_back(report(1))
    rules.write_text("actions: [{action: set-attribute, path: /driver_info/ipmi_password, value: hunter2}]")
    shown = rackwright("node", "try-rules", "built-in", rules, "--state-dir", site.state_dir).stdout
    assert '/driver_info/ipmi_password  null    "******"' in shown
    assert site.admin.node("built-in") == node


def test_a_bad_built_in_rule_stops_the_start(tmp_path):
    (tmp_path / "rules.yaml").write_text("- actions: [{op: lgo, args: [x]}]\n")
    with pytest.raises(SetupError, match=r"rules\.yaml, rule 1: actions\.0: lgo is not one of"):
        Site(tmp_path, "", "[inspection_rules]\nbuilt_in_rules = rules.yaml\n")
