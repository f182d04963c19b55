"""The agent's real duties on generated machines. tests/rigs/test_passthrough.py has a real kernel."""

import errno
import json
import threading

import pytest

from accel_agent.host import vfio
from rackwright_common.host.link import Link
from rackwright_common.remote import RemoteError
from tests.accel_agent.machines import AUDIO, ETHERNET, IB, NVME, at, put
from tests.harness.waiting import until

VFIO = "vfio-pci"


@pytest.fixture
def card(machine):
    """A GPU with its audio function, and a twin that is not listed."""
    machine.add(at(1), driver="nvidia", group=1)
    machine.add(at(1, 1), AUDIO, driver="snd_hda_intel", group=1)
    machine.add(at(2), driver="nvidia", group=2)
    machine.configure({"address": at(1), "passthrough": True})
    return lambda: [machine.driver(each) for each in (at(1), at(1, 1), at(2))]


OWN = ["nvidia", "snd_hda_intel", "nvidia"]


def test_a_whole_group_goes_to_vfio_comes_back_after_a_reboot_and_is_given_back(machine, agent, card):
    arqs = agent.bind(agent.work()[0])
    assert ([arq["state"] for arq in arqs], card()) == (["Bound"], [VFIO, VFIO, "nvidia"])
    machine.writes.clear(), agent.restart(), agent.work()
    assert machine.writes == []
    machine.boot(), agent.restart()
    assert card() == OWN
    agent.work()
    assert card() == [VFIO, VFIO, "nvidia"]
    assert ([unit["unavailable"] for unit in agent.unbind(arqs)], card()) == ([None, None], OWN)
    assert ((machine.path(at(1)) / "driver_override").read_text(), machine.resets) == ("\n", [])


def test_a_device_that_is_not_listed_is_never_touched(machine, agent, card):
    arqs = agent.bind(agent.work()[1])
    agent.unbind(arqs)
    assert ([arq["state"] for arq in arqs], machine.writes) == (["Bound"], [])


def test_a_bind_that_fails_half_way_is_undone(machine, agent, card):
    def refuse():
        raise OSError(errno.EINVAL, "Invalid argument")

    machine.refusals["drivers_probe", at(1, 1)] = refuse
    [arq] = agent.bind(agent.work()[0])
    assert (arq["state"], "drivers_probe: Invalid argument" in arq["reason"]) == ("BindFailed", True)
    assert (agent.work()[0]["unavailable"], card()) == (None, OWN)


def test_an_agent_that_dies_half_way_finishes_afterwards(machine, agent, card, monkeypatch, admin):
    def die(address, _):
        if address == at(1, 1):
            raise SystemExit
        probe(address, _)

    probe, unit = vfio._probe, agent.work()[0]
    with monkeypatch.context() as patch:
        patch.setattr(vfio, "_probe", die)
        with pytest.raises(SystemExit):
            agent.bind(unit)
    assert card() == [VFIO, None, "nvidia"]
    agent.restart()
    arqs = admin.arqs(agent.work()[0]["holder"])
    assert (arqs[0]["state"], card()) == ("Bound", [VFIO, VFIO, "nvidia"])
    agent.unbind(arqs)
    assert card() == OWN


def test_while_an_unbind_hangs_nothing_else_is_done_to_the_device(machine, agent, card):
    machine.configure({"address": at(1), "passthrough": True, "reset": True}, action_timeout=1)
    arqs, closed = agent.bind(agent.work()[0]), threading.Event()
    machine.refusals["unbind", at(1)] = closed.wait
    assert "Something has the device open" in agent.unbind(arqs)[0]["unavailable"]
    assert "Something has the device open" in agent.work()[0]["unavailable"]
    assert machine.resets == []
    closed.set()
    until(lambda: not agent.work()[0]["unavailable"])
    assert (machine.resets, card()) == ([(at(1), None)], OWN)


def test_the_device_is_checked_again_just_before_it_is_taken(machine, agent, admin):
    machine.add(at(1), ETHERNET, driver="i40e", group=1), machine.add(at(2), NVME, driver="nvme", group=2)
    machine.configure(*({"address": at(bus), "passthrough": True} for bus in (1, 2)))
    instances = [
        admin.bind(admin.ask_for({f"resources:{unit['resource_class']}": 1}), [unit], agent.name)
        for unit in agent.work()
    ]
    machine.add_interface(at(1), "eth0", route="00FFFFFF"), machine.add_disk(at(2), "nvme0n1", mounted=True)
    agent.work()
    assert [admin.arqs(each)[0]["reason"].partition("prepared: ")[2] for each in instances] == [
        "it carries routes, on eth0.",
        "its disk nvme0n1 is mounted or otherwise in use.",
    ]
    assert machine.writes == []


