"""Lists of machines as people really save them."""

import json
import re
from contextlib import closing

import openpyxl
import pytest
import yaml

from rackwright.node_lists import files
from rackwright.node_lists.columns import Reading
from rackwright_common.errors import RackwrightError
from tests.harness import servers
from tests.harness.commands import environment, rackwright
from tests.harness.ironic import ironic
from tests.harness.reports import report
from tests.harness.site import Site
from tests.harness.waiting import until

ROWS = [
    [
        "Host Name",
        "iDRAC IP",
        "BMC User",
        "Password",
        "MAC 1",
        "MAC (eth1)",
        "iDRAC MAC",
        "Room",
        "Rack #",
        "Asset Tag",
        "U",
    ],
    [
        "a1",
        "10.2.0.1",
        "root",
        "p;w,d",
        "52-54-00-00-00-01",
        "5254.0000.0002",
        "aa:aa:aa:aa:aa:01",
        "Süd",
        "R1",
        "0042",
        "7",
    ],
    ["a2", "10.2.0.2:6230", "root", "007", "001122334455", "", "", "Süd", "R1", "0043", "8"],
]
NODES = [
    {
        "name": "a1",
        "driver_info": {"ipmi_address": "10.2.0.1", "ipmi_username": "root", "ipmi_password": "p;w,d"},
        "extra": {"bmc_mac": "aa:aa:aa:aa:aa:01", "room": "Süd", "rack": "R1", "asset_tag": "0042", "u": "7"},
        "ports": [{"address": "52:54:00:00:00:01"}, {"address": "52:54:00:00:00:02"}],
    },
    {
        "name": "a2",
        "driver_info": {
            "ipmi_address": "10.2.0.2",
            "ipmi_port": "6230",
            "ipmi_username": "root",
            "ipmi_password": "007",
        },
        "extra": {"room": "Süd", "rack": "R1", "asset_tag": "0043", "u": "8"},
        "ports": [{"address": "00:11:22:33:44:55"}],
    },
]


def as_csv(separator, ending="\n"):
    return "".join(
        separator.join(f'"{cell}"' if "," in cell else cell for cell in row) + ending for row in ROWS
    )


def read(tmp_path, name, content, **choices):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    entries, problems = files.read(tmp_path / name, Reading(**choices))
    if problems:
        raise RackwrightError("\n".join(problems))
    return [entry["node"] for entry in entries]


DOCUMENTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAVED = {
    "plain.csv": as_csv(","),
    "excel-utf8.csv": as_csv(";", "\r\n").encode("utf-8-sig"),
    "excel-ansi.csv": ("sep=;\r\n" + as_csv(";", ";;\r\n") + ";;;;\r\n").encode("cp1252"),
    "excel-unicode.txt": as_csv("\t", "\r\n").encode("utf-16"),
    "mac.csv": as_csv(", ", "\r"),
    "titled.csv": "Our servers, 2026\nRoom,Süd\n\n"
    + as_csv(",").replace("\na2", f"\nSecond rack,,\n{','.join(ROWS[0])}\na2"),
    "list.json": json.dumps({"nodes": DOCUMENTS}, indent="\t"),
    "unquoted.yaml": re.sub(r": '(.*)'", r": \1", yaml.safe_dump(DOCUMENTS, allow_unicode=True)),
    "by-name.yml": yaml.safe_dump(
        {each["Host Name"]: {k: v for k, v in each.items() if k != "Host Name"} for each in DOCUMENTS}
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_nodes(tmp_path, name):
    found = read(tmp_path, name, SAVED[name])
    assert [node | {"ports": sorted(node["ports"], key=str)} for node in found] == NODES


def test_a_workbook_with_a_title_merged_cells_numbers_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Racks")
    for row in (["Inventory"], [], *ROWS):
        sheet.append([None, *row])
    sheet["F5"], sheet["L4"] = 1122334455, 7
    sheet.merge_cells("J4:J5")
    book.save(tmp_path / "racks.xlsx")
    entries, _ = files.read(tmp_path / "racks.xlsx", Reading())
    assert ([entry["node"] for entry in entries], entries[1]["place"]) == (
        NODES,
        "racks.xlsx, sheet Racks, row 5",
    )


def test_own_column_names_redfish_urls_and_secrets_that_are_not_the_bmcs(tmp_path):
    text = "Rechner;Standort;BMC;Root password\nr1;B2;https://bmc1/redfish/v1/Systems/1;hunter2\n"
    [node] = read(tmp_path, "a.csv", text, columns={"rechner": "name", "Standort": "room"})
    info = {
        "redfish_address": "https://bmc1",
        "redfish_system_id": "/redfish/v1/Systems/1",
    }
    assert node == {"name": "r1", "driver": "redfish", "driver_info": info, "extra": {"room": "B2"}}


def test_a_mac_in_yaml_is_not_a_number_and_the_apis_own_shape_passes_through(tmp_path):
    text = (
        "- name: a\n  driver_info: {ipmi_address: 10.0.0.1}\n  nics: [{mac: 12:34:56:12:34:56}]\n  "
        "properties: {cpus: 2}\n"
    )
    assert read(tmp_path, "a.yaml", text) == [
        {
            "name": "a",
            "driver_info": {"ipmi_address": "10.0.0.1"},
            "ports": [{"address": "12:34:56:12:34:56"}],
            "properties": {"cpus": 2},
        }
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no row has headings"),
        ("a.csv", "name,mac\n", "lists no machine"),
        (
            "a.csv",
            "name,mac\na,5.254E+11\nb,\nc,zz",
            r"row 2: mac: 5.254E\+11 is not a MAC address.\n.*row 4",
        ),
        ("a.csv", 'name,room\na,"open\nb,x\n', "row 2: check its quotes"),
        ("a.csv", "name,password\na,one,two\n", "row 2: it has more cells"),
        ("a.csv", "name,host\na,b\n", "both give the name"),
        ("a.xlsx", b"PK\x03\x04broken", "not an xlsx workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx or CSV"),
        ("a.yaml", "- name: a\n  name: b\n", "a.yaml:1: .* name is given twice"),
        ("a.json", "[1]", "entry 1: this must be an object"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(RackwrightError, match=message):
        read(tmp_path, name, content)


def test_an_import_is_all_or_nothing_repeatable_and_can_be_tried_first(site, admin, tmp_path):
    path, nodes = tmp_path / "racks.csv", "/baremetal/v1/nodes/detail"

    def imported(text, *options, **more):
        path.write_text(text)
        return rackwright("node", "import", path, "--state-dir", site.state_dir, *options, **more)

    assert "It would be: 2 created" in imported(as_csv(","), "--dry-run").stdout
    refusal = imported(as_csv(",") + "a3,10.2.0.3,,,52:54:00:00:00:01\nbad name,10.2.0.4\n", expect=1).stderr
    assert "racks.csv, row 4: the MAC 52:54:00:00:00:01 is also in racks.csv, row 2." in refusal
    assert "racks.csv, row 5: name:" in refusal
    assert admin.get(nodes)["nodes"] == []

    imported(as_csv(","))
    admin.patch("/baremetal/v1/nodes/a2", [{"op": "add", "path": "/extra/mine", "value": 1}])
    before = admin.get(nodes)["nodes"]
    assert (before[0]["extra"], before[0]["driver_info"]["ipmi_password"]) == (NODES[0]["extra"], "******")
    assert "0 created, 0 updated, 2 unchanged" in imported(as_csv(";")).stdout
    assert admin.get(nodes)["nodes"] == before
    assert "0 created, 1 updated, 1 unchanged" in imported(as_csv(",").replace("R1,0043", "R2,0043")).stdout
    assert admin.node("a2")["extra"] == NODES[1]["extra"] | {"rack": "R2", "mine": 1}


def test_a_later_list_changes_only_what_it_says(start_site, tmp_path):
    site, path = start_site("[processing]\nnode_not_found_hook = enroll\n"), tmp_path / "a.csv"
    info = {
        "redfish_address": "https://127.0.0.9:8443",
        "redfish_username": "mine",
        "redfish_password": "old",
    }
    site.admin.enrol("r", info)
    found = site.call_back(report(4))["uuid"]
    path.write_text("name,bmc,password,serial,rack\nr,127.0.0.9,new,,R1\nweb,,,SN-4,R4\ntypo,,,,\n")
    done = rackwright(
        "node", "import", path, "--bmc-username", "other", "--json", "--state-dir", site.state_dir
    )
    assert [each["changes"] for each in json.loads(done.stdout)] == [
        ["new redfish_password", "rack: - -> R1"],
        ["name: - -> web", "serial_number: - -> SN-4", "rack: - -> R4"],
        ["no BMC, MAC or serial number"],
    ]
    assert (site.admin.node("r")["driver_info"], site.admin.node("web")["uuid"]) == (
        info | {"redfish_password": "******"},
        found,
    )


@pytest.mark.real
def test_the_nodes_of_a_running_ironic_are_imported(tmp_path):
    with (
        servers.database("postgresql", tmp_path) as url,
        ironic(tmp_path / "ironic", url) as (theirs, _),
        closing(Site(tmp_path, "")) as site,
    ):
        chassis = theirs.post("/v1/chassis", {"description": "rack 1"})["uuid"]
        info = {"ipmi_address": "bmc.example", "ipmi_password": "hidden"}
        fields = {
            "driver": "fake-hardware",
            "driver_info": info,
            "chassis_uuid": chassis,
            "extra": {"rack": "r1"},
            "resource_class": "gpu",
        }
        idle = theirs.post("/v1/nodes", fields | {"name": "idle"})["uuid"]
        theirs.post("/v1/nodes", {"driver": "fake-hardware", "name": "child", "parent_node": idle})
        theirs.put("/v1/nodes/idle/traits/CUSTOM_FAST")
        group = theirs.post("/v1/portgroups", {"node_uuid": idle, "name": "bond0"})["uuid"]
        link = {"switch_id": "02:00:00:00:00:01", "port_id": "swp1"}
        port = theirs.post(
            "/v1/ports",
            {
                "node_uuid": idle,
                "address": "52:54:00:00:00:01",
                "portgroup_uuid": group,
                "local_link_connection": link,
            },
        )
        theirs.post(
            "/v1/nodes",
            {"driver": "fake-hardware", "name": "busy"},
            headers={"OpenStack-API-Version": "baremetal 1.10"},
        )
        theirs.put("/v1/nodes/busy/states/provision", {"target": "active"})
        until(lambda: theirs.get("/v1/nodes/busy")["provision_state"] == "active")
        clouds = tmp_path / "clouds.yaml"
        clouds.write_text(
            yaml.safe_dump(
                {"clouds": {"old": {"auth_type": "none", "baremetal_endpoint_override": theirs.url}}}
            )
        )

        def imported(source):
            env = environment(OS_CLIENT_CONFIG_FILE=str(clouds))
            return rackwright(
                "node", "import", "--from-ironic", source, "--state-dir", site.state_dir, env=env
            )

        assert "Ironic hides ipmi_password" in imported("old").stderr
        assert "0 created, 0 updated, 3 unchanged" in imported(theirs.url).stdout
        node = site.admin.node(idle)
        assert (node["name"], node["traits"], node["chassis_uuid"], node["extra"]) == (
            "idle",
            ["CUSTOM_FAST"],
            chassis,
            {"rack": "r1"},
        )
        assert (node["driver_info"], site.admin.node("child")["parent_node"]) == (
            {"ipmi_address": "bmc.example"},
            idle,
        )
        [ours] = site.admin.ports_of(node).values()
        assert (ours["uuid"], ours["portgroup_uuid"], ours["local_link_connection"]) == (
            port["uuid"],
            group,
            link,
        )
        assert "'active' in Ironic" in site.admin.node("busy")["maintenance_reason"]
        assert "which this would stop" in site.admin.refusal(409, "POST", "/v1/introspection/busy")
