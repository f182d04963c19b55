"""FPGAs, with a script in place of the vendor's tool."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from inventory_api.tables import image_chunks
from tests.accel_agent.machines import at
from tests.harness.waiting import until

REGION = "69528db6eb31577a8c3668f9faa081f6"
AFU = "fpga_region/region0/dfl-port.0/afu_id"


def gbs(function, region=REGION):
    header = json.dumps({"afu-image": {"interface-uuid": region}}).encode()
    return b"XeonFPGA\xb7GBSv001" + len(header).to_bytes(4, "little") + header + function.encode()


@pytest.fixture
def calls(machine, monkeypatch):
    """The tool loads the function that an image ends with, unless that is 'fail'."""
    compat_id = "fpga_region/region0/dfl-fme.0/dfl-fme-region.1/fpga_region/region1/compat_id"
    card = machine.add(
        at(0x5E), ("8086", "09c4", "120000"), port=1, group=1, files={compat_id: REGION, AFU: "0000"}
    )
    machine.configure({"id": "8086:09c4", "program": True})
    (log := machine.folder / "calls").touch()
    (tool := machine.folder / "fpgaconf").write_text(
        f'#!/bin/sh\necho "$@" >> {log}\nfunction=$(tail -c 4 "$9")\n'
        f'[ $function = fail ] && echo "PR engine timeout" && exit 3\necho $function > {card / AFU}\n'
    )
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{machine.folder}:{os.environ['PATH']}")
    return lambda: log.read_text().splitlines()


def test_a_server_gets_its_function_loaded_once_and_the_traits_follow(admin, agent, calls):
    function = str(uuid4())
    image = admin.upload(function, gbs("abcd"), **{"accel:function_id": function})
    agent.work()
    for key in ({"accel:function_id": function}, {"accel:bitstream_id": image}):
        server = agent.serve({"resources:FPGA": 1, **key})
        assert server["status"] == "ACTIVE"
        [unit] = agent.delete(server)
    assert [line.rpartition(" ")[0] for line in calls()] == [
        "--segment 0x0000 --bus 0x5e --device 0x00 --function 0"
    ]
    assert [each for each in unit["traits"] if "FUNCTION" in each] == ["CUSTOM_FPGA_FUNCTION_ID_INTEL_ABCD"]
    assert admin.get(f"/accelerator/v2/deployables/{unit['uuid']}")["bitstream_id"] == image


@pytest.mark.parametrize(
    ("data", "reason", "runs"),
    [
        (gbs("fail"), "fpgaconf ended with status 3: PR engine timeout", 1),
        (gbs("abcd", "beef"), f"was built for the region beef, and the card's is {REGION}", 0),
        (b"a disk", "is not a GBS file", 0),
        (gbs("rots"), "does not have the checksum", 0),
    ],
    ids=range(4),
)
def test_a_failure_leaves_the_request_bind_failed_with_the_reason(
    shared_site, admin, agent, calls, data, reason, runs
):
    image = admin.upload(agent.name, data)
    rotten = data.replace(b"rots", b"rot!")
    for path in shared_site.state_dir.rglob(f"*{image}*"):
        path.write_bytes(rotten)
    with shared_site.runtime.db.write() as conn:
        conn.execute(image_chunks.update().filter_by(content=data).values(content=rotten))
    agent.work()
    server = agent.serve({"resources:FPGA": 1, "accel:bitstream_id": image})
    assert (server["status"], reason in server["fault"]["message"], len(calls())) == ("ERROR", True, runs)
    assert [(unit["holder"], unit["unavailable"]) for unit in agent.work()] == [(None, None)]
    assert [(arq["state"], reason in arq["reason"]) for arq in admin.arqs(server["id"])] == [
        ("BindFailed", True)
    ]


def test_an_operator_programs_a_free_card_that_is_listed(admin, agent, machine, calls):
    def program(function, expect):
        body = [
            {
                "op": "replace",
                "path": "/program",
                "value": [{"image_uuid": admin.upload(str(uuid4()), gbs(function))}],
            }
        ]
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(admin.request, "PATCH", path, body, expect=expect)
            until(lambda: agent.work() and reply.done())
        return reply.result().text

    path = f"/accelerator/v2/deployables/{agent.work()[0]['uuid']}/program"
    assert "CUSTOM_FPGA_FUNCTION_ID_INTEL_ABCD" in program("abcd", 200)
    assert "was not programmed: fpgaconf ended with status 3" in program("fail", 409)
    assert agent.work()[0]["unavailable"] is None
    server = agent.serve({"resources:FPGA": 1})
    assert f"{server['id']} holds it" in program("beef", 409)
    machine.configure(), agent.delete(server)
    assert ("does not say 'program: true'" in program("beef", 409), len(calls())) == (True, 2)