def test_after_renumbering_the_guests_card_is_taken_and_not_the_one_at_its_old_address(machine, agent, admin):
    machine.add(at(1), port=1, driver="nvidia", group=1)
    machine.add(at(2), port=2, driver="nvidia", group=2)
    machine.configure({"id": "10de:2330", "passthrough": True})
    [arq] = agent.bind(agent.work()[1])
    machine.remove(at(1)), machine.remove(at(2))
    machine.add(at(2), port=1, driver="nvidia", group=3)
    machine.add(at(3), port=2, driver="nvidia", group=4)
    machine.boot(), agent.restart(), agent.work()
    assert [machine.driver(at(bus)) for bus in (2, 3)] == ["nvidia", VFIO]
    assert admin.arqs(arq["instance_uuid"])[0]["attach_handle_info"]["bus"] == "03"


def test_a_typo_in_the_device_file_takes_nothing_from_a_holder(machine, agent, admin):
    machine.add(at(1), ("1234", "11e8", "00ff00"), group=1)
    machine.configure({"id": "1234:11e8", "passthrough": True})
    [arq] = agent.bind(*agent.work())
    machine.configure({"id": "1234:11e8", "passthru": True}), agent.restart()
    assert agent.work()[0]["unavailable"] == f"it is bound to {arq['instance_uuid']}"
    assert "Did you mean passthrough?" in admin.story(agent.name)
    machine.configure({"id": "1234:11e9", "passthrough": True})
    assert (agent.work()[0]["unavailable"], machine.driver(at(1))) == ("it is missing", VFIO)
    assert admin.arqs(arq["instance_uuid"]) == [arq]
    agent.unbind([arq])
    assert machine.driver(at(1)) is None


def test_virtual_functions_are_made_restored_and_changed_only_when_free(machine, agent, admin):
    machine.add(at(1), IB, driver="mlx5_core", group=1, files={"sriov_totalvfs": 8, "sriov_numvfs": 0})

    def configure(count):
        machine.configure({"address": at(1), "vfs": count, "passthrough": True, "physical_network": "ib0"})
        return [unit["part"] for unit in agent.work()]

    assert configure(2) == ["vf0", "vf1"]
    [arq], uuids = agent.bind(agent.work()[1]), [unit["uuid"] for unit in agent.work()]
    assert arq["attach_handle_info"] == {
        "domain": "0000",
        "bus": "01",
        "device": "01",
        "function": "1",
        "physical_network": "ib0",
    }
    machine.boot(), agent.restart()
    assert [unit["uuid"] for unit in agent.work()] == uuids
    assert [machine.driver(each) for each in (at(1), "0000:01:01.0", "0000:01:01.1")] == [
        "mlx5_core",
        None,
        VFIO,
    ]
    assert (configure(3), "it is in use" in admin.story(agent.name)) == (["vf0", "vf1"], True)
    agent.unbind([arq])
    assert (configure(3), configure(9), configure(0)) == (["vf0", "vf1", "vf2"], ["vf0", "vf1", "vf2"], [""])
    assert "cannot be given its virtual functions: it can have 8." in admin.story(agent.name)


def test_an_mdev_is_made_for_its_user_and_keeps_its_uuid_over_a_reboot(machine, agent):
    machine.add(at(1), driver="nvidia"), machine.add_mdev_type(at(1), "T4-8Q", 2)
    machine.configure({"address": at(1), "vgpu_type": "GRID T4-8Q"})
    [arq] = agent.bind(agent.work()[0])
    assert (arq["attach_handle_type"], arq["attach_handle_info"]["asked_type"]) == ("MDEV", "nvidia-222")
    assert (machine.mdevs(), len(agent.work())) == ([arq["attach_handle_uuid"]], 2)
    machine.boot(), agent.restart(), agent.work()
    assert machine.mdevs() == [arq["attach_handle_uuid"]]
    server = agent.serve({"resources:VGPU": 1})
    assert (server["status"], len(machine.mdevs())) == ("ACTIVE", 2)
    agent.unbind([arq])
    assert ([unit["unavailable"] for unit in agent.delete(server)], machine.mdevs()) == ([None, None], [])


