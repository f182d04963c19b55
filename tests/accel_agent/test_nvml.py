"""The probe's real process and the real pynvml, with made-up or captured answers in place of the driver's."""

import json
from pathlib import Path

import pytest
from defusedxml import ElementTree

from accel_agent.pci import functions
from tests.accel_agent.machines import at, put
from tests.harness.captures import captured


@pytest.fixture
def probe(machine, monkeypatch):
    def answer(gpus):
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("fake_nvml")))
        monkeypatch.setenv("FAKE_NVML", json.dumps(gpus))
        for address in gpus:
            machine.add(address, driver="nvidia")
        return machine.survey(ask_vendors=True).devices

    return answer


def from_nvidia_smi(name):
    gpu = ElementTree.parse(captured(f"nvidia-smi/{name}.xml")).find("gpu")
    answers = {
        "uuid": gpu.findtext("uuid"),
        "name": gpu.findtext("product_name"),
        "minor": int(gpu.findtext("minor_number")),
        "memory_mb": int(gpu.findtext("fb_memory_usage/total").split()[0]),
        "processes": [each.findtext("pid") for each in gpu.iterfind("processes/process_info[type='C']")],
    }
    if gpu.findtext("mig_mode/current_mig") == "Enabled":
        ids = [int(each.text) for each in gpu.iterfind("mig_devices/mig_device/gpu_instance_id")]
        answers["slices"] = [{"uuid": f"MIG-{n}", "name": "A100 MIG 1g.20gb", "instance": n} for n in ids]
    return {functions.spelled(gpu.get("id")): answers}


@pytest.mark.captures
def test_a_captured_t4_is_busy_and_a_captured_a100_is_offered_as_its_slices(machine, probe):
    put(machine.folder, {"proc/driver/nvidia/capabilities/gpu1/mig/gi3/access": "DeviceFileMinor: 165"})
    t4, a100 = probe(from_nvidia_smi("tesla-t4") | from_nvidia_smi("a100-sxm4-v12"))
    assert (t4.function.address, t4.model, t4.details["memory_mb"]) == ("0000:00:1e.0", "Tesla T4", "15360")
    assert [unit.why_not for unit in t4.units] == ["processes are running on it"]
    assert (a100.serial, a100.details["memory_mb"]) == ("GPU-513536b6-7d19-9063-b049-1e69664bb298", "81920")
    assert [(unit.resource_class, unit.variables["CUDA_VISIBLE_DEVICES"]) for unit in a100.units] == [
        ("CUSTOM_MIG", f"MIG-{number}") for number in range(3, 7)
    ]
    assert {"/dev/nvidia1", "/dev/nvidia-caps/nvidia-cap165"} == set(a100.units[0].nodes)
    assert "CUSTOM_MIG_1G_20GB" in a100.units[0].traits


def test_uuids_links_and_a_busy_slice(probe):
    slices = [{"uuid": "MIG-a", "instance": 1, "processes": [7]}, {"uuid": "MIG-b", "instance": 2}]
    slices.append({"uuid": "MIG-c", "instance": 3, "secret": True})
    bridged, switched, sliced, empty = probe(
        {
            at(1): {"uuid": "GPU-01", "links": ["00000000:0A:00.0"] * 4},
            at(10): {"uuid": "GPU-02", "links": ["switch"] * 18},
            at(11): {"uuid": "GPU-03", "slices": slices},
            at(12): {"uuid": "GPU-04", "slices": []},
        }
    )
    assert (bridged.links, bridged.fabric, switched.links, switched.fabric) == (
        {at(10): 4},
        None,
        {},
        "nvswitch",
    )
    assert bridged.whole.variables == {"CUDA_VISIBLE_DEVICES": "GPU-01", "NVIDIA_VISIBLE_DEVICES": "GPU-01"}
    assert [unit.why_not for unit in (*sliced.units, *empty.units)] == [
        "processes are running on it",
        None,
        "NVML will not say whether processes are running on it",
        "MIG is on, and it has no slices",
    ]


@pytest.mark.slow
def test_a_gpu_that_is_lost_hangs_or_crashes_the_probe_hides_no_other(machine, probe):
    machine.configure(probe_timeout=3)
    fates = [{"fate": "GPU_IS_LOST"}, {"fate": "hang"}, {"fate": "crash"}, {"uncorrected": 3}, {}]
    found = probe({at(bus): {"uuid": f"GPU-{bus}", **fate} for bus, fate in enumerate(fates, 1)})
    assert [[fault.message for fault in each.faults] for each in found] == [
        ["NVML says: GPU is lost"],
        ["NVML did not answer about it within 3 s"],
        ["NVML crashed on it"],
        ["uncorrectable ECC errors: 3"],
        [],
    ]
    assert found[-1].serial == "GPU-5"


def test_without_nvml_procfs_gives_the_uuid_and_the_kernels_log_the_fatal_xids(machine):
    machine.add(at(1), driver="nvidia"), machine.add(at(2), driver="nvidia")
    log = (
        "4,901,77,-;NVRM: Xid (PCI:0000:01:00): 79, pid=1, GPU has fallen off the bus.\n"
        "4,902,78,-;NVRM: Xid (PCI:0000:02:00): 13, pid=2, Graphics Exception"
    )
    information = "Model: \t\t NVIDIA L4\nGPU UUID: \t GPU-0a1b\nDevice Minor: \t 3"
    put(machine.folder, {"dev/kmsg": log, f"proc/driver/nvidia/gpus/{at(2)}/information": information})
    fallen, fine = machine.survey(ask_vendors=True).devices
    assert [fault.message for fault in fallen.faults] == ["Xid 79, pid=1, GPU has fallen off the bus."]
    assert (fine.faults, fine.serial, fine.model, "/dev/nvidia3" in fine.whole.nodes) == (
        [],
        "GPU-0a1b",
        "NVIDIA L4",
        True,
    )
