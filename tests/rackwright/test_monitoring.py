"""/metrics, /readyz and JSON logs."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rackwright_common.db import schema
from tests.harness.api import H100, Http
from tests.harness.site import write_config

TOKEN = "a-token-for-prometheus"


def scraped(site):
    text = site.anyone.request("GET", "/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    return {
        " ".join([each.name.removeprefix("rackwright_"), *each.labels.values()]): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }


def test_the_figures_follow_the_site(start_site):
    site = start_site(f"[metrics]\ntoken = {TOKEN}\n")
    admin = site.admin
    admin.add_host("h", gpus=[H100, H100]), admin.add_host("off", gpus=[H100], enable=False)
    admin.decided(admin.create_server(admin.flavor("one", {"resources:PGPU": "1"})))
    waits = {
        "server": {
            "name": "w",
            "flavorRef": admin.flavor("two", {"resources:PGPU": "2"}),
            "imageRef": "lease",
        }
    }
    admin.decided(
        admin.post("/compute/v2.1/servers", waits | {"os:scheduler_hints": {"wait": "1h"}})["server"]["id"]
    )
    admin.get("/baremetal/v1/nodes/absent", expect=404)
    expected = {
        "requests_total baremetal GET /v1/nodes/<ident> 404": 1,
        "hosts ready": 1,
        "hosts disabled": 1,
        "resource_capacity PGPU": 3,
        "resource_used PGPU": 1,
        "resource_free PGPU": 1,
        "accelerators 10de:2330 PGPU held GPU": 1,
        "queue_depth": 1,
        "drifted_hosts": 0,
        "processes serve": 1,
        "database_up": 1,
    }
    found = scraped(site)
    assert {name: found.get(name) for name in expected} == expected
    assert found["queue_age_seconds"] > 0
    site.anyone.get("/metrics", headers={"Authorization": "Bearer other"}, expect=401)
    site.anyone.get("/placement/hosts", headers={"Authorization": f"Bearer {TOKEN}"}, expect=401)


def test_a_process_is_not_ready_once_the_schema_has_moved_on(site):
    assert site.anyone.get("/readyz") == {"status": "ready"}
    with site.runtime.db.write() as conn:
        conn.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    assert "Upgrade it" in site.anyone.refusal(503, "GET", "/readyz")


@pytest.mark.slow
def test_each_line_of_a_json_log_is_one_object(spawn, tmp_path):
    config = write_config(tmp_path, "", "[DEFAULT]\nuse_json = true\n")
    server = spawn("serve", "--config-file", config, "--listen", "127.0.0.1:0")
    reply = Http(server.url).request("GET", "/a%0Ab", expect=404)
    assert server.stop() == 0
    [line] = [each for each in map(json.loads, server.output.splitlines()) if each.get("status") == 404]
    assert (line["path"], line["request_id"]) == ("/a\nb", reply.headers["X-OpenStack-Request-Id"])