def test_a_vgpu_on_a_virtual_function_gets_its_type_and_stays_on_its_driver(machine, agent):
    machine.add(at(1), driver="nvidia")
    machine.set_vfs(
        at(1), 8, {"nvidia/creatable_vgpu_types": "1153 : NVIDIA L40S-12Q", "nvidia/current_vgpu_type": 0}
    )
    machine.configure({"address": at(1), "vgpu_type": "NVIDIA L40S-12Q", "vgpus": 4, "passthrough": True})
    units = agent.work()
    agent.unbind(arqs := agent.bind(units[2]))
    assert (len(units), arqs[0]["attach_handle_type"], arqs[0]["attach_handle_info"]["function"]) == (
        4,
        "PCI",
        "2",
    )
    assert machine.writes == [("current_vgpu_type", "1153"), ("current_vgpu_type", "0")]


def test_a_lease_gets_variables_and_a_cdi_spec_and_its_devices_keep_their_drivers(machine, agent):
    for bus in (1, 2):
        machine.add(at(bus), driver="nvidia", group=bus, above=f"pci0000:00/0000:00:0{bus}.0")
        machine.add(at(bus + 8), IB, port=3 - bus, files={f"infiniband/mlx5_{bus}/node_guid": bus})
        information = f"GPU UUID: GPU-{bus}a\nDevice Minor: {bus}"
        put(
            machine.folder,
            {f"proc/driver/nvidia/gpus/{at(bus)}/information": information, f"dev/nvidia{bus}": ""},
        )
    machine.configure({"id": "10de:2330", "passthrough": True, "reset": True})
    agent.work()
    server = agent.serve({"resources:PGPU": 2, "accel:nics": "switch"})
    uuid, leases = server["id"], agent.folder / "leases"
    variables = dict(line.split("=", 1) for line in (leases / f"{uuid}.env").read_text().splitlines())
    assert (variables["CUDA_VISIBLE_DEVICES"], variables["NCCL_IB_HCA"]) == (
        "GPU-1a,GPU-2a",
        "=mlx5_2,mlx5_1",
    )
    devices = json.loads((leases / f"{uuid}.json").read_text())["devices"]
    assert [(each["address"], each["paired_with"]) for each in devices[2:]] == [
        (at(10), at(1)),
        (at(9), at(2)),
    ]
    [spec] = json.loads((agent.folder / f"cdi/rackwright-{uuid}.json").read_text())["devices"]
    assert (spec["name"], spec["containerEdits"]["deviceNodes"]) == (
        uuid,
        [{"path": "/dev/nvidia1"}, {"path": "/dev/nvidia2"}],
    )
    assert machine.writes == []

    without = agent.serve()
    assert "CUDA_VISIBLE_DEVICES=\n" in (leases / f"{without['id']}.env").read_text()
    agent.delete(without)
    assert [unit["unavailable"] for unit in agent.delete(server)] == [None] * 4
    assert (machine.resets, machine.driver(at(1))) == ([(at(1), None), (at(2), None)], "nvidia")
    assert [*leases.iterdir(), *(agent.folder / "cdi").iterdir()] == []


def test_no_driver_is_unbound_under_a_program_or_a_guest(machine, agent, card):
    put(machine.path(at(1)), {"drm/renderD128/dev": ""})
    close = machine.open("/dev/dri/renderD128")
    [arq] = agent.bind(agent.work()[0])
    assert "keeps its driver while job (pid 42) has /dev/dri/renderD128 open" in arq["reason"]
    assert machine.writes == []
    close()
    arqs, close = agent.bind(agent.work()[0]), machine.open("/dev/vfio/1")
    assert ("has /dev/vfio/1 open" in agent.unbind(arqs)[0]["unavailable"], card()[0]) == (True, VFIO)
    close()
    assert (agent.work()[0]["unavailable"], card()) == (None, OWN)


def test_a_gpu_that_is_on_vfio_goes_to_no_lease_and_to_no_guest_while_one_has_it(machine, agent, admin):
    machine.add(at(1), driver=VFIO, group=1)
    close = machine.open("/dev/vfio/1")
    assert agent.work()[0]["unavailable"] == "job (pid 42) has /dev/vfio/1 open"
    close(), agent.work()
    assert "CUSTOM_GUEST_ONLY" in agent.serve({"resources:PGPU": 1})["fault"]["message"]
    admin.schedule({"PGPU": 1}, host=agent.name, expect=409)
    admin.schedule({"PGPU": 1}, host=agent.name, required_traits=["CUSTOM_GUEST_ONLY"], dry_run=True)
    assert agent.bind(agent.work()[0])[0]["state"] == "Bound"


def test_a_group_is_not_taken_while_a_lease_holds_another_member(machine, agent, admin):
    machine.add(at(1), driver="nvidia", group=1), machine.add(at(2), IB, driver="mlx5_core", group=1)
    agent.work(), agent.serve({"resources:CUSTOM_NIC": 1})
    machine.configure(*({"address": at(bus), "passthrough": True} for bus in (1, 2)))
    [arq] = agent.bind(agent.work()[0])
    assert ("also holds 0000:02:00.0, which is not free" in arq["reason"], machine.writes) == (True, [])


def test_a_launchers_device_is_reset_before_anybody_else_gets_it_even_if_it_was_away(machine, agent, admin):
    machine.add(at(1), driver="nvidia"), machine.configure({"address": at(1), "reset": True}), agent.work()
    [placed] = admin.schedule({"PGPU": 1}, host=agent.name)["placements"]
    machine.remove(at(1))
    admin.delete(f"/placement/allocations/{placed['consumer_uuid']}")
    admin.schedule({"PGPU": 1}, host=agent.name, expect=409)
    until(lambda: agent.work()[0]["error"] == "it must be reset, and is not there.")
    machine.add(at(1), driver="nvidia")
    assert (agent.work()[0]["unavailable"], machine.resets) == (None, [(at(1), None)])
    admin.schedule({"PGPU": 1}, host=agent.name)


def test_virtual_functions_wait_for_a_stranger_and_for_cleaning_but_not_for_ever(machine, agent, admin):
    machine.add(at(1), IB, group=1, files={"sriov_totalvfs": 8, "sriov_numvfs": 0})
    entry = {"address": at(1), "passthrough": True, "reset": True}
    machine.configure(entry | {"vfs": 2})
    arqs = agent.bind(agent.work()[0])
    close = machine.open(f"/dev/vfio/{(machine.path('0000:01:01.1') / 'iommu_group').readlink().name}")
    machine.configure(entry | {"vfs": 3}), agent.unbind(arqs)
    assert (len(agent.work()), len(machine.resets)) == (2, 1)
    assert "0000:01:01.1 must not be touched, because job (pid 42) has" in admin.story(agent.name)
    close()
    assert [unit["unavailable"] for unit in agent.work()] == [None] * 3


def test_a_new_lease_is_checked_against_the_machine_and_a_running_one_is_not(machine, agent, admin):
    for bus in (1, 2):
        machine.add(at(bus), NVME)
    machine.configure({"id": "144d:a808"}), agent.work()
    first = agent.serve({"resources:CUSTOM_NVME": 1})
    machine.add_disk(at(1), "nvme0n1", mounted=True), machine.add_disk(at(2), "nvme1n1", mounted=True)
    (lease := agent.folder / f"leases/{first['id']}.json").unlink()
    second = agent.serve({"resources:CUSTOM_NVME": 1})
    assert "is no longer free, because its disk nvme1n1 is mounted" in second["fault"]["message"]
    assert lease.exists()


def test_a_report_whose_reply_was_lost_is_followed_by_another(machine, agent, monkeypatch):
    def lose_the_reply(*arguments):
        if call(*arguments) is None:
            raise RemoteError("lost", status=502)

    machine.add(at(1)), agent.work()
    call = Link.call
    with monkeypatch.context() as patch:
        patch.setattr(Link, "call", lose_the_reply)
        machine.remove(at(1))
        with pytest.raises(RemoteError):
            agent.work()
    machine.add(at(1))
    assert agent.work()[0]["unavailable"] is None


def test_a_guests_card_that_fell_off_the_bus_and_returned_is_taken_again(machine, agent, card):
    agent.bind(agent.work()[0])
    machine.remove(at(1)), machine.add(at(1), driver="nvidia", group=1), agent.work()
    assert card() == [VFIO, VFIO, "nvidia"]


def test_an_ignored_card_and_the_hosts_own_nic_are_no_faults_and_a_holder_keeps_its_own(
    machine, agent, admin
):
    machine.add(at(1)), machine.add(at(2)), machine.add(at(3), IB), agent.work()
    server = agent.serve({"resources:PGPU": 1})
    machine.configure({"id": "10de:2330", "ignore": True})
    machine.add_interface(at(3), "ib0", route="00000000")
    assert [(unit["holder"], unit["unavailable"]) for unit in agent.work()] == [
        (server["id"], "the device file ignores it")
    ]
    assert f"RACKWRIGHT_DEVICES={at(1)}" in (agent.folder / f"leases/{server['id']}.env").read_text()
    assert "missing" not in (story := admin.story(agent.name))
    assert "is no longer listed, because the host's default route leaves through it, on ib0" in story


def test_equal_cards_on_two_buses_of_one_bridge_are_told_apart(machine, agent):
    for bus in (1, 2):
        machine.add(at(bus), port=1, driver="nvidia", group=bus)
    machine.configure({"id": "10de:2330", "passthrough": True})
    agent.bind(agent.work()[1])
    assert [machine.driver(at(bus)) for bus in (1, 2)] == ["nvidia", VFIO]
